"""The rules of equality. They take two answers apart, and leave to algebra what numbers cannot settle."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction

from solver.engine.answers.mathematics import forms, numbers
from solver.engine.answers.mathematics.forms import (
    CHAIN,
    CHOICE,
    LIST,
    MATRIX,
    RATIO,
    RELATION,
    SET,
    UNION,
    VALUE,
    WORDS,
    Form,
)
from solver.engine.answers.mathematics.notation import normalise
from solver.engine.answers.mathematics.units import DEGREE, PERCENT


class Verdict(Enum):
    EQUAL = "equal"
    DIFFERENT = "different"
    UNDECIDED = "undecided"

    @classmethod
    def of(cls, equal: bool) -> "Verdict":
        return cls.EQUAL if equal else cls.DIFFERENT


Algebra = Callable[[str, str], Verdict]

_INTERVALS = ("()", "[]", "(]", "[)")
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d{2,}|\d+,(?:\d{2}|\d{4,}))")
_SUM_OF_LETTERS = re.compile(r"[a-z](?:[+-][a-z])+")
_POLYNOMIAL = re.compile(r"(?:[-+*/^\d.(){}a-z]|\\frac|\\cdot|\\sqrt)+")
_BINDS_A_LETTER = re.compile(r"\\(?:sum|prod|int|lim|max|min|text|operatorname|math)|(?<![\d.])0(?![\d.])")
_CLOCK = re.compile(r"\d\d?:[0-5]\d")


def every(verdicts: Iterable[Verdict]) -> Verdict:
    return _settled_by(Verdict.DIFFERENT, verdicts, otherwise=Verdict.EQUAL)


def some(verdicts: Iterable[Verdict]) -> Verdict:
    return _settled_by(Verdict.EQUAL, verdicts, otherwise=Verdict.DIFFERENT)


def _settled_by(decisive: Verdict, verdicts: Iterable[Verdict], otherwise: Verdict) -> Verdict:
    for verdict in verdicts:
        if verdict is decisive:
            return verdict
        if verdict is Verdict.UNDECIDED:
            otherwise = verdict
    return otherwise


@dataclass(frozen=True)
class Rules:
    algebra: Algebra

    def compare(self, answer: str, gold: str) -> Verdict:
        answer, gold = normalise(answer), normalise(gold)
        if not answer or not gold or answer == gold:
            return Verdict.of(bool(answer and gold))
        for one, other in ((answer, gold), (gold, answer)):
            if _DECIMAL_COMMA.fullmatch(one) and one.replace(",", ".") == other:
                return Verdict.EQUAL
        first, second = forms.read(answer), forms.read(gold)
        # "100,200" is one number, unless it is set against several.
        if first.kind == VALUE and second.kind in (LIST, SET) and len(second.items) > 1:
            first = forms.read_list(answer)
        elif second.kind == VALUE and first.kind in (LIST, SET) and len(first.items) > 1:
            second = forms.read_list(gold)
        return self._forms(first, second)

    def _forms(self, answer: Form, gold: Form) -> Verdict:
        if answer == gold:
            return Verdict.EQUAL
        if answer.name and gold.name and _stem(answer.name) != _stem(gold.name):
            return self._statements(answer, gold)
        if answer.unit and gold.unit and answer.unit != gold.unit:
            return self._angles(answer, gold) if "radian" in (answer.unit, gold.unit) else Verdict.DIFFERENT
        kinds = {answer.kind, gold.kind}
        if CHOICE in kinds:
            return self._choices(answer, gold)
        if kinds & {LIST, SET, UNION}:
            return self._collections(answer, gold)
        if kinds & {CHAIN, RELATION}:
            return self._statements(answer, gold)
        if kinds == {VALUE}:
            return self._quantities(answer, gold)
        if kinds == {WORDS}:
            return Verdict.of(answer.text == gold.text)
        if len(kinds) == 1:
            return self._in_order(answer.items, gold.items)
        if kinds == {MATRIX, "()"}:
            return self._in_order(_coordinates(answer), _coordinates(gold))
        if kinds == {RATIO, VALUE}:
            return self._values(_as_fraction(answer), _as_fraction(gold))
        if kinds == {MATRIX, VALUE} and r"\begin" in answer.text and r"\begin" in gold.text:
            return self.algebra(answer.text, gold.text)
        return Verdict.DIFFERENT

    def _choices(self, answer: Form, gold: Form) -> Verdict:
        """ "(C) 12" answers to its letter and to its value."""
        if answer.kind == gold.kind:
            return self._in_order(answer.items, gold.items)
        if answer.kind == CHOICE:
            return some(self._forms(item, gold) for item in answer.items)
        return some(self._forms(answer, item) for item in gold.items)

    def _statements(self, answer: Form, gold: Form) -> Verdict:
        if all(form.kind in (CHAIN, RELATION) or form.name for form in (answer, gold)):
            # Two names with plain values, as in x = 5 and y = 5, cannot be one equation rearranged.
            if all(form.name and (form.items or not _letters(form.text)) for form in (answer, gold)):
                return Verdict.DIFFERENT
            return self.algebra(_as_statement(answer), _as_statement(gold))
        if answer.kind == CHAIN:
            return every(self._forms(side, gold) for side in reversed(_claims(answer)))
        if gold.kind == CHAIN:
            return every(self._forms(answer, side) for side in reversed(gold.items))
        if answer.kind in _INTERVALS or gold.kind in _INTERVALS:
            return self.algebra(answer.text, gold.text)
        return Verdict.DIFFERENT

    def _collections(self, answer: Form, gold: Form) -> Verdict:
        kinds = {answer.kind, gold.kind}
        if kinds == {LIST, "()"}:
            # "1 < x < 2" is no pair of values.
            pair = answer if answer.kind == "()" else gold
            is_interval = pair.name and "," not in pair.name
            return Verdict.DIFFERENT if is_interval else self._in_order(_unnamed(answer), _unnamed(gold))
        first, second = _members(answer), _members(gold)
        if kinds == {LIST} and {_unknowns(first), _unknowns(second)} == {0, len(first)}:
            # Only its place says which unknown a bare value belongs to.
            return self._in_order(_unnamed(answer), _unnamed(gold))
        verdict = self._in_any_order(first, second)
        if verdict is not Verdict.EQUAL and UNION in kinds and not kinds & {LIST, WORDS}:
            return self.algebra(answer.text, gold.text)
        return verdict

    def _in_order(self, answers: Sequence[Form], golds: Sequence[Form]) -> Verdict:
        if len(answers) != len(golds):
            return Verdict.DIFFERENT
        return every(map(self._forms, answers, golds))

    def _in_any_order(self, answers: Sequence[Form], golds: Sequence[Form]) -> Verdict:
        if len(answers) != len(golds):
            return Verdict.DIFFERENT
        unmatched, differing = list(golds), []
        for answer in answers:
            if answer in unmatched:
                unmatched.remove(answer)
            else:
                differing.append(answer)
        outcome = Verdict.EQUAL
        for answer in differing:
            verdicts = []
            for gold in unmatched:
                verdicts.append(self._forms(answer, gold))
                if verdicts[-1] is Verdict.EQUAL:
                    unmatched.remove(gold)
                    break
            outcome = every((outcome, some(verdicts)))
            if outcome is Verdict.DIFFERENT:
                break
        return outcome

    def _quantities(self, answer: Form, gold: Form) -> Verdict:
        verdicts = [self._values(answer.text, gold.text)]
        if verdicts[0] is not Verdict.EQUAL and {answer.unit, gold.unit} == {PERCENT, ""}:
            verdicts.append(self._values(_as_share(answer), _as_share(gold)))
        if verdicts[0] is not Verdict.EQUAL and answer.unit != gold.unit:
            verdicts.append(self._angles(answer, gold))
        return some(verdicts)

    def _angles(self, answer: Form, gold: Form) -> Verdict:
        degrees, radians = (answer, gold) if answer.unit == DEGREE else (gold, answer)
        if degrees.unit != DEGREE or r"\pi" not in radians.text:
            return Verdict.DIFFERENT
        return self.algebra(rf"\frac{{({degrees.text})\pi}}{{180}}", radians.text)

    def _values(self, answer: str, gold: str) -> Verdict:
        if answer == gold or not answer or not gold:
            return Verdict.of(answer == gold)
        first, second = numbers.exact(answer), numbers.exact(gold)
        if (first is not None and _varies(gold)) or (second is not None and _varies(answer)):
            return Verdict.DIFFERENT
        if first is None or second is None:
            return self.algebra(answer, gold)
        allowed = max(numbers.tolerance(answer, gold), numbers.tolerance(gold, answer))
        return Verdict.of(abs(first - second) <= allowed)


def _letters(text: str) -> list[str]:
    return re.findall("[a-df-hj-zA-Z]", re.sub(r"\\[a-zA-Z]+", "", text))


def _varies(text: str) -> bool:
    """A letter that occurs once cannot cancel, so the formula is no constant."""
    letters = _letters(text)
    return any(letters.count(letter) == 1 for letter in letters) and not _BINDS_A_LETTER.search(text)


def _claims(chain: Form) -> Sequence[Form]:
    """The sides that must equal the answer. "AB·AC = 468" restates the question; "2x = 10" is unsolved."""
    first, *middle, last = chain.items
    letters = set(_letters(first.text))
    unsolved = _POLYNOMIAL.fullmatch(first.text) and (len(letters) == 1 or letters <= set("xyz"))
    if (unsolved and not _SUM_OF_LETTERS.fullmatch(first.text)) or last.text == "0":
        return chain.items
    arithmetic = (side for side in (first, *middle) if _POLYNOMIAL.fullmatch(side.text))
    return [*(side for side in arithmetic if not _letters(side.text)), last]


def _stem(name: str) -> str:
    """f(x) and f(n) name the same function."""
    return re.sub(r"(?<=\w)\([a-z]\)$", "", name)


def _members(form: Form) -> tuple[Form, ...]:
    return form.items if form.kind in (LIST, SET, UNION) else (form,)


def _unnamed(form: Form) -> list[Form]:
    """Coordinates have an order of their own: "y = 2, x = 1" is (1, 2)."""
    names = "".join(sorted(item.name or "?" for item in form.items))
    items = sorted(form.items, key=lambda item: item.name) if names in ("xy", "xyz") else form.items
    return [replace(item, name="") for item in items]


def _unknowns(items: Sequence[Form]) -> int:
    """x_1 and x_2 are values of one unknown."""
    return len({item.name.partition("_")[0] for item in items if item.name})


def _coordinates(form: Form) -> Sequence[Form]:
    if form.kind != MATRIX:
        return form.items
    cells = [cell for row in form.items for cell in row.items]
    return cells if len(form.items) in (1, len(cells)) else ()


def _as_statement(form: Form) -> str:
    if form.kind in _INTERVALS or not form.name:
        return form.text
    return f"{form.name}={form.text}"


def _as_fraction(form: Form) -> str:
    if form.kind != RATIO:
        return form.text
    if len(form.items) > 2 or _CLOCK.fullmatch(form.text):
        return ""
    return rf"\frac{{{form.items[0].text}}}{{{form.items[1].text}}}"


def _as_share(form: Form) -> str:
    if form.unit != PERCENT:
        return form.text
    value = numbers.exact(form.text)
    return rf"\frac{{{form.text}}}{{100}}" if value is None else str(value / Fraction(100))
