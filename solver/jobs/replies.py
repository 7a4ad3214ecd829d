"""Never pay twice: every reply is stored under a key, and looked up before any call."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from operator import itemgetter
from typing import Any

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from solver.bulk import chunks, insert_rows
from solver.engine.llm.calls import Completion, Request
from solver.engine.text import digest
from solver.jobs import caps
from solver.models import Job, Reply, Run
from solver.prices import Charge
from solver.storage.compression import pack

_FIELDS = tuple(item.name for item in fields(Completion))
_COMPRESSED = ("text", "thinking")
_CHAT_SETTINGS = ("id", "epoch", "temperature", "max_tokens", "reasoning_effort", "extra_body")
_EMBEDDING_SETTINGS = ("id", "epoch", "embedding_model")
# These are facts about a text rather than draws, so all repeats and seeds share them.
_ASKED_ONCE = ("classify", "route", "embed")
_LOOKUP_SIZE = 900


def reply_key(launched: dict[str, Any], request: Request, repeat: int, seed: int) -> str:
    names = _EMBEDDING_SETTINGS if request.purpose == "embed" else _CHAT_SETTINGS
    draw = (0, 0) if request.purpose in _ASKED_ONCE else (repeat, seed)
    settings = [launched[name] for name in names]
    return digest([settings, request.purpose, request.messages, request.attempt, draw])[:32]


def stored(keys: Iterable[str]) -> dict[str, Completion]:
    parts = chunks(list(keys), _LOOKUP_SIZE)
    rows = (row for part in parts for row in Reply.objects.filter(key__in=part).values_list(*_FIELDS))
    return {reply.key: reply for reply in (Completion(*row) for row in rows)}


def look_up(keys: Sequence[str]) -> list[Completion | None]:
    found = stored(keys)
    return [found.get(key) for key in keys]


@dataclass(frozen=True, slots=True)
class PaidCall:
    """A request that may have been billed. One that gave no reply to keep has no completion."""

    completion: Completion | None
    job_id: int
    run_id: int | None
    spent: caps.Amount
    charge: Charge
    reserved: caps.Amount | None
    row: list[Any] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        # Here, and not in `store`, so that compressing never holds the database's lock.
        if self.completion:
            values = ((name, getattr(self.completion, name)) for name in _FIELDS)
            self.row.extend(pack(value) if name in _COMPRESSED else value for name, value in values)


@transaction.atomic
def store(worker: str, calls: Sequence[PaidCall]) -> list[Completion | None]:
    """Stores replies with what they cost. If another worker stored the same key first, returns its reply."""
    stamp = connection.ops.adapt_datetimefield_value(timezone.now())
    # In key order, so that two workers inserting the same keys cannot deadlock.
    kept = sorted(((call.completion.key, call.row) for call in calls if call.completion), key=itemgetter(0))
    rows = [[*row, stamp] for _, row in kept]
    added = insert_rows(Reply, (*_FIELDS, "created"), rows, "ON CONFLICT DO NOTHING")
    earlier = stored(key for key, _ in kept) if added < len(rows) else {}

    for job_id in sorted({call.job_id for call in calls}):
        own = [call for call in calls if call.job_id == job_id]
        spent = caps.total(call.spent for call in own)
        _add(
            Job.objects.filter(pk=job_id),
            calls_paid=spent.calls,
            tokens_paid=spent.tokens,
            cost_paid=spent.cost,
            calls_lost=sum(call.completion is None for call in own),
            saved_by_caching=sum(call.charge.saved_by_caching for call in own),
            saved_by_flex=sum(call.charge.saved_by_flex for call in own),
        )
        caps.release(worker, job_id, caps.total(call.reserved for call in own if call.reserved))
    for run_id in sorted({call.run_id for call in calls if call.run_id}):
        own = [call for call in calls if call.run_id == run_id]
        bought = sum(call.spent.cost for call in own if call.completion)
        _add(Run.objects.filter(pk=run_id), calls_paid=len(own), new_replies_cost=bought)
    return [call.completion and earlier.get(call.completion.key, call.completion) for call in calls]


def _add(rows: QuerySet[Any], **amounts: float) -> None:
    rows.update(**{name: F(name) + amount for name, amount in amounts.items() if amount})
