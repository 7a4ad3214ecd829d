"""Running sums over a run's traces, so that no page has to count them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from django.db.models import Count, Q, Sum

from solver.engine.policy import EXITS
from solver.models import Run, Trace

_FLAGS = ("correct", "undecided", "identical", "truncated", "domain_unread")
_AMOUNTS = ("attempt_count", "cut_off", "calls", "input_tokens", "output_tokens", "cost")


@dataclass
class Sums:
    traces: int = 0
    correct: int = 0
    undecided: int = 0
    identical: int = 0
    truncated: int = 0
    domain_unread: int = 0
    unanswered: int = 0
    attempt_count: int = 0
    cut_off: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(getattr(self, item.name) + getattr(other, item.name) for item in fields(self)))

    @property
    def wrong(self) -> int:
        return self.traces - self.correct

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.traces if self.traces else None

    def accuracy_range(self, failed: int) -> list[float] | None:
        """If traces have failed: the accuracy if all of them were wrong, and if all were right."""
        return [(self.correct + right) / (self.traces + failed) for right in (0, failed)] if failed else None

    def score(self, failed: int) -> dict[str, Any]:
        """The accuracy, or only its range if `failed` traces may belong here: hard problems fail most."""
        return {"accuracy": None if failed else self.accuracy, "accuracy_range": self.accuracy_range(failed)}


@dataclass
class Tally:
    """Sums for each exit tier and domain. The domain is empty where none was needed."""

    cells: dict[tuple[str, str], Sums] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> "Tally":
        places = ((place.partition("|"), sums) for place, sums in run.tally.items())
        return cls({(tier, domain): Sums(**sums) for (tier, _, domain), sums in places})

    @classmethod
    def counted(cls, run: Run) -> "Tally":
        """Counted afresh from the traces, leaving out excluded problems."""
        sums = {
            "traces": Count("pk"),
            "unanswered": Count("pk", filter=Q(answer="")),
            **{name: Count("pk", filter=Q(**{name: True})) for name in _FLAGS},
            **{name: Sum(name) for name in _AMOUNTS},
        }
        traces = run.traces.filter(state=Trace.State.SOLVED, problem__excluded=False)
        rows = traces.values_list("tier", "domain").annotate(**{f"sum_{name}": sums[name] for name in sums})
        return cls({row[:2]: Sums(**dict(zip(sums, row[2:], strict=True))) for row in rows})

    def add(self, traces: Iterable[Trace]) -> None:
        for trace in traces:
            sums = vars(self.cells.setdefault((trace.tier, trace.domain), Sums()))
            sums["traces"] += 1
            sums["unanswered"] += not trace.answer
            for name in (*_FLAGS, *_AMOUNTS):
                sums[name] += getattr(trace, name)

    def as_json(self) -> dict[str, dict[str, float]]:
        return {"|".join(place): vars(sums) for place, sums in self.cells.items()}

    @property
    def total(self) -> Sums:
        return sum(self.cells.values(), Sums())

    def by_tier(self) -> dict[str, Sums]:
        found = self._by(lambda place: place[0])
        return {tier: found.get(tier, Sums()) for tier in EXITS}

    def without_tier(self) -> Sums:
        """The traces of a method that has no tiers."""
        return self._by(lambda place: place[0]).get("", Sums())

    def by_domain(self) -> dict[str, Sums]:
        return dict(sorted(self._by(lambda place: place[1]).items()))

    def _by(self, key: Callable[[tuple[str, str]], str]) -> dict[str, Sums]:
        grouped: dict[str, Sums] = defaultdict(Sums)
        for place, sums in self.cells.items():
            grouped[key(place)] += sums
        return grouped

    def warnings(self) -> list[str]:
        """What makes the run's figures mean less than they seem to."""
        total, found = self.total, []
        if total.cut_off > 0.1 * total.attempt_count:
            found.append(
                f"{total.cut_off:,} of {total.attempt_count:,} replies were cut off and cast no vote. "
                "Raise the endpoint's token cap, or the server's context length."
            )
        elif total.unanswered > 0.1 * total.traces:
            found.append(
                f"On {total.unanswered:,} of {total.traces:,} problems no reply gave an answer. Open a trace "
                "to see what the model says instead."
            )
        if total.identical >= 3 and total.identical > 0.5 * total.traces:
            found.append(
                f"Attempts came back word for word the same on {total.identical:,} of {total.traces:,} "
                "problems, so their agreement means nothing. Raise the temperature, and turn off any seed "
                "or cache on the server."
            )
        if total.truncated:
            found.append(
                f"The server seems to have truncated the prompts of {total.truncated:,} traces: it "
                "counted far fewer tokens than were sent. Raise its context length (OLLAMA_CONTEXT_LENGTH)."
            )
        if total.domain_unread > 0.1 * total.traces:
            found.append(
                f"The classifier named no known domain for {total.domain_unread:,} traces, which were filed "
                "under the last one. Choose another classifier model."
            )
        if total.undecided:
            found.append(
                f"Answers that could not be compared, and count as not correct: {total.undecided:,}."
            )
        return found
