"""Heartbeats, claims on traces and scripts, and each worker's lease on an endpoint's concurrency."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from solver.bulk import insert_rows
from solver.models import Claim, Endpoint, Job, Lease, Trace, Worker

_TURN_SECONDS = 2


def live_workers() -> QuerySet[Worker]:
    # The database's clock, since machines disagree about the time.
    return Worker.objects.filter(heartbeat__gt=Now() - timedelta(seconds=settings.KACE_LEASE_SECONDS))


def beat(worker: str) -> None:
    if not Worker.objects.filter(pk=worker).update(heartbeat=Now()):
        Worker.objects.create(pk=worker, heartbeat=Now())


@transaction.atomic
def release_dead_workers() -> None:
    """Frees all that is held by workers whose heartbeat has stopped."""
    Worker.objects.exclude(pk__in=live_workers()).delete()
    alive = Worker.objects.values("pk")
    Claim.objects.exclude(worker__in=alive).delete()
    Lease.objects.exclude(worker__in=alive).delete()
    Job.objects.exclude(worker="").exclude(worker__in=alive).update(worker="", retrying="")


@transaction.atomic
def sign_off(worker: str) -> None:
    Worker.objects.filter(pk=worker).delete()
    Claim.objects.filter(worker=worker).delete()
    Lease.objects.filter(worker=worker).delete()
    Job.objects.filter(worker=worker).update(worker="", retrying="")


def claim_script(worker: str, job_id: int) -> bool:
    free = Job.objects.filter(pk=job_id, state=Job.State.RUNNING, worker__in=("", worker))
    # The rate is measured from here, so that time with no worker does not count.
    return bool(free.update(worker=worker, resumed=timezone.now(), calls_at_resume=F("calls_paid")))


def release_script(worker: str, job_id: int) -> None:
    Job.objects.filter(pk=job_id, worker=worker).update(worker="")


class ClaimedTrace(NamedTuple):
    id: int
    run_id: int
    repeat: int
    problem_id: int
    family: int
    text: str
    answer: str
    subject: str
    dataset_id: int


def claim_traces(worker: str, job_id: int, run_id: int, endpoint_id: int, count: int) -> list[ClaimedTrace]:
    # Calls are joined only within a process, so a problem stays with one worker at a time.
    elsewhere = Claim.objects.filter(endpoint_id=endpoint_id).exclude(worker=worker).values("family")
    free = Trace.objects.filter(run_id=run_id, state=Trace.State.PENDING, claim__isnull=True)
    free = free.exclude(problem__family__in=elsewhere).order_by("pk")
    if not free.exists():
        return []
    problem = (f"problem__{name}" for name in ClaimedTrace._fields[4:])
    with transaction.atomic():
        _lock(endpoint_id)
        claimed = [
            ClaimedTrace(*row) for row in free.values_list(*ClaimedTrace._fields[:4], *problem)[:count]
        ]
        rows = [(trace.id, job_id, worker, endpoint_id, trace.family) for trace in claimed]
        insert_rows(Claim, ("trace_id", "job_id", "worker", "endpoint_id", "family"), rows)
    return claimed


def release_traces(worker: str, job_id: int) -> None:
    held = Claim.objects.filter(worker=worker, job_id=job_id)
    if held.exists():
        held.delete()


def share_slots(worker: str, endpoint_id: int, in_use: int) -> int:
    """How many calls the worker may have in flight. Its lease covers `in_use` until those have ended."""
    allowed, recorded = _share(worker, endpoint_id)
    if recorded == max(allowed, in_use):
        return allowed
    with transaction.atomic():
        if not _lock(endpoint_id):
            return 0
        allowed, _ = _share(worker, endpoint_id)
        Lease.objects.update_or_create(
            worker=worker, endpoint_id=endpoint_id, defaults={"slots": max(allowed, in_use)}
        )
    return allowed


def release_slots(worker: str, endpoint_id: int) -> None:
    Lease.objects.filter(worker=worker, endpoint_id=endpoint_id).delete()


def _share(worker: str, endpoint_id: int) -> tuple[int, int | None]:
    concurrency = Endpoint.objects.filter(pk=endpoint_id).values_list("concurrency", flat=True).first() or 0
    leases = dict(Lease.objects.filter(endpoint_id=endpoint_id).values_list("worker", "slots"))
    recorded = leases.pop(worker, None)
    workers = sorted([worker, *leases])
    share, spare = divmod(concurrency, len(workers))
    # The remainder rotates among the workers, so that none starves when there are more workers than slots.
    share += (workers.index(worker) + int(time.time() / _TURN_SECONDS)) % len(workers) < spare
    return max(0, min(share, concurrency - sum(leases.values()))), recorded


def _lock(endpoint_id: int) -> Sequence[int]:
    """Workers take their turn on the endpoint's row. On SQLite the transaction is the lock."""
    return list(
        Endpoint.objects.select_for_update(no_key=True).filter(pk=endpoint_id).values_list("pk", flat=True)
    )
