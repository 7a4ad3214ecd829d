"""Reserves against a job's caps before each call, so that calls in flight cannot carry it past them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from enum import Enum, auto
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from solver.errors import InvalidInput
from solver.models import Job, Reservation, Worker

NOTICE = "The cap was reached, and everything so far is kept. Raise the cap to go on."
MAX_CAP = 10**15


@dataclass(frozen=True)
class Caps:
    """Limits on what a job newly pays for. Stored replies are free, and do not count."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None

    def __post_init__(self) -> None:
        for cap in astuple(self):
            if cap is not None and not (0 <= cap <= MAX_CAP and math.isfinite(cap)):
                raise InvalidInput(f"A cap must be a number from 0 to {MAX_CAP:,}, or be left out.")

    def over(self, earlier: "Caps") -> "Caps":
        """Raising one cap must not lift the others."""
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return Caps(*(old if new is None else new for new, old in pairs))

    def __bool__(self) -> bool:
        return any(cap is not None for cap in astuple(self))


NO_CAPS = Caps()


def caps_of(job: Job) -> Caps:
    return Caps(job.max_calls, job.max_tokens, job.max_cost)


class Amount(NamedTuple):
    calls: int = 0
    tokens: int = 0
    cost: float = 0


class Grant(Enum):
    GRANTED = auto()
    WAIT = auto()  # calls in flight may turn out cheaper than reserved, or fail
    EXHAUSTED = auto()


def total(amounts: Iterable[Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))


@transaction.atomic
def reserve(worker: str, asked: Sequence[tuple[int, Amount]]) -> list[Grant]:
    grants, alive = {}, set(Worker.objects.values_list("pk", flat=True))
    jobs = Job.objects.select_for_update(no_key=True).filter(pk__in={job_id for job_id, _ in asked})
    for job in jobs.order_by("pk"):
        held = list(job.reservations.filter(calls__gt=0))
        in_flight = any(row.worker in alive for row in held)
        paid = Amount(job.calls_paid, job.tokens_paid, job.cost_paid)
        used = total([paid, *(_reserved(row, paid, row.worker in alive) for row in held)])
        granted = []
        for index, (job_id, amount) in enumerate(asked):
            if job_id == job.pk:
                grants[index] = _decide(job, used, amount, in_flight)
                if grants[index] is Grant.GRANTED:
                    used, in_flight = total([used, amount]), True
                    granted.append(amount)
        if granted:
            Reservation.objects.get_or_create(job=job, worker=worker)
            _change(worker, job.pk, total(granted), 1)
    return [grants[index] for index in range(len(asked))]


def _reserved(row: Reservation, paid: Amount, alive: bool) -> Amount:
    """A dead worker's calls may have been billed, but hardly at the worst case that was reserved."""
    if alive:
        return Amount(row.calls, row.tokens, row.cost)
    share = row.calls / (paid.calls or 1)
    return Amount(row.calls, round(paid.tokens * share), paid.cost * share)


def _decide(job: Job, used: Amount, amount: Amount, in_flight: bool) -> Grant:
    caps = (job.max_calls, job.max_tokens, job.max_cost)
    limits = [
        (cap, spent, more) for cap, spent, more in zip(caps, used, amount, strict=True) if cap is not None
    ]
    if all(spent + more <= cap for cap, spent, more in limits):
        return Grant.GRANTED
    if in_flight:
        return Grant.WAIT
    # A reply's size is only a guess, so the last of the room is used one call at a time.
    return Grant.GRANTED if all(spent < cap for cap, spent, _ in limits) else Grant.EXHAUSTED


def release(worker: str, job_id: int, amount: Amount) -> None:
    if amount.calls:
        _change(worker, job_id, amount, -1)


def _change(worker: str, job_id: int, amount: Amount, sign: int) -> None:
    changes = {name: F(name) + sign * value for name, value in amount._asdict().items()}
    Reservation.objects.filter(job_id=job_id, worker=worker).update(**changes)
