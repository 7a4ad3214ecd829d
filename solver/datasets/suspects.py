"""Finds problems whose stored answer may be wrong: a teacher said so, or most attempts agree on another."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, F, Max, OuterRef, QuerySet, Sum

from solver.engine.text import clean
from solver.models import Dataset, Doubt, Problem, Trace


@dataclass(frozen=True)
class Suspect:
    problem: Problem
    answer: str
    """The other answer that won the most votes. Empty if none won."""
    trace_id: int
    votes: int
    attempts: int
    """The total over all the problem's traces. A stored reply that several runs reuse counts in each."""
    doubt: Doubt | None


def record_doubt(trace: Trace, model: str, reason: str) -> None:
    values = {"gold": trace.problem.answer, "model": clean(model), "reason": clean(reason)}
    Doubt.objects.get_or_create(trace=trace, defaults=values)


def suspected(dataset: Dataset) -> list[int]:
    """The ids of suspect problems: those that a teacher doubts, then by the votes against their answer."""
    # With a join, SQLite would scan every problem instead of starting from the few matching traces.
    in_use = dataset.problems.in_use()
    doubted = _doubts().filter(Exists(in_use.filter(pk=OuterRef("trace__problem")))).order_by("pk")
    traces = _wrong_majority_traces().filter(Exists(in_use.filter(pk=OuterRef("problem"))))
    outvoted = traces.values("problem").annotate(against=Sum("votes")).order_by("-against", "problem")
    ids = [*doubted.values_list("trace__problem", flat=True), *outvoted.values_list("problem", flat=True)]
    return list(dict.fromkeys(ids))


def describe(problem_ids: Sequence[int]) -> list[Suspect]:
    problems = Problem.objects.defer("solution").in_bulk(problem_ids)
    traces = Trace.objects.filter(problem__in=problem_ids, state=Trace.State.SOLVED)
    attempts = dict(traces.values_list("problem").annotate(total=Sum("attempt_count")))
    found = _doubts().filter(trace__problem__in=problem_ids).select_related("trace").order_by("pk")
    doubts = {doubt.trace.problem_id: doubt for doubt in found}
    other_answers = (
        _wrong_majority_traces()
        .filter(problem__in=problem_ids)
        .values_list("problem", "answer")
        .annotate(trace=Max("pk"), against=Sum("votes"))
        .order_by("against", "answer")
    )
    # A trace that came right in the end may be doubted too, and has no other answer to offer.
    doubted = [
        (pk, "" if doubt.trace.correct else doubt.trace.answer, doubt.trace_id, doubt.trace.votes)
        for pk, doubt in doubts.items()
    ]
    most_voted = {
        pk: Suspect(problems[pk], answer, trace, votes, attempts.get(pk, 0), doubts.get(pk))
        for pk, answer, trace, votes in (*doubted, *other_answers)
    }
    return [most_voted[pk] for pk in problem_ids if pk in most_voted]


def _doubts() -> QuerySet[Doubt]:
    return Doubt.objects.filter(gold=F("trace__problem__answer"))


def _wrong_majority_traces() -> "QuerySet[Trace]":
    """Wrong traces where most attempts, and at least two, agreed. Only solved traces are ever wrong."""
    return Trace.objects.filter(correct=False, votes__gte=2, attempt_count__lt=F("votes") * 2)
