"""Filters a run's traces, and streams them as JSON Lines or CSV."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet

from solver.engine.policy import EXITS
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.models import Attempt, Run, Trace
from solver.models.endpoints import PRUNED
from solver.spreadsheets import csv_lines

OUTCOMES = {
    "right": Q(correct=True),
    "wrong": Q(correct=False),
    "undecided": Q(undecided=True),
    "cut-off": Q(cut_off__gt=0),
    "failed": Q(state=Trace.State.FAILED),
    "pending": Q(state=Trace.State.PENDING),
}
MAX_SEARCH = 200

_COLUMNS = {
    "trace": "pk",
    "problem_id": "problem_id",
    "source_id": "problem__source_id",
    "repeat": "repeat",
    "problem": "problem__text",
    "gold": "problem__answer",
    "excluded": "problem__excluded",
    **{name: name for name in ("state", "answer", "correct", "undecided", "tier", "domain", "votes")},
    **{name: name for name in ("attempt_count", "cut_off", "calls", "input_tokens", "output_tokens")},
    **{name: name for name in ("cost", "cards", "error")},
}
_ATTEMPT_COLUMNS = {
    **{name: name for name in ("number", "tier", "answer", "guessed")},
    **{name: f"reply__{name}" for name in ("finish", "output_tokens", "text", "thinking")},
}
# One trace can hold megabytes of replies.
_TRACES_AT_ONCE = 50


def filtered(
    run: Run,
    *,
    outcome: str = "",
    tier: str = "",
    domain: str = "",
    problem: int | None = None,
    search: str = "",
) -> QuerySet[Trace]:
    """`tier` is the exit, and `search` is looked for in the problem's text."""
    for name, value, known in (("outcome", outcome, OUTCOMES), ("exit", tier, EXITS)):
        if value and value not in known:
            raise InvalidInput(f"There is no such {name}. Choose from {', '.join(known)}.")
    if len(search) > MAX_SEARCH:
        raise InvalidInput(f"A search may have at most {MAX_SEARCH} characters.")
    asked = {
        "tier": tier,
        "domain": clean(domain),
        "problem": problem,
        "problem__search_text__contains": clean(search).strip().casefold(),
    }
    conditions = {name: value for name, value in asked.items() if value}
    return run.traces.filter(OUTCOMES.get(outcome, Q()), **conditions).order_by("pk")


def jsonl(traces: QuerySet[Trace]) -> Iterator[str]:
    """A line for each trace, with the whole text of its attempts."""
    for rows in _batches(traces):
        attempts = defaultdict(list)
        found = Attempt.objects.filter(trace__in=[row["trace"] for row in rows]).order_by("trace", "number")
        for trace, key, *values in found.values_list("trace", "reply", *_ATTEMPT_COLUMNS.values()):
            attempt = dict(zip(_ATTEMPT_COLUMNS, values, strict=True))
            attempts[trace].append(attempt | {"pruned": key.startswith(PRUNED)})
        for row in rows:
            yield json.dumps({**row, "attempts": attempts[row["trace"]]}) + "\n"


def csv(traces: QuerySet[Trace]) -> Iterator[str]:
    """A row for each trace. Replies are left out, as they would not fit a spreadsheet's cell."""
    rows = ({**row, "cards": json.dumps(row["cards"])} for batch in _batches(traces) for row in batch)
    return csv_lines(list(_COLUMNS), (list(row.values()) for row in rows))


def _batches(traces: QuerySet[Trace]) -> Iterator[list[dict[str, Any]]]:
    """Short queries, so that a slow download keeps no cursor open."""
    keys = iter(traces.order_by("pk").values_list("pk", flat=True))
    while batch := list(islice(keys, _TRACES_AT_ONCE)):
        rows = Trace.objects.filter(pk__in=batch).order_by("pk").values_list(*_COLUMNS.values())
        yield [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
