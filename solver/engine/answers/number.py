"""A number, within a tolerance or to a number of decimals. The arithmetic is exact."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from solver.engine.answers.mathematics import forms, numbers
from solver.engine.answers.mathematics.extraction import MAX_ANSWER, extract
from solver.engine.answers.mathematics.notation import normalise, split
from solver.engine.answers.mathematics.units import PERCENT
from solver.engine.answers.statements import Answer
from solver.engine.answers.verdicts import InstantRules, Verdict

_IGNORED_SIGNS = re.compile(r"^~|\b(?:USD|EUR|GBP|INR|US(?=\\?\$))\b|(?<=\d)(?:x|×|\\times)$")
_SCALED = re.compile(r"\((.+)\)\\cdot(\d+)")
# A precision that suits percentages is far too loose for fractions: within 0.5, 50% would be 0.1.
_MAX_RELATIVE_ERROR = Fraction(1, 20)


class Quantity(NamedTuple):
    value: Fraction
    unit: str


@dataclass(frozen=True)
class NumberRules(InstantRules):
    tolerance: float | None
    decimals: int | None

    def find(self, reply: str) -> Answer | None:
        answer = extract(reply)
        return answer if answer and quantity_in(answer.text) else None

    def grade(self, answer: str, gold: str) -> Verdict:
        given, right = quantity_in(answer), quantity_in(gold)
        if not right:
            return Verdict.UNDECIDED
        if not given or (given.unit and right.unit and given.unit != right.unit):
            return Verdict.DIFFERENT
        if self._close(given.value, right.value):
            return Verdict.EQUAL
        if {given.unit, right.unit} != {PERCENT, ""}:
            return Verdict.DIFFERENT
        scaled = given.value / 100 if given.unit else given.value * 100
        near = abs(scaled - right.value) <= abs(right.value) * _MAX_RELATIVE_ERROR
        return Verdict.of(near and self._close(scaled, right.value))

    def _close(self, one: Fraction, other: Fraction) -> bool:
        if self.decimals is None:
            # By way of its text, so that a tolerance of 0.3 is not the float just below it.
            return abs(one - other) <= Fraction(str(self.tolerance))
        return _rounded(one, self.decimals) == _rounded(other, self.decimals)


def quantity_in(text: str) -> Quantity | None:
    """The one number that a text gives, after any "=" or "≈". A formula or a list gives none."""
    if len(text) > MAX_ANSWER:
        return None
    text = normalise(_IGNORED_SIGNS.sub("", text))
    form = forms.read(text)
    if form.kind != forms.LIST:
        form = forms.read(split(forms.stated_value(text) or text, r"=|\\approx")[-1])
    scaled = _SCALED.fullmatch(form.text)
    value = numbers.exact(scaled[1] if scaled else form.text)
    if form.kind != forms.VALUE or value is None or form.unit.startswith("base"):
        return None
    return Quantity(value * int(scaled[2]) if scaled else value, form.unit)


def _rounded(value: Fraction, decimals: int) -> int:
    """In units of the last decimal. A half goes away from zero, as in a spreadsheet."""
    units = math.floor(abs(value) * 10**decimals + Fraction(1, 2))
    return -units if value < 0 else units
