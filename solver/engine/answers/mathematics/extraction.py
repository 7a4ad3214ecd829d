"""Extracts the final answer from a model's reply."""

import re
from collections.abc import Iterator

from solver.engine.answers.boxes import final_box, placeholders
from solver.engine.answers.mathematics.notation import FUNCTIONS
from solver.engine.answers.mathematics.units import KEPT_WORDS
from solver.engine.answers.mathematics.word_problems import calculated, is_qualifier
from solver.engine.answers.statements import (
    ANSWER_WORDS,
    Answer,
    after_marker,
    answering_text,
    without_latex_text,
)

MAX_ANSWER = 1000
# Without a box, only this many final characters are searched. Answers come last, and it bounds the time.
_TAIL_LENGTH = 4000

_LONG_WORKING = 2000
_CONCLUDED = re.compile(
    r"(?:[.!。]\W{0,3}|\\\]|\$\$|\n[-\d./]+|\b(?:So|Thus|Therefore|Hence)\b[^\n=]*=?[^\n=]*\d\$?)\Z"
)

_MARKER = re.compile(
    r"\banswers?\b[* ]*(?:(?:to|for) [\w ]{1,30}? )?(?:is|are|would be|should be|will be)\b[* ]*:?"
    rf"|\banswer[* ]*=|\b(?:{ANSWER_WORDS})[* ]*:|【答案】"
    r"|\bfinal answer\W{0,4}$|<answer>|答案[是为]?[:：]?"
    r"|####(?=\s*\\?\$?-?\.?\d[^\s]*(?<!\.)(?: [a-z]+)?\.?\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
_MARKUP = re.compile(r"<\|\w+\|>.*|</answer>|</s>|<eo[ae]>|(?<![\w)])\*\*|\*\*(?![\w(])")
_SIGNS = {
    " times ": "*", " over ": "/", " divided by ": "/", " plus ": "+", " minus ": "-", "negative ": "-",
    "minus ": "-", "square root of ": "√", "at least ": "≥", "at most ": "≤", "greater than ": ">",
    "more than ": ">", "less than ": "<",
}  # fmt: skip
_OPERATOR_IN_WORDS = re.compile(
    "|".join(rf"{words}(?<=\d{words})(?=\d)" if words[0] == " " else rf"{words}(?=\d)" for words in _SIGNS)
)
_SHORT_WORDS = frozenset(
    "a i am an as at be by do if in is it of on or so to we and are but for get its not the".split()  # noqa: SIM905
)
_OPERATOR_BEFORE = re.compile(r"(?:[+*/^]|[\w)] ?=|[\d)]-|\b[a-z]-|\w - ) ?$")
_OPERATOR_AFTER = re.compile(r" ?[+*/^=]|-[\d(]|-[a-z]\b| - ")
_MATH = (
    r"\$\$(?s:.+?)\$\$|\\\[(?s:.+?)\\\]|\\begin\{(?P<kind>\w+)\}(?s:.+?)\\end\{(?P=kind)\}"
    r"|\\\(.+?\\\)|(?<!\\)\$(?:\\.|[^$\n\\])+\$(?!\d)"
)
_PIECE = re.compile(
    rf"(?P<math>{_MATH})|\\(?:text|math|mbox|operatorname)[a-z]*\s*\{{[^{{}}]*\}}|\\[a-zA-Z]+"
    r"|(?P<stop>\n|[.!?](?=\**(?:\s|$))(?<!\d!)|。)"
    r"|(?P<word>(?<![a-zA-Z\d^_{])(?:[a-zA-Z]+['’][a-z]+|[a-zA-Zà-ÿ]{2,}(?![\w^])|[aAI](?= [a-z]{2}|\.\.))"
    r"|[\u0400-\u04ff\u3040-\u9fff\uac00-\ud7af]+|:(?!\d))"
)
_LINE = re.compile(rf"(?:[^\n$\\]+|{_MATH}|.)++")
_EDGES = re.compile(r"^(?:[\s,;:=≈*`\"”)]|(?:and|or)\b)+|(?:[\s,;:*`\"“(]|\b(?:and|or))+$")
_DELIMITED = re.compile(r"\$+([^$]+)\$+|\\[(\[]((?:(?!\\[)\]]).)+)\\[)\]]", re.DOTALL)
_REFUSAL_OR_QUESTION = re.compile(r"(?i)\b(?:cannot|can['’]t|unable|sorry)\b|\?\s*$")
# A formula that is opened and never closed, or an operator with nothing after it. "$5" is money.
_TRUNCATED = re.compile(
    r"(?<![\\\d])(?<!\d )\$(?!\.?\d[\d,.]*+(?![a-zA-Z]|[^$\\^_{]*+[\\^_{][^$]*$))"
    r"|\\[(\[]|\{[^}]*$|[-+=/^(,\\]\s*$"
)
_NO_ANSWER = placeholders("unknown", "unclear", "sorry", "error", "n/a")


def extract(reply: str) -> Answer | None:
    """The reply's final answer. None if it has none, or was cut off in its thinking."""
    visible = answering_text(reply)
    if box := final_box(visible, _NO_ANSWER):
        spelled = without_latex_text(box.content)
        stated = after_marker(spelled)
        answer: Answer | None = Answer(box.content if stated == spelled else stated.removesuffix("."))
    else:
        tail = _OPERATOR_IN_WORDS.sub(
            lambda words: _SIGNS[words[0]], _MARKUP.sub("", visible[-_TAIL_LENGTH:])
        ).strip()
        answer = (
            _answer_after_marker(tail)
            or (len(visible) <= MAX_ANSWER and _whole_text_as_answer(tail))
            or _guess_from_last_line(tail)
        )
    if not answer or len(answer.text) > MAX_ANSWER or _NO_ANSWER.fullmatch(answer.text):
        return None
    # A box that is still in the text was empty or unclosed.
    return None if "\\boxed" in answer.text else answer


def _sentences(text: str) -> Iterator[list[str]]:
    """Yields each sentence as a list: odd items are prose words, even items the text between them."""
    parts: list[str] = []
    start = 0
    for piece in _PIECE.finditer(text):
        word = piece["word"]
        if piece["stop"] or (word and not _belongs_to_value(piece, start)):
            parts += [text[start : piece.start()], word or ""]
            start = piece.end()
        if piece["stop"]:
            yield parts[:-1]
            parts = []
    yield [*parts, text[start:]]


def _belongs_to_value(piece: re.Match[str], start: int) -> bool:
    """Whether a word is part of a value: a function, a unit, a list's "and", or the "xy" of "xy + 1"."""
    word, before = piece[0], piece.string[max(start, piece.start() - 20) : piece.start()]
    if word in ("and", "or") or word.lower() in KEPT_WORDS:
        return bool(_EDGES.sub("", before))
    if len(word) <= 3 and word.isalpha() and word.lower() not in _SHORT_WORDS | FUNCTIONS:
        return bool(_OPERATOR_BEFORE.search(before) or _OPERATOR_AFTER.match(piece.string, piece.end()))
    return word in FUNCTIONS


def _trim(fragment: str) -> str:
    fragment = _EDGES.sub("", fragment[-2 * MAX_ANSWER :])
    if fragment.count(")") > fragment.count("(") + fragment.count("["):
        fragment = fragment.removesuffix(")")
    delimited = _DELIMITED.fullmatch(fragment)
    return (delimited[1] or delimited[2]).strip() if delimited else fragment


def _values(sentence: list[str]) -> list[str]:
    """The sentence's values. Those with a number are preferred, so "12 for every $n$" gives 12."""
    places = [place for place in range(0, len(sentence), 2) if sentence[place - 1 : place] != ["not"]]
    numeric = [place for place in places if re.search(r"\d|\\pi|\\infty|π", sentence[place])]
    if not numeric:
        return [_trim(sentence[place]) for place in places if re.search(_MATH, sentence[place])]
    while len(numeric) > 1 and is_qualifier(sentence, numeric[-2], numeric[-1]):
        numeric.pop()
    return [calculated(_trim(sentence[place]), sentence[place - 1] if place else "") for place in numeric]


def _answer_after_marker(text: str) -> Answer | None:
    for marker in reversed(list(_MARKER.finditer(text))[-5:]):
        sentence = next(_sentences(text[marker.end() :].lstrip("*: \t\r\n")))
        words = [word.lower() for word in sentence[1::2]]
        if opening := _trim(sentence[0]):
            return Answer(opening)
        if "not" in words[:2]:
            continue
        if values := _values(sentence):
            return Answer(values[-1], guessed=len(values) > 1)
        if _is_phrase(words):
            return Answer(_trim("".join(sentence)))
    return None


def _is_phrase(words: list[str]) -> bool:
    """Whether the words are an answer ("Evelyn", "no solution") and not a remark ("as follows")."""
    remarks = {"correct", "right", "wrong", "incorrect", "follows", "below", "above", "verified", ":"}
    return remarks.isdisjoint(words) and (len(words) == 1 or (len(words) == 2 and words[0] in ("no", "a")))


def _whole_text_as_answer(text: str) -> Answer | None:
    sentence, *others = _sentences(text)
    if any(_trim("".join(other)) for other in others):
        return None
    whole = _trim("".join(sentence))
    return Answer(whole) if len(sentence) == 1 or (whole.isalpha() and whole.isascii()) else None


def _guess_from_last_line(text: str) -> Answer | None:
    """The last value on the last line, or on the line before a sign-off. Display math counts as one line."""
    # A long reply with no conclusion was cut off, so its last value is only an intermediate step.
    if len(text) > _LONG_WORKING and not _CONCLUDED.search(text[-200:]):
        return None
    for line in reversed([found[0] for found in _LINE.finditer(text) if found[0].strip()][-2:]):
        if _REFUSAL_OR_QUESTION.search(line) or _TRUNCATED.search(re.sub(_MATH, "0", line)):
            break
        if values := [value for sentence in _sentences(line) for value in _values(sentence)]:
            return Answer(values[-1], guessed=True)
        if not line.endswith((".", "!")):
            break
    return None
