"""The outcome of comparing two answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import Enum


class Verdict(Enum):
    EQUAL = "equal"
    DIFFERENT = "different"
    UNDECIDED = "undecided"

    @classmethod
    def of(cls, equal: bool) -> "Verdict":
        return cls.EQUAL if equal else cls.DIFFERENT


def all_equal(verdicts: Iterable[Verdict]) -> Verdict:
    """Three-valued AND: DIFFERENT if any is, else UNDECIDED if any is, else EQUAL."""
    return _combine(Verdict.DIFFERENT, verdicts, otherwise=Verdict.EQUAL)


def any_equal(verdicts: Iterable[Verdict]) -> Verdict:
    """Three-valued OR: EQUAL if any is, else UNDECIDED if any is, else DIFFERENT."""
    return _combine(Verdict.EQUAL, verdicts, otherwise=Verdict.DIFFERENT)


def _combine(decisive: Verdict, verdicts: Iterable[Verdict], otherwise: Verdict) -> Verdict:
    for verdict in verdicts:
        if verdict is decisive:
            return verdict
        if verdict is Verdict.UNDECIDED:
            otherwise = verdict
    return otherwise


class InstantRules(ABC):
    """The voting of a kind whose grading needs no child process."""

    @abstractmethod
    def grade(self, answer: str, gold: str) -> Verdict: ...

    async def grade_async(self, answer: str, gold: str) -> Verdict:
        return self.grade(answer, gold)

    async def agree(self, one: str, other: str) -> bool:
        return self.grade(one, other) is self.grade(other, one) is Verdict.EQUAL
