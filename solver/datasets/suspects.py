"""Problems whose given answer may be wrong, since most attempts agree on another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, QuerySet, Sum

from solver.models import Dataset, Problem, Trace


@dataclass(frozen=True)
class Suspect:
    problem: Problem
    answer: str
    """The other answer that won the most votes."""
    trace_id: int
    votes: int
    attempts: int
    """Of all the problem's traces. Runs share stored replies, so one reply may count several times."""


def suspected(dataset: Dataset) -> "QuerySet[Any]":
    """Problem ids for `describe`, those with the most votes against their answer first."""
    # Not a join, which SQLite would begin with every problem instead of the few outvoted traces.
    traces = _outvoted().filter(Exists(dataset.problems.in_use().filter(pk=OuterRef("problem"))))
    return (
        traces.values("problem")
        .annotate(against=Sum("votes"))
        .order_by("-against", "problem")
        .values_list("problem", flat=True)
    )


def describe(problem_ids: Sequence[int]) -> list[Suspect]:
    problems = Problem.objects.defer("solution").in_bulk(problem_ids)
    traces = Trace.objects.filter(problem__in=problem_ids, state=Trace.State.SOLVED)
    attempts = dict(traces.values_list("problem").annotate(total=Sum("attempt_count")))
    rivals = (
        _outvoted()
        .filter(problem__in=problem_ids)
        .values_list("problem", "answer")
        .annotate(trace=Max("pk"), against=Sum("votes"))
        .order_by("against", "answer")
    )
    strongest = {
        pk: Suspect(problems[pk], answer, trace, votes, attempts[pk]) for pk, answer, trace, votes in rivals
    }
    return [strongest[pk] for pk in problem_ids if pk in strongest]


def _outvoted() -> "QuerySet[Trace]":
    """Wrong traces where most attempts, and at least two, agreed. Only solved traces are ever wrong."""
    return Trace.objects.filter(correct=False, votes__gte=2, attempt_count__lt=F("votes") * 2)
