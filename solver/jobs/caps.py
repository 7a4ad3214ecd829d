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

    def within(self, other: "Caps") -> bool:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(most is None or (own is not None and own <= most) for own, most in pairs)

    def __bool__(self) -> bool:
        return any(cap is not None for cap in astuple(self))


NO_CAPS = Caps()


def caps_of(job: Job) -> Caps:
    return Caps(job.max_calls, job.max_tokens, job.max_cost)


class Amount(NamedTuple):
    calls: int = 0
    tokens: int = 0
    cost: float = 0


class Need(NamedTuple):
    """A call's worst case: its prompt, and the output tokens that it asks room for."""

    prompt: Amount
    token_price: float = 0
    least: int = 0  # with less, it is not worth sending
    wanted: int = 0  # with less, it waits for the calls in flight
    most: int = 0
    sharers: int = 1  # above `wanted`, it leaves room for this many calls

    def writing(self, tokens: int) -> Amount:
        return total([self.prompt, Amount(0, tokens, tokens * self.token_price)])


class Grant(NamedTuple):
    reserved: Amount
    limit: int | None = None  # on the reply's tokens, where a cap depends on them


class Denial(Enum):
    WAIT = auto()  # calls in flight may turn out cheaper than reserved, or fail
    EXHAUSTED = auto()


def total(amounts: Iterable[Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))


@transaction.atomic
def reserve(worker: str, asked: Sequence[tuple[int, Need]]) -> list[Grant | Denial]:
    grants, alive = {}, set(Worker.objects.values_list("pk", flat=True))
    jobs = Job.objects.select_for_update(no_key=True).filter(pk__in={job_id for job_id, _ in asked})
    for job in jobs.order_by("pk"):
        held = list(job.reservations.filter(calls__gt=0))
        in_flight = any(row.worker in alive for row in held)
        paid = Amount(job.calls_paid, job.tokens_paid, job.cost_paid)
        # A dead worker's calls count in full, like any whose connection was lost.
        used = total([paid, *(Amount(row.calls, row.tokens, row.cost) for row in held)])
        granted = []
        for index, (job_id, need) in enumerate(asked):
            if job_id == job.pk:
                grant = grants[index] = decide(caps_of(job), used, need, in_flight)
                if isinstance(grant, Grant):
                    used, in_flight = total([used, grant.reserved]), True
                    granted.append(grant.reserved)
        if granted:
            Reservation.objects.get_or_create(job=job, worker=worker)
            _change(worker, job.pk, total(granted), 1)
    return [grants[index] for index in range(len(asked))]


def abandoned(job: Job) -> Amount:
    """The most that the calls of workers that have stopped may have been billed."""
    held = job.reservations.filter(calls__gt=0).exclude(worker__in=Worker.objects.values("pk"))
    return total(map(Amount._make, held.values_list(*Amount._fields)))


def decide(caps: Caps, used: Amount, need: Need, in_flight: bool) -> Grant | Denial:
    calls, tokens, cost = (
        math.inf if cap is None else cap - spent - more
        for cap, spent, more in zip((caps.calls, caps.tokens, caps.cost), used, need.prompt, strict=True)
    )
    room = min(tokens, cost / need.token_price if need.token_price else math.inf)
    # The last of the room is used by one call at a time, each limited to what is left.
    if calls < 0 or cost < 0 or room < (need.wanted if in_flight else need.least):
        return Denial.WAIT if in_flight else Denial.EXHAUSTED
    if room == math.inf:
        return Grant(need.writing(need.wanted))
    limit = int(min(room, need.most, max(need.wanted, room / need.sharers)))
    return Grant(need.writing(limit), limit or None)


def release(worker: str, job_id: int, amount: Amount) -> None:
    if amount.calls:
        _change(worker, job_id, amount, -1)


def _change(worker: str, job_id: int, amount: Amount, sign: int) -> None:
    changes = {name: F(name) + sign * value for name, value in amount._asdict().items()}
    Reservation.objects.filter(job_id=job_id, worker=worker).update(**changes)
