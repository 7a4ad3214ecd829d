"""Heartbeats, claims on traces and scripts, and each process's lease on an endpoint's concurrency."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now
from django.utils import timezone

from solver.bulk import insert_rows
from solver.models import Claim, Endpoint, Job, Lease, Trace, Worker
from solver.prepared import prepared

_TURN_SECONDS = 2


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(heartbeat__gt=_lapsed())


def _lapsed() -> Combinable:
    # The database's clock, since machines disagree about the time.
    return Now() - timedelta(seconds=settings.KACE_LEASE_SECONDS)


def beat(worker: str, storage_fault: str = "") -> None:
    if not Worker.objects.filter(pk=worker).update(heartbeat=Now(), storage_fault=storage_fault):
        Worker.objects.create(pk=worker, heartbeat=Now(), storage_fault=storage_fault)


@transaction.atomic
def release_dead_workers() -> None:
    """Frees all that is held by workers whose heartbeat has stopped."""
    Worker.objects.exclude(pk__in=live_workers()).delete()
    alive = Worker.objects.values("pk")
    Claim.objects.exclude(worker__in=alive).delete()
    Lease.objects.filter(Q(renewed=None) | Q(renewed__lt=_lapsed())).exclude(worker__in=alive).delete()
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


class Offer(NamedTuple):
    slots: int
    is_recorded: bool


def share_slots(worker: str, endpoint_id: int, in_use: int, wanted: int | None = None) -> int:
    """How many calls the process may have in flight. Its lease covers `in_use` until those have ended.

    A web process says how many it `wanted`, and gets them first. Workers share the rest.
    """
    if wanted is None and (offer := offer_slots(worker, endpoint_id, in_use)) and offer.is_recorded:
        return offer.slots
    with transaction.atomic():
        if not (_lock(endpoint_id) and (offer := offer_slots(worker, endpoint_id, in_use, wanted))):
            return 0
        renewed = None if wanted is None else Now()
        held = {"slots": max(offer.slots, in_use), "wanted": wanted, "renewed": renewed}
        if not Lease.objects.filter(worker=worker, endpoint_id=endpoint_id).update(**held):
            Lease.objects.create(worker=worker, endpoint_id=endpoint_id, **held)
    return offer.slots


def release_slots(worker: str, endpoint_id: int) -> None:
    Lease.objects.filter(worker=worker, endpoint_id=endpoint_id).delete()


def offer_slots(worker: str, endpoint_id: int, in_use: int, wanted: int | None = None) -> Offer | None:
    """What `share_slots` would give now, found without a write. None if the endpoint is gone."""
    if not (rows := _leases_on(endpoint_id)):
        return None
    concurrency, life = rows[0][0], timedelta(seconds=settings.KACE_LEASE_SECONDS)
    wanted = wanted and min(wanted, concurrency)
    wants, taken, recorded = {worker: wanted}, 0, None
    for _, holder, slots, wish, renewed, now in rows:
        age = now - renewed if renewed else timedelta()
        if holder == worker and age < life / 5:
            recorded = (slots, wish and min(wish, concurrency))
        elif holder not in (None, worker) and age < life:
            wants[holder], taken = wish, taken + slots
    slots = max(0, min(_shares(concurrency, wants)[worker], concurrency - taken))
    return Offer(slots, recorded == (max(slots, in_use), wanted))


@prepared
def _leases_on(endpoint_id: int) -> QuerySet[Endpoint, Any]:
    return Endpoint.objects.filter(pk=endpoint_id).values_list(
        "concurrency", "lease__worker", "lease__slots", "lease__wanted", "lease__renewed", Now()
    )


def _shares(concurrency: int, wants: dict[str, int | None]) -> dict[str, int]:
    # The order rotates, so that none starves when there are more processes than slots.
    names = sorted(wants)
    turn = int(time.time() / _TURN_SECONDS) % len(names)
    names = names[turn:] + names[:turn]
    shares, left = dict.fromkeys(names, 0), concurrency
    serving = sorted((name for name in names if wants[name] is not None), key=lambda name: wants[name] or 0)
    for index, name in enumerate(serving):
        shares[name] = min(wants[name] or 0, left // (len(serving) - index))
        left -= shares[name]
    # With no run at work the web processes hold the rest too, ready for their next solves.
    others = [name for name in names if wants[name] is None] or serving
    for index, name in enumerate(others):
        shares[name] += left // len(others) + (index < left % len(others))
    return shares


def _lock(endpoint_id: int) -> Sequence[int]:
    """Workers take their turn on the endpoint's row. On SQLite the transaction is the lock."""
    return list(
        Endpoint.objects.select_for_update(no_key=True).filter(pk=endpoint_id).values_list("pk", flat=True)
    )
