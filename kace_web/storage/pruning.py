"""Removes old replies. Their attempts keep their answers and verdicts, so no result changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Max, Min, Q, QuerySet, Sum
from django.db.models.functions import Length
from django.utils import timezone

from cards.models import Proposal, Version
from kace_web.storage import evidence
from solver.errors import Conflict
from solver.models import Attempt, Job, Reply, Run
from solver.models.endpoints import PRUNED
from solver.storage import files

_ROWS_READ_AT_ONCE = 20_000
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 900, 4 * 2**20
_ROW_BYTES = 120  # beside its texts, with its index entry


@dataclass(frozen=True)
class Pruning:
    replies: int = 0
    size: int = 0
    tokens: int = 0
    cost: float | None = None  # of those tokens, at the average price that this workspace has paid
    kept: int = 0  # replies that are as old, and stay


class _Keys:
    """A set of millions of keys, in a third of the memory."""

    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        self._sorted = np.unique(np.concatenate([_array([""]), *parts]))

    def has(self, keys: np.ndarray) -> np.ndarray:
        return self._sorted[np.searchsorted(self._sorted, keys, side="right") - 1] == keys


@dataclass(frozen=True)
class _Plan:
    batches: list[np.ndarray]
    figures: Pruning


def preview(before: datetime) -> Pruning:
    return _plan(before).figures


def check_no_job_runs() -> None:
    """A running job may have read a reply, and not yet written the attempt that would protect it."""
    if job := _calling_models().filter(state=Job.State.RUNNING).order_by("pk").first():
        raise Conflict(f"Job {job.pk} is running, and may be reusing old replies. Pause it, or let it end.")


def prune(before: datetime) -> Pruning:
    """In short writes. If it is interrupted, nothing is left half done, and it can be run again."""
    check_no_job_runs()
    marks, plan = _marks(), _plan(before)
    if not plan.batches:
        return plan.figures
    doomed = _Keys(plan.batches)
    for rows in _pages(Attempt.objects.all(), "reply"):
        found = doomed.has(_array([key for _, key in rows]))
        ids = [pk for (pk, _), is_doomed in zip(rows, found, strict=True) if is_doomed]
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            with files.one_of_many_writes():
                _check_unchanged(marks)
                _detach(ids[start : start + _ROWS_AT_ONCE])
    for batch in plan.batches:
        with files.one_of_many_writes():
            _check_unchanged(marks)
            Reply.objects.filter(key__in=[key.decode() for key in batch]).delete()
    transaction.on_commit(files.shrink)
    return plan.figures


def _calling_models() -> QuerySet[Job]:
    return Job.objects.filter(state__in=Job.UNFINISHED).exclude(endpoints={})


def _plan(before: datetime) -> _Plan:
    needed, attempted = _keys_of_attempts(before)
    unfinished_since = _calling_models().aggregate(since=Min("created"))["since"]
    old = Reply.objects.filter(created__lt=before).exclude(key__startswith=PRUNED)
    old = old.annotate(size=Length("text") + Length("thinking") + _ROW_BYTES)
    batches: list[np.ndarray] = []
    count = size = tokens = kept = 0
    for rows in _pages(old, "created", "size", "input_tokens", "output_tokens"):
        keys = _array([row[0] for row in rows])
        batch: list[str] = []
        batch_size = 0
        for row, is_needed, is_attempt in zip(rows, needed.has(keys), attempted.has(keys), strict=True):
            key, created, length, read, written = row
            # Nothing says whose a teacher's or classifier's reply is, so it may be an unfinished job's.
            if is_needed or (not is_attempt and unfinished_since and created >= unfinished_since):
                kept += 1
                continue
            if len(batch) == _ROWS_AT_ONCE or batch_size > _BYTES_AT_ONCE:
                batches.append(_array(batch))
                batch, batch_size = [], 0
            batch.append(key)
            batch_size += length
            count, size, tokens = count + 1, size + length, tokens + (read or 0) + (written or 0)
        batches += [_array(batch)] if batch else []
    paid = Job.objects.filter(cost_paid__gt=0).aggregate(cost=Sum("cost_paid"), tokens=Sum("tokens_paid"))
    cost = tokens * paid["cost"] / paid["tokens"] if paid["tokens"] else None
    return _Plan(batches, Pruning(count, size, tokens, cost, kept))


def _keys_of_attempts(before: datetime) -> tuple[_Keys, _Keys]:
    """The replies that evidence, unfinished jobs and recent jobs use, and those that any attempt uses."""
    current = Run.objects.filter(Q(job__state__in=Job.UNFINISHED) | Q(job__finished__gte=before))
    runs = {*evidence.runs(Job.objects.all()), *current.values_list("pk", flat=True)}
    traces = set(evidence.traces().values_list("pk", flat=True))
    needed, attempted = [], []
    for rows in _pages(Attempt.objects.all(), "reply", "trace", "trace__run"):
        needed.append(_array({key for _, key, trace, run in rows if run in runs or trace in traces}))
        attempted.append(_array({row[1] for row in rows}))
    return _Keys(needed), _Keys(attempted)


def _detach(attempt_ids: list[int]) -> None:
    """Points the attempts at an empty reply that ended as theirs did."""
    by_finish = defaultdict(list)
    for pk, finish in Attempt.objects.filter(pk__in=attempt_ids).values_list("pk", "reply__finish"):
        by_finish[finish].append(pk)
    for finish, ids in by_finish.items():
        empty = {"finish": finish, "created": timezone.now()}
        reply, _ = Reply.objects.get_or_create(key=PRUNED + finish, defaults=empty)
        Attempt.objects.filter(pk__in=ids).update(reply=reply)


def _marks() -> list[int | None]:
    """These change with anything that can make a reply needed."""
    tables: list[Any] = [Attempt, Version, Proposal.traces.through]
    return [table.objects.aggregate(last=Max("pk"))["last"] for table in tables]


def _check_unchanged(marks: list[int | None]) -> None:
    check_no_job_runs()
    if _marks() != marks:
        raise Conflict("Pruning stopped, as someone added a run, a proposal or a version. Start it again.")


def _pages(rows: QuerySet[Any], *names: str) -> Iterator[list[Any]]:
    """Short reads, since a long one keeps SQLite's log from being emptied. Each row starts with its key."""
    rest = rows = rows.order_by("pk").values_list("pk", *names)
    while page := list(rest[:_ROWS_READ_AT_ONCE]):
        yield page
        rest = rows.filter(pk__gt=page[-1][0])


def _array(keys: Any) -> np.ndarray:
    return np.array(list(keys), dtype="S32")
