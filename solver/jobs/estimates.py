"""Estimates what a run would newly pay for, by a dry run of a sample against the stored replies."""

import asyncio
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from django.db.models import F, OuterRef, Subquery

from solver import endpoints
from solver.engine.llm.calls import Completion, Request
from solver.engine.policy import EXITS, Method
from solver.engine.solve import Attempt, Solver
from solver.engine.tree import Tree
from solver.grading.estimates import PROMPT_SIZE, JudgeCalls, voting_reply
from solver.jobs import replies
from solver.jobs.tallies import Sums, Tally
from solver.models import Problem, Run, Trace

SAMPLED = 40
# Output tokens of an attempt on an endpoint with no history: a terse model, and one that thinks at length.
UNKNOWN_REPLY = (300, 16_000)
_RUNS_CONSULTED = 10
_LONG_PROBLEM = 2000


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


@dataclass(frozen=True)
class History:
    """What an endpoint's recent runs on a dataset say about the next. Other datasets say little."""

    launched: dict[str, Any]
    all_runs: Sums
    by_exit: dict[str, Sums]

    @classmethod
    def of(cls, launched: dict[str, Any], dataset: int | None) -> "History":
        same = {f"job__endpoints__solver__{name}": launched[name] for name in ("id", "epoch")}
        # An unfinished run has seen mostly easy problems and short replies.
        runs = Run.objects.filter(**same, solved__gt=0, total=F("solved") + F("failed"))
        # Trials and measurements of effects make many small runs, which would crowd out the rest.
        runs = runs.exclude(options__has_key="blocks")
        if dataset:
            first = Trace.objects.filter(run=OuterRef("pk")).values("problem__dataset")[:1]
            runs = runs.alias(dataset=Subquery(first)).filter(dataset=dataset)
        recent = runs.only("tally", "method").order_by("-pk")[:_RUNS_CONSULTED]
        tallies = [(run.method, Tally.of(run)) for run in recent]
        tiered = [tally.by_tier() for method, tally in tallies if not method.startswith("lean")]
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
        share = (self.tiered.attempt_count / self.tiered.traces - 2) / 8
        margin = 0.08 + 0.8 / math.sqrt(self.tiered.traces)
        return Range(max(share - margin, 0), min(share + margin, 1))

    def of_calls(self, calls: Range, prompt_characters: Range, seen_here: float = 0) -> Estimate:
        """For one call: its prompt's size, and the output tokens of stored attempts at its problem."""
        read = calls.times(prompt_characters.low / 4, prompt_characters.high / 2.5)
        written = calls.times(*self.reply_size(seen_here))
        cost = Range(*(endpoints.cost(self.launched, *pair) for pair in zip(read, written, strict=True)))
        priced = endpoints.is_priced(self.launched)
        return Estimate(
            calls, read.plus(written), cost if priced else None, 0, bool(self.all_runs.attempt_count)
        )


class DryRun:
    """Solves with made-up replies where none is stored. Its runs share calls, as a job's do."""

    def __init__(self, roles: Mapping[str, dict[str, Any]], dataset: int, *, fresh: bool = False) -> None:
        self.history = History.of(roles["solver"], dataset)
        self._roles = roles
        self._seed = -1 if fresh else 0
        self._stored: dict[str, Completion | None] = {}
        self._sizes_seen: list[int] = []
        self._counted: tuple[set[str], set[str]] = (set(), set())
        self._dataset = dataset
        self._judge_calls = JudgeCalls()
        self._solved: list[tuple[Problem, list[Attempt]]] = []

    def estimate(self, tree: Tree, method: Method, problem_ids: Sequence[int], repeats: int = 1) -> Estimate:
        total = len(problem_ids) * repeats
        if not total:
            return Estimate()
        picks = random.Random(0).sample(range(total), min(total, SAMPLED))
        draws = [(problem_ids[pick // repeats], pick % repeats) for pick in picks]
        problems = Problem.objects.only("text", "subject", "answer", "dataset")
        texts = problems.in_bulk([problem for problem, _ in draws])
        sample = [(texts[problem], repeat) for problem, repeat in draws]
        # Which prompts come next depends on the stored replies, so look up until nothing new is found.
        while True:
            worst = asyncio.run(self._asked(tree, method, sample, ""))
            unknown = worst.keys() - self._stored.keys()
            found = replies.stored(unknown)
            self._stored.update({key: found.get(key) for key in unknown})
            if not found:
                break
        seen_here = sum(self._sizes_seen) / (len(self._sizes_seen) or 1)
        solved = self._solved
        best = asyncio.run(self._asked(tree, method, sample, voting_reply(tree.answer_kind)))
        fewest, most = (self._newly_asked(*pair) for pair in zip((best, worst), self._counted, strict=True))
        scale = total / len(sample)
        spare = max(len(most) - len(fewest), 0)
        calls = Range(*(scale * (len(fewest) + share * spare) for share in self.history.escalation()))
        sizes = Range(*(sum(each) / (len(each) or 1) for each in (fewest or most, most)))
        stored = scale * sum(bool(self._stored[key]) for key in worst)
        solving = self.history.of_calls(calls, sizes, seen_here) + Estimate(stored=stored)
        dataset = sample[0][0].dataset_id
        if not (judge := JudgeCalls.judge_of(dataset)):
            return solving
        # Repeats often give the same answer, and at worst each new attempt gives another.
        unjudged, unanswered = (scale * count for count in self._judge_calls.count(judge, solved))
        verdicts = Range((unjudged + unanswered) / repeats, unjudged + calls.high)
        longest = max(len(problem.text) + 2 * len(problem.answer) for problem, _ in sample)
        return solving + _judging(judge, dataset, verdicts, longest)

    def with_judging(self, solving: Estimate) -> Estimate:
        """For attempts that cannot be tried out. Each may give an answer that is new to the judge."""
        if not (judge := JudgeCalls.judge_of(self._dataset)):
            return solving
        return solving + _judging(judge, self._dataset, Range(0, solving.calls.high), _LONG_PROBLEM)

    def _newly_asked(self, asked: dict[str, int], counted: set[str]) -> list[int]:
        new = {key: size for key, size in asked.items() if not self._stored.get(key) and key not in counted}
        counted.update(new)
        return list(new.values())

    async def _asked(
        self, tree: Tree, method: Method, sample: list[tuple[Problem, int]], made_up: str
    ) -> dict[str, int]:
        """The size of each prompt, by key, if every missing attempt were `made_up`."""
        asked, solver, self._sizes_seen = {}, Solver(tree, method), []
        self._solved = []
        others = {
            "classify": tree.domains[0],
            "route": " ".join(str(c.number) for c in tree.cards[:5]),
            "embed": "[1]",
        }
        for problem, repeat in sample:

            async def ask(request: Request, repeat: int = repeat) -> Completion:
                key = replies.reply_key(
                    self._roles.get(request.role, self._roles["solver"]), request, repeat, self._seed
                )
                asked[key] = request.size
                stored = None if request.purpose == "embed" else self._stored.get(key)
                return stored or Completion(others.get(request.purpose, made_up))

            attempts = (await solver.solve(problem.text, ask, subject=problem.subject)).attempts
            self._solved.append((problem, attempts))
            sizes = [attempt.reply.output_size for attempt in attempts if attempt.reply.key]
            self._sizes_seen += sizes if len(sizes) < len(attempts) else []
        return asked


def _judging(judge: dict[str, Any], dataset: int, calls: Range, longest_problem: int) -> Estimate:
    sizes = Range(PROMPT_SIZE, PROMPT_SIZE + longest_problem)
    return replace(History.of(judge, dataset).of_calls(calls, sizes), from_history=True)
