"""Compares two answers by their structure. Formulas that need algebra go to a callback."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from solver.engine.answers.verdicts import Verdict, all_equal, any_equal

Algebra = Callable[[str, str], Verdict]

_INTERVALS = ("()", "[]", "(]", "[)")
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d{2,}|\d+,(?:\d{2}|\d{4,}))")
_SUM_OF_LETTERS = re.compile(r"[a-z](?:[+-][a-z])+")
_POLYNOMIAL = re.compile(r"(?:[-+*/^\d.(){}a-z]|\\frac|\\cdot|\\sqrt)+")
_BINDS_A_LETTER = re.compile(r"\\(?:sum|prod|int|lim|max|min|text|operatorname|math)|(?<![\d.])0(?![\d.])")
_CLOCK = re.compile(r"\d\d?:[0-5]\d")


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
        if (first.kind, second.kind) == (WORDS, VALUE):
            first = forms.read(forms.stated_value(answer) or answer)
        elif (first.kind, second.kind) == (VALUE, WORDS):
            second = forms.read(forms.stated_value(gold) or gold)
        # "100,200" is one number, unless the other answer is a list.
        if first.kind == VALUE and second.kind in (LIST, SET) and len(second.items) > 1:
            first = forms.read_list(answer)
        elif second.kind == VALUE and first.kind in (LIST, SET) and len(first.items) > 1:
            second = forms.read_list(gold)
        return self._compare_forms(first, second)

    def _compare_forms(self, answer: Form, gold: Form) -> Verdict:
        if answer == gold:
            return Verdict.EQUAL
        if answer.name and gold.name and _without_argument(answer.name) != _without_argument(gold.name):
            return self._compare_statements(answer, gold)
        if answer.unit and gold.unit and answer.unit != gold.unit:
            return (
                self._compare_angles(answer, gold)
                if "radian" in (answer.unit, gold.unit)
                else Verdict.DIFFERENT
            )
        kinds = {answer.kind, gold.kind}
        if CHOICE in kinds:
            return self._compare_choices(answer, gold)
        if kinds & {LIST, SET, UNION}:
            return self._compare_collections(answer, gold)
        if kinds & {CHAIN, RELATION}:
            return self._compare_statements(answer, gold)
        if kinds == {VALUE}:
            return self._compare_quantities(answer, gold)
        if kinds == {WORDS}:
            return Verdict.of(answer.text == gold.text)
        if len(kinds) == 1:
            return self._compare_in_order(answer.items, gold.items)
        # With two items, the brackets tell an open interval from a closed one.
        is_sequence = kinds == {"[]", "()"} and len(answer.items) > 2
        if is_sequence or kinds == {MATRIX, "()"}:
            return self._compare_in_order(_coordinates(answer), _coordinates(gold))
        if kinds == {RATIO, VALUE}:
            return self._compare_values(_as_fraction(answer), _as_fraction(gold))
        if kinds == {MATRIX, VALUE} and r"\begin" in answer.text and r"\begin" in gold.text:
            return self.algebra(answer.text, gold.text)
        return Verdict.DIFFERENT

    def _compare_choices(self, answer: Form, gold: Form) -> Verdict:
        """A multiple-choice answer such as "(C) 12" matches both its letter and its value."""
        if answer.kind == gold.kind:
            return self._compare_in_order(answer.items, gold.items)
        if answer.kind == CHOICE:
            return any_equal(self._compare_forms(item, gold) for item in answer.items)
        return any_equal(self._compare_forms(answer, item) for item in gold.items)

    def _compare_statements(self, answer: Form, gold: Form) -> Verdict:
        if all(form.kind in (CHAIN, RELATION) or form.name for form in (answer, gold)):
            # Two names with plain values, as in x = 5 and y = 5, cannot be one equation rearranged.
            if all(form.name and (form.items or not _letters(form.text)) for form in (answer, gold)):
                return Verdict.DIFFERENT
            return self.algebra(_as_statement(answer), _as_statement(gold))
        if answer.kind == CHAIN:
            return all_equal(self._compare_forms(side, gold) for side in reversed(_sides_to_check(answer)))
        if gold.kind == CHAIN:
            return all_equal(self._compare_forms(answer, side) for side in reversed(gold.items))
        if answer.kind in _INTERVALS or gold.kind in _INTERVALS:
            first, second = (forms.range_of_expression(form) or form for form in (answer, gold))
            if first.kind == second.kind and not (answer.name or gold.name):
                return self._compare_in_order(first.items, second.items)
            return self.algebra(answer.text, gold.text)
        return Verdict.DIFFERENT

    def _compare_collections(self, answer: Form, gold: Form) -> Verdict:
        kinds = {answer.kind, gold.kind}
        if kinds == {LIST, "[]"} and len(answer.items) > 2:
            return self._compare_in_order(_unnamed(answer), _unnamed(gold))
        if kinds == {LIST, "()"}:
            # The interval "1 < x < 2" must not match the list "1, 2".
            pair = answer if answer.kind == "()" else gold
            is_interval = pair.name and "," not in pair.name
            return (
                Verdict.DIFFERENT if is_interval else self._compare_in_order(_unnamed(answer), _unnamed(gold))
            )
        first, second = _members(answer), _members(gold)
        if kinds == {LIST} and {_count_unknowns(first), _count_unknowns(second)} == {0, len(first)}:
            # Unnamed values are matched to the unknowns by position.
            return self._compare_in_order(_unnamed(answer), _unnamed(gold))
        verdict = self._compare_in_any_order(first, second)
        if verdict is not Verdict.EQUAL and UNION in kinds and not kinds & {LIST, WORDS}:
            return self.algebra(answer.text, gold.text)
        return verdict

    def _compare_in_order(self, answers: Sequence[Form], golds: Sequence[Form]) -> Verdict:
        if len(answers) != len(golds):
            return Verdict.DIFFERENT
        return all_equal(map(self._compare_forms, answers, golds))

    def _compare_in_any_order(self, answers: Sequence[Form], golds: Sequence[Form]) -> Verdict:
        if len(answers) != len(golds):
            return Verdict.DIFFERENT
        unmatched, differing = list(golds), []
        for answer in answers:
            if answer in unmatched:
                unmatched.remove(answer)
            else:
                differing.append(answer)
        overall = Verdict.EQUAL
        for answer in differing:
            verdicts = []
            for gold in unmatched:
                verdicts.append(self._compare_forms(answer, gold))
                if verdicts[-1] is Verdict.EQUAL:
                    unmatched.remove(gold)
                    break
            overall = all_equal((overall, any_equal(verdicts)))
            if overall is Verdict.DIFFERENT:
                break
        return overall

    def _compare_quantities(self, answer: Form, gold: Form) -> Verdict:
        verdicts = [self._compare_values(answer.text, gold.text)]
        if verdicts[0] is not Verdict.EQUAL and {answer.unit, gold.unit} == {PERCENT, ""}:
            verdicts.append(self._compare_values(_percent_as_fraction(answer), _percent_as_fraction(gold)))
        if verdicts[0] is not Verdict.EQUAL and answer.unit != gold.unit:
            verdicts.append(self._compare_angles(answer, gold))
        return any_equal(verdicts)

    def _compare_angles(self, answer: Form, gold: Form) -> Verdict:
        degrees, radians = (answer, gold) if answer.unit == DEGREE else (gold, answer)
        if degrees.unit != DEGREE or r"\pi" not in radians.text:
            return Verdict.DIFFERENT
        return self.algebra(rf"\frac{{({degrees.text})\pi}}{{180}}", radians.text)

    def _compare_values(self, answer: str, gold: str) -> Verdict:
        if answer == gold or not answer or not gold:
            return Verdict.of(answer == gold)
        first, second = numbers.exact(answer), numbers.exact(gold)
        if (first is not None and _is_not_constant(gold)) or (
            second is not None and _is_not_constant(answer)
        ):
            return Verdict.DIFFERENT
        if first is None or second is None:
            return self.algebra(answer, gold)
        allowed = max(numbers.tolerance(answer, gold), numbers.tolerance(gold, answer))
        return Verdict.of(abs(first - second) <= allowed)


def _letters(text: str) -> list[str]:
    return re.findall("[a-df-hj-zA-Z]", re.sub(r"\\[a-zA-Z]+", "", text))


def _is_not_constant(text: str) -> bool:
    """True if some variable occurs exactly once, since it then cannot cancel out."""
    letters = _letters(text)
    return any(letters.count(letter) == 1 for letter in letters) and not _BINDS_A_LETTER.search(text)


def _sides_to_check(chain: Form) -> Sequence[Form]:
    """The sides that must equal the answer. "AB·AC = 468" restates the question; "2x = 10" is unsolved."""
    first, *middle, last = chain.items
    letters = set(_letters(first.text))
    unsolved = _POLYNOMIAL.fullmatch(first.text) and (len(letters) == 1 or letters <= set("xyz"))
    if (unsolved and not _SUM_OF_LETTERS.fullmatch(first.text)) or last.text == "0":
        return chain.items
    arithmetic = (side for side in (first, *middle) if _POLYNOMIAL.fullmatch(side.text))
    return [*(side for side in arithmetic if not _letters(side.text)), last]


def _without_argument(name: str) -> str:
    """Strips the argument, so that f(x) and f(n) compare as the same name."""
    return re.sub(r"(?<=\w)\([a-z]\)$", "", name)


def _members(form: Form) -> tuple[Form, ...]:
    return form.items if form.kind in (LIST, SET, UNION) else (form,)


def _unnamed(form: Form) -> list[Form]:
    """The items without their names. Coordinates are sorted first: "y = 2, x = 1" is (1, 2)."""
    names = "".join(sorted(item.name or "?" for item in form.items))
    items = sorted(form.items, key=lambda item: item.name) if names in ("xy", "xyz") else form.items
    return [replace(item, name="") for item in items]


def _count_unknowns(items: Sequence[Form]) -> int:
    """Counts distinct names, ignoring subscripts: x_1 and x_2 are values of one unknown."""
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


def _percent_as_fraction(form: Form) -> str:
    if form.unit != PERCENT:
        return form.text
    value = numbers.exact(form.text)
    return rf"\frac{{{form.text}}}{{100}}" if value is None else str(value / Fraction(100))
