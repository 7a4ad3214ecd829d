"""Grades an answer against the gold answer: in this process, or in a child process if it needs algebra."""

import re
from functools import lru_cache

from solver.engine.answers.mathematics import symbolic
from solver.engine.answers.mathematics.equality import Rules
from solver.engine.answers.mathematics.extraction import MAX_ANSWER, extract
from solver.engine.answers.verdicts import Verdict, any_equal

_WITHOUT_ALGEBRA = Rules(algebra=lambda answer, gold: Verdict.UNDECIDED)
_INTEGER = re.compile(r"-?[0-9]{1,100}")
_WORKED_SOLUTION = re.compile(r"\\boxed|\\fbox|####|[Aa]nswer(?: is|:)")
_ALTERNATIVES = re.compile(r"(.+ or .+?) *\([^()]*accepted\)\.?")
_QUOTED_LIST = re.compile(r"""\[ *(["']).*\1 *\]""")


def grade(answer: str, gold: str) -> Verdict:
    """Compares an extracted answer with a dataset's gold answer, which may be a worked solution."""
    verdict, undecided = _in_process(answer, gold)
    return any_equal(Verdict(symbolic.compare(*pair)) for pair in undecided) if undecided else verdict


async def grade_async(answer: str, gold: str) -> Verdict:
    verdict, undecided = _in_process(answer, gold)
    return (
        any_equal([Verdict(await symbolic.compare_async(*pair)) for pair in undecided])
        if undecided
        else verdict
    )


async def same(a: str, b: str) -> bool:
    """Whether two answers agree in a vote. Grading is asymmetric, so both directions must match."""
    return await grade_async(a, b) is Verdict.EQUAL and await grade_async(b, a) is Verdict.EQUAL


def equal_without_algebra(answer: str, other: str) -> bool:
    return _by_rules(answer, other) is Verdict.EQUAL


def _in_process(answer: str, gold: str) -> tuple[Verdict, list[tuple[str, str]]]:
    """The verdict so far, and the pairs that only algebra can settle."""
    if _INTEGER.fullmatch(answer) and _INTEGER.fullmatch(gold):
        return Verdict.of(int(answer) == int(gold)), []
    if answer.strip() and answer.strip() == gold.strip():
        return Verdict.EQUAL, []
    accepted = _accepted_answers(gold)
    if max(map(len, (answer, *accepted))) > MAX_ANSWER:
        return Verdict.UNDECIDED, []
    verdicts = {one: _by_rules(answer, one) for one in accepted}
    if Verdict.EQUAL in verdicts.values():
        return Verdict.EQUAL, []
    return any_equal(verdicts.values()), [
        (answer, one) for one in verdicts if verdicts[one] is Verdict.UNDECIDED
    ]


def _accepted_answers(gold: str) -> list[str]:
    gold = gold.strip()
    if _WORKED_SOLUTION.search(gold) and (stated := extract(gold)):
        return [stated.text]
    if len(gold) > MAX_ANSWER:
        return [gold]
    if alternatives := _ALTERNATIVES.fullmatch(gold):
        return alternatives[1].split(" or ")
    if _QUOTED_LIST.fullmatch(gold):
        return [re.sub(r"""["'] *, *["']""", ", ", gold[1:-1].strip()[1:-1])]
    return [gold]


_by_rules = lru_cache(maxsize=50_000)(_WITHOUT_ALGEBRA.compare)
