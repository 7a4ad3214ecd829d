"""Sums of requests by hour and day, and the figures that charts and tables take from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from cards.models import Label
from kace_web.models import ServedRequest, TrafficSum
from solver.bulk import update_objects
from solver.engine.policy import EXITS
from solver.prepared import prepared

HOUR, DAY = 1, 24
PERIODS = {1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days"}
DEFAULT_DAYS = 7
# Times are counted in steps of a tenth, so a percentile is within 5% of the true one.
_FASTEST, _STEP = 0.001, 1.1
_VERDICTS = {True: "right", False: "wrong"}

Sums = dict[str, float]


class _Place(NamedTuple):
    hours: int
    start: datetime
    tree_id: int
    label: str
    deployment_id: int
    key_id: int


@dataclass
class Figures:
    sums: Counter[str] = field(default_factory=Counter)

    def as_json(self) -> dict[str, Any]:
        sums, exits = self.sums, {tier: self.sums[tier] for tier in EXITS}
        answered, rated = sums["requests"] - sums["failed"], sums["right"] + sums["wrong"]
        times = sorted((int(name[1:]), count) for name, count in sums.items() if name.startswith("~"))
        cost = sums["cost"] if sums["priced"] else None
        return {
            **{name: sums[name] for name in ("requests", "failed", "calls", "tokens", "right", "wrong")},
            "cost": cost,
            "exits": exits,
            "late_share": _share(sum(exits.values()) - exits["ES"], sum(exits.values())),
            "split_share": _share(sums["split"], answered),
            "wrong_share": _share(sums["wrong"], rated),
            "calls_each": _share(sums["calls"], sums["requests"]),
            "cost_each": None if cost is None else _share(cost, sums["requests"]),
            "median_seconds": _percentile(times, 0.5),
            "p95_seconds": _percentile(times, 0.95),
        }


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _percentile(times: list[tuple[int, int]], share: float) -> float | None:
    left = share * sum(count for _, count in times)
    for step, count in times:
        if (left := left - count) <= 0:
            return float(f"{_FASTEST * _STEP**step:.3g}")
    return None


def count(requests: Iterable[ServedRequest]) -> None:
    """Call it in the transaction that stores them."""
    _add((request, _sums_of(request)) for request in requests)


def change_verdict(request: ServedRequest, old: bool | None) -> None:
    changes = ((old, -1), (request.correct, 1))
    _add((request, {_VERDICTS[verdict]: change}) for verdict, change in changes if verdict is not None)


def _sums_of(request: ServedRequest) -> Sums:
    sums: Sums = {
        "requests": 1,
        "calls": request.calls,
        "tokens": request.input_tokens + request.output_tokens,
    }
    if request.cost is not None:
        sums |= {"cost": request.cost, "priced": 1}
    if request.error:
        return sums | {"failed": 1}
    step = round(math.log(max(request.seconds, _FASTEST) / _FASTEST, _STEP))
    sums |= {f"~{step}": 1, "split": int(request.votes < request.attempts)}
    return sums | ({request.tier: 1} if request.tier else {})


def _add(changes: Iterable[tuple[ServedRequest, Sums]]) -> None:
    by_place: dict[_Place, Counter[str]] = defaultdict(Counter)
    for request, sums in changes:
        owner = request.tree_id or 0, request.label, request.deployment_id or 0, request.key_id or 0
        for hours in (HOUR, DAY):
            by_place[_Place(hours, _start(request.created, hours), *owner)].update(sums)
    changed = []
    # In one order, so that two servers cannot deadlock.
    for place, more in sorted(by_place.items()):
        where = place.hours == DAY, *place[1:]
        if not (rows := _locked_sums(*where)):
            TrafficSum.objects.bulk_create([TrafficSum(**place._asdict())], ignore_conflicts=True)
            rows = _locked_sums(*where)
        more.update(rows[0].sums)
        rows[0].sums = more
        changed += rows
    update_objects(changed, ["sums"])


@prepared
def _locked_sums(daily: bool, *rest: Any) -> QuerySet[TrafficSum]:
    place = _Place(DAY if daily else HOUR, *rest)
    return TrafficSum.objects.select_for_update().filter(**place._asdict()).only("sums")


def _start(moment: datetime, hours: int) -> datetime:
    return moment.replace(hour=0 if hours == DAY else moment.hour, minute=0, second=0, microsecond=0)


def over_time(days: int, **owner: Any) -> dict[str, Any]:
    """The last day by hour, or a longer time by day. `owner` may name a `tree_id`, `label` and `key_id`."""
    hours = HOUR if days == 1 else DAY
    last = _start(timezone.now(), hours)
    steps = {last - timedelta(hours=hours * back): Figures() for back in reversed(range(days * DAY // hours))}
    rows = TrafficSum.objects.filter(hours=hours, start__range=(min(steps), last), **owner)
    for start, sums in rows.values_list("start", "sums"):
        steps[start].sums.update(sums)
    total = Figures()
    for step in steps.values():
        total.sums.update(step.sums)
    listed = [{"start": start, **step.as_json()} for start, step in steps.items()]
    return {"total": total.as_json(), "step_hours": hours, "steps": listed}


def side_by_side(label: Label) -> dict[str, Any]:
    """The deployment and any candidate over the same time: since the later of the two was made."""
    sides = {"deployment": label.deployment, "candidate": label.candidate}
    since = _start(max(each.created for each in sides.values() if each), HOUR)
    next_day = _start(since, DAY) + timedelta(days=1)
    spans = Q(hours=HOUR, start__gte=since, start__lt=next_day) | Q(hours=DAY, start__gte=next_day)
    found = {each.pk: Figures() for each in sides.values() if each}
    rows = TrafficSum.objects.filter(spans, deployment_id__in=found)
    for deployment, sums in rows.values_list("deployment_id", "sums"):
        found[deployment].sums.update(sums)
    return {"since": since, **{name: each and found[each.pk].as_json() for name, each in sides.items()}}
