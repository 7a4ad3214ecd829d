"""Decides whether a trace or an attempt is right. All other code reads the stored mark."""

from collections.abc import Mapping

from solver.engine.answers import Verdict

# The verdict on each answer that was given to one problem.
Verdicts = Mapping[str, Verdict]


def trace_marks(answer: str, verdicts: Verdicts) -> tuple[bool, bool]:
    """`Trace.correct` and `Trace.undecided`. A trace with no answer is wrong."""
    verdict = verdicts[answer] if answer else Verdict.DIFFERENT
    return verdict is Verdict.EQUAL, verdict is Verdict.UNDECIDED


def attempt_mark(answer: str, verdicts: Verdicts) -> bool | None:
    """`Attempt.correct`, which is None for an attempt that casts no vote."""
    return trace_marks(answer, verdicts)[0] if answer else None
