"""Parses an answer into its structure: a list, tuple, interval, matrix, named value or single value."""

import re
from dataclasses import dataclass, replace
from itertools import product

from solver.engine.answers.mathematics.notation import compact, depths, split
from solver.engine.answers.mathematics.numbers import THOUSANDS
from solver.engine.answers.mathematics.units import split_unit

# The values of `Form.kind`. Tuples and intervals use their brackets as the kind, such as "()" or "[)".
VALUE, WORDS, RELATION, CHAIN, CHOICE = "value", "words", "relation", "chain", "choice"
LIST, SET, UNION, RATIO, MATRIX, ROW = "list", "set", "union", "ratio", "matrix", "row"

_MAX_NESTING = 12
_MAX_SIGNS = 3
_SYMBOL = r"(?:[a-zA-Z]|\\(?!pi\b|infty|frac|sqrt|cdot)[a-zA-Z]+ ?)(?:_\{[^{}]*\})?'*"
_TERM = rf"(?:(?:{_SYMBOL}){{1,4}}+(?:\^\{{-1\}})?(?:\([\w,]+\))?|\\(?:text|overline|vec)\{{[a-zA-Z ]+\}})"
_NAME = re.compile(
    rf"{_TERM}(?::{_TERM})*|\|[A-Z]+\||\[[A-Z]+\]|\\frac\{{{_TERM}\}}\{{{_TERM}\}}|\({_TERM}(?:,{_TERM})+\)"
)
_VARIABLE = re.compile(rf"{_SYMBOL}(?:\([a-z]\))?")
_INEQUALITY = r"(<|>|\\le(?![a-z])|\\ge(?![a-z]))"
_SENTENCE = re.compile(
    r"(?P<subject>[A-Za-z' ]{3,80}?) (?:is|are|was|were|has|have|had|equals|costs?|needs?|takes?|gets?"
    r"|makes?|earns?|pays?|paid|spends?|spent):? "
    r"(?P<value>-?\d(?:[\d,./]*\d)?(?:\\%)?)(?P<unit>(?: (?!times )[a-z]+){0,2}) ?\.?"
)
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|none|nobody|neither|if|unless)\b|n't")
_FLIPPED = {">": "<", r"\ge": r"\le"}
_NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_PHRASES = {
    **{word: str(number) for number, word in enumerate(_NUMERALS)},
    **dict.fromkeys(("infinity", "inf"), r"\infty"),
    **dict.fromkeys(("no solution", "no solutions", "empty set"), r"\emptyset"),
    **dict.fromkeys(("all real numbers", "all reals"), r"(-\infty,\infty)"),
}


@dataclass(frozen=True)
class Form:
    kind: str
    text: str
    items: tuple["Form", ...] = ()
    unit: str = ""
    name: str = ""


def read(text: str) -> Form:
    """Parses an answer that `normalise` has already processed."""
    if max(depths(text), default=0) > _MAX_NESTING:
        return Form(VALUE, compact(text))
    text = _unwrap(text)
    joined = THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    # "1,100" is two numbers inside a tuple, or when other commas also have no space after them.
    is_tuple = re.search(r"(?<![a-zA-Z\d])[(\[]|\\\{", text)
    return read_list(text if is_tuple or re.search(r",\S", joined) else joined)


def stated_value(text: str) -> str | None:
    """The value in a sentence such as "Mia has 17 stamps", with the words after it as its unit."""
    sentence = _SENTENCE.fullmatch(_spelled(text))
    if not sentence or _DENIAL.search(sentence["subject"]):
        return None
    return sentence["value"] + (rf"\text{{{sentence['unit']}}}" if sentence["unit"] else "")


def read_list(text: str) -> Form:
    items = _items(text)
    return items[0] if len(items) == 1 else Form(LIST, compact(text), items)


def _items(text: str) -> tuple[Form, ...]:
    items: list[Form] = []
    for part in split(text, "[,;]"):
        for signed in _expand_plus_minus(part):
            item = _statement(signed)
            # In "n = 1, 2, 3" the name applies to every value.
            items.append(replace(item, name=items[-1].name) if items and not item.name else item)
    return tuple(items)


def _expand_plus_minus(text: str) -> list[str]:
    first, *rest = re.split(r"\\pm(?![a-z])", text)
    if not 0 < len(rest) <= _MAX_SIGNS or r"\{" in text:
        return [text]
    if r"\mp" in text:
        return [text.replace(r"\pm", one).replace(r"\mp", other) for one, other in ("+-", "-+")]
    return [first + "".join(map(str.__add__, signs, rest)) for signs in product("+-", repeat=len(rest))]


def _unwrap(text: str) -> str:
    """Strips braces or a \\text{} that enclose the whole text."""
    while (opening := re.match(r"(?:\\text ?)?\{", text)) and _encloses(text, opening.end(), "}"):
        text = text[opening.end() : -1].strip().removesuffix(".")
    return text


def _encloses(text: str, start: int, closing: str) -> bool:
    return text.endswith(closing) and all(depths(text)[start : -len(closing)])


def _statement(text: str) -> Form:
    exact, *approximations = split(text, r"\\approx")
    if approximations:
        text = (
            f"{exact}={approximations[0]}" if _NAME.fullmatch(compact(exact)) else exact or approximations[0]
        )
    sides = split(text, r"=|\\in(?![a-z])")
    if len(sides) > 1 and _NAME.fullmatch(name := compact(sides[0])):
        return replace(_value(sides[-1]), name=name)
    if len(sides) > 1:
        return Form(CHAIN, compact(text), tuple(map(_value, sides)))
    parts = split(text, _INEQUALITY)
    if len(parts) > 1 or re.search(r"\\ne(?![a-z])", text):
        return _interval(parts) or Form(RELATION, compact(text))
    return _value(text)


def range_of_expression(form: Form) -> Form | None:
    """The interval of "0 ≤ ab ≤ 9". With one variable, as in "0 ≤ 2x ≤ 9", it is still to be solved."""
    parts = split(form.text, _INEQUALITY) if form.kind == RELATION else []
    if len(parts) != 5 or len(set(re.findall("[a-zA-Z]", re.sub(r"\\[a-z]+", "", parts[2])))) < 2:
        return None
    return _interval([*parts[:2], "x", *parts[3:]])


def _interval(parts: list[str]) -> Form | None:
    """Converts an inequality such as "1 < x ≤ 2" to the interval (1, 2], named x."""
    if all(sign in _FLIPPED for sign in parts[1::2]):
        parts = [_FLIPPED.get(part, part) for part in reversed(parts)]
    if len(parts) == 3:
        below = _VARIABLE.fullmatch(compact(parts[0]))
        parts = [r"-\infty", "<", *parts] if below else [*parts, "<", r"\infty"]
    if len(parts) != 5 or not _VARIABLE.fullmatch(compact(parts[2])) or not {*parts[1::2]} <= {"<", r"\le"}:
        return None
    low, first, name, second, high = parts
    if re.search("[a-zA-Z]", re.sub(r"\\[a-z]+|e", "", low + " " + high)):
        return None
    kind = ("(" if first == "<" else "[") + (")" if second == "<" else "]")
    return Form(
        kind, compact(f"{kind[0]}{low},{high}{kind[1]}"), (_value(low), _value(high)), name=compact(name)
    )


def _value(text: str) -> Form:
    text = _unwrap(text)
    text = _PHRASES.get(text.lower(), text)
    text = {r"\mathbb{R}": r"(-\infty,\infty)", r"\{\}": r"\emptyset"}.get(compact(text), text)
    if choice := re.fullmatch(r"(?:\\text ?\{ ?)?\(([A-E])\)(?: ?\} ?| )([^+*/^(-].*|-\d+)", text):
        return Form(CHOICE, compact(text), (Form(VALUE, choice[1]), _value(choice[2])))
    text, unit = split_unit(text)
    form = _collection(text) or _single(text)
    return replace(form, unit=unit) if unit else form


def _collection(text: str) -> Form | None:
    whole = compact(text)
    if len(parts := split(text, r"\\cup(?![a-z])")) > 1:
        return Form(UNION, whole, tuple(map(_value, parts)))
    if len(parts := split(text, ":")) > 1:
        return Form(RATIO, whole, tuple(map(_value, parts)))
    if matrix := re.fullmatch(r"\\begin\{pmatrix\}((?:(?!\\begin).)*)\\end\{pmatrix\}", text):
        rows = (Form(ROW, row, tuple(map(_value, row.split("&")))) for row in matrix[1].split("\\\\"))
        return Form(MATRIX, whole, tuple(rows))
    if builder := re.fullmatch(r"\\\{ ?([a-z]) ?(?:\\in ?\\mathbb\{R\} ?)?(?:[|:]|\\mid)([^,]*)\\\}", text):
        condition = _statement(builder[2].strip())
        return replace(condition, name="") if condition.name == builder[1] and condition.items else None
    if text.startswith(r"\{") and _encloses(text, 2, r"\}") and not re.search(r"[|:]|\\mid", text):
        return Form(SET, whole, _items(text[2:-2]))
    if text.startswith(("(", "[")) and (_encloses(text, 1, ")") or _encloses(text, 1, "]")):
        parts = split(text[1:-1], "[,;]")
        if len(parts) > 1:
            return Form(text[0] + text[-1], whole, tuple(map(_statement, parts)))
        if text[0] + text[-1] == "()" or r"\begin" in text:
            return _value(parts[0])
    return None


def _spelled(text: str) -> str:
    return " ".join(re.sub(r"\\text ?\{([^{}]*)\}", r" \1 ", text).split())


def _single(text: str) -> Form:
    spelled = _spelled(text)
    # Words are compared as text. Parsed as a product of variables, "east" would equal "seat".
    if "\\" not in spelled and re.search(r"^(?:[A-Z]{2}|[Nn]o)$|[^\W\d_]{3}|[^\x00-\u03ff]", spelled):
        is_product = re.search(r"[\d)][a-z]|[+^/*]", spelled) and spelled == text
        if not is_product:
            return Form(WORDS, spelled.casefold())
    return Form(VALUE, compact(text).removeprefix("+"))
