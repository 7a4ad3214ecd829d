"""Ranges of calls, tokens and cost, and what an endpoint's earlier runs say about them."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import F, OuterRef, QuerySet, Subquery

from solver import endpoints, prices
from solver.engine.policy import EXITS
from solver.jobs.tallies import Sums, Tally
from solver.models import Run, Trace

# Output tokens of an attempt on an endpoint with no history: a terse model, and one that thinks at length.
UNKNOWN_REPLY = (300, 16_000)
_RUNS_CONSULTED = 10


class Range(NamedTuple):
    low: float = 0
    high: float = 0

    def plus(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.high + other.high)

    def times(self, low: float, high: float | None = None) -> "Range":
        return Range(self.low * low, self.high * (low if high is None else high))


@dataclass(frozen=True)
class Estimate:
    calls: Range = field(default_factory=Range)
    tokens: Range = field(default_factory=Range)
    cost: Range | None = field(default_factory=Range)  # None where an endpoint has no prices
    stored: float = 0  # calls that are stored already, and left out of the rest
    from_history: bool = True

    def __add__(self, other: "Estimate") -> "Estimate":
        cost = self.cost.plus(other.cost) if self.cost and other.cost else None
        sums = self.calls.plus(other.calls), self.tokens.plus(other.tokens)
        return Estimate(*sums, cost, self.stored + other.stored, self.from_history and other.from_history)

    def times(self, low: float, high: float | None = None) -> "Estimate":
        cost = self.cost and self.cost.times(low, high)
        return Estimate(
            self.calls.times(low, high), self.tokens.times(low, high), cost, self.stored, self.from_history
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "calls": [math.floor(self.calls.low + 1e-6), math.ceil(self.calls.high - 1e-6)],
            "tokens": [round(amount) for amount in self.tokens],
            "cost": self.cost and list(self.cost),
            "calls_stored": round(self.stored),
            "from_history": self.from_history,
        }


def recent_runs(launched: dict[str, Any], dataset: int | None, **conditions: Any) -> QuerySet[Run]:
    same = {f"job__endpoints__solver__{name}": launched[name] for name in ("id", "epoch")}
    runs = Run.objects.filter(**same, **conditions, solved__gt=0).exclude(options__has_key="roles")
    if dataset:
        first = Trace.objects.filter(run=OuterRef("pk")).values("problem__dataset")[:1]
        runs = runs.alias(dataset=Subquery(first)).filter(dataset=dataset)
    return runs.only("tally", "method").order_by("-pk")[:_RUNS_CONSULTED]


@dataclass(frozen=True)
class History:
    """What an endpoint's recent runs on a dataset say about the next. Other datasets say little."""

    launched: dict[str, Any]
    all_runs: Sums
    by_exit: dict[str, Sums]

    @classmethod
    def of(cls, launched: dict[str, Any], dataset: int | None) -> "History":
        # An unfinished run has seen mostly easy problems and short replies.
        recent = recent_runs(launched, dataset, total=F("solved") + F("failed"))
        tallies = [(run.method, Tally.of(run)) for run in recent]
        tiered = [tally.by_tier() for method, tally in tallies if "lean" not in method]
        by_exit = {tier: sum((each[tier] for each in tiered), Sums()) for tier in EXITS}
        return cls(launched, sum((tally.total for _, tally in tallies), Sums()), by_exit)

    @property
    def tiered(self) -> Sums:
        return sum(self.by_exit.values(), Sums())

    def reply_size(self, seen_here: float = 0) -> Range:
        """The high end follows hard problems: their replies are longest, and the last to be stored."""
        seen, cap = self.all_runs, self.launched["max_tokens"] or math.inf
        low, high = UNKNOWN_REPLY
        if seen.attempt_count:
            hard = self.by_exit["HS"] + self.by_exit["fallback"]
            means = [sums.output_tokens / (sums.attempt_count or 1) for sums in (seen, hard)]
            spread = 1.2 + 2 / math.sqrt(seen.traces)
            low, high = round(means[0] / spread), round(max(means) * spread)
        return Range(min(low, cap), min(max(high, 1.5 * seen_here), cap))

    def escalation(self) -> Range:
        """How far a problem goes from its fewest calls (0) to its most (1)."""
        if not self.tiered.traces:
            return Range(0, 1)
        return _around((self.tiered.attempt_count / self.tiered.traces - 2) / 8, self.tiered.traces)

    def reaching(self, tier: str, given: str) -> Range:
        """The chance that a problem goes on to a tier, given one that it reaches."""
        reached, known = (
            sum(self.by_exit[later].traces for later in EXITS[EXITS.index(each or "ES") :])
            for each in (tier, given)
        )
        return _around(reached / known, known) if known and tier != given else Range(0, 1)

    def of_calls(self, calls: Range, prompt_characters: Range, seen_here: float = 0) -> Estimate:
        """For one call: its prompt's size, and the output tokens of stored attempts at its problem."""
        read = calls.times(prompt_characters.low / 4, prompt_characters.high / 2.5)
        written = calls.times(*self.reply_size(seen_here))
        cost = Range(
            prices.lowest(self.launched, read.low, written.low),
            endpoints.cost(self.launched, read.high, written.high),
        )
        priced = endpoints.is_priced(self.launched)
        return Estimate(
            calls, read.plus(written), cost if priced else None, 0, bool(self.all_runs.attempt_count)
        )


def _around(share: float, traces: int) -> Range:
    """Cards and other problems shift a share, however many traces it was measured on."""
    margin = 0.08 + 0.8 / math.sqrt(traces)
    return Range(max(share - margin, 0), min(share + margin, 1))
