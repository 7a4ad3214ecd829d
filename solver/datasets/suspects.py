"""Finds problems whose stored answer may be wrong, because most attempts agree on a different one."""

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
    """The total over all the problem's traces. A stored reply that several runs reuse counts in each."""


def suspected(dataset: Dataset) -> "QuerySet[Any]":
    """The ids of suspect problems, ordered by the most votes against their answer. See `describe`."""
    # With a join, SQLite would scan every problem instead of starting from the few matching traces.
    traces = _wrong_majority_traces().filter(Exists(dataset.problems.in_use().filter(pk=OuterRef("problem"))))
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
    other_answers = (
        _wrong_majority_traces()
        .filter(problem__in=problem_ids)
        .values_list("problem", "answer")
        .annotate(trace=Max("pk"), against=Sum("votes"))
        .order_by("against", "answer")
    )
    most_voted = {
        pk: Suspect(problems[pk], answer, trace, votes, attempts[pk])
        for pk, answer, trace, votes in other_answers
    }
    return [most_voted[pk] for pk in problem_ids if pk in most_voted]


def _wrong_majority_traces() -> "QuerySet[Trace]":
    """Wrong traces where most attempts, and at least two, agreed. Only solved traces are ever wrong."""
    return Trace.objects.filter(correct=False, votes__gte=2, attempt_count__lt=F("votes") * 2)
