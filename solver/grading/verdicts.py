"""Decides whether a trace or an attempt is right. All other code reads the stored mark."""

from collections.abc import Mapping
from typing import NamedTuple

from solver.engine.answers import Verdict

MAX_REASON = 1000


class Grade(NamedTuple):
    verdict: Verdict
    reason: str = ""  # only a judge or a webhook gives one


class GraderError(Exception):
    """A judge or webhook gave no verdict. The trace is then unscored, never wrong."""


# The grade of each answer that was given to one problem.
Grades = Mapping[str, Grade]


def trace_marks(answer: str, grades: Grades) -> tuple[bool, bool]:
    """`Trace.correct` and `Trace.undecided`. A trace with no answer is wrong."""
    verdict = grades[answer].verdict if answer else Verdict.DIFFERENT
    return verdict is Verdict.EQUAL, verdict is Verdict.UNDECIDED


def attempt_marks(answer: str, grades: Grades) -> tuple[bool | None, str]:
    """`Attempt.correct` and `Attempt.reason`. An attempt that casts no vote has neither."""
    return (trace_marks(answer, grades)[0], grades[answer].reason) if answer else (None, "")
