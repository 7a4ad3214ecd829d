"""Starts runs and picks their problems."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from solver.bulk import chunks, insert_rows
from solver.engine.tree import Tree
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.jobs import dispatch
from solver.models import Dataset, Job, Problem, Run, Snapshot, Trace

MAX_REPEATS = 100
MAX_TRACES = 500_000


@dataclass(frozen=True)
class RunPlan:
    """`options` may hold "classify" (see `worker.traces`), a trial's "blocks", a round's "training" and
    an arm's "roles" (see `Run.role`)."""

    title: str
    tree: Tree
    method: str
    problem_ids: Sequence[int]
    repeats: int = 1
    seed: int | None = None  # None: the job's
    options: dict[str, Any] = field(default_factory=dict)


def check_size(problems: int, repeats: int) -> None:
    if not 1 <= repeats <= MAX_REPEATS:
        raise InvalidInput(f"Repeats must be from 1 to {MAX_REPEATS}.")
    if problems * repeats > MAX_TRACES:
        raise InvalidInput(f"A run may have at most {MAX_TRACES:,} problems times repeats. Set a limit.")


def sample(problems: QuerySet[Problem], limit: int | None, batch: int = 0) -> list[int]:
    """A seeded random sample. A smaller one lies within a larger, so a full run reuses its pilot.

    Each `batch` takes the next `limit` problems, starting over when all have been used.
    """
    if limit is not None and limit < 1:
        raise InvalidInput("The limit must be at least 1.")
    ids = list(problems.order_by("pk").values_list("pk", flat=True))
    if limit is None or limit >= len(ids):
        return ids
    random.Random(0).shuffle(ids)
    return sorted(ids[(batch * limit + offset) % len(ids)] for offset in range(limit))


def problem_ids(run: Run) -> list[int]:
    return list(run.traces.filter(repeat=0).order_by("pk").values_list("problem_id", flat=True))


def unfinished() -> QuerySet[Run]:
    """Runs that have pending traces."""
    return Run.objects.filter(total__gt=F("solved") + F("failed"))


def started(job: Job, step: str) -> Run | None:
    return job.runs.filter(step=step).first()


def _check_kinds(plan: RunPlan) -> None:
    """A launch checks this too, but a tree's or dataset's kind may change while a job waits."""
    dataset_ids: set[int] = set()
    for part in chunks(plan.problem_ids):
        dataset_ids.update(Problem.objects.filter(pk__in=part).values_list("dataset", flat=True).distinct())
    for dataset in Dataset.objects.filter(pk__in=dataset_ids):
        check_fits(plan.tree.answer_kind, dataset)


@transaction.atomic
def start(job: Job, step: str, plan: RunPlan) -> Run:
    """Harmless to call again: a step's first plan stands."""
    if run := started(job, step):
        return run
    _check_kinds(plan)
    run = Run.objects.create(
        job=job,
        step=step,
        title=plan.title,
        snapshot_id=Snapshot.store(plan.tree),
        method=plan.method,
        seed=job.seed if plan.seed is None else plan.seed,
        repeats=plan.repeats,
        options=plan.options,
        total=len(plan.problem_ids) * plan.repeats,
    )
    rows = [(run.pk, problem, repeat) for problem in plan.problem_ids for repeat in range(plan.repeats)]
    insert_rows(Trace, ("run_id", "problem_id", "repeat"), rows)
    dispatch.enqueue_on_commit(dispatch.SOLVE_TASK, job.pk)
    return run
