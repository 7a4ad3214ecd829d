"""Estimates what a run would newly pay for, by solving a sample of it against the stored replies."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from solver.engine.llm.calls import Completion, Request
from solver.engine.policy import Method
from solver.engine.solve import Attempt, Solver
from solver.engine.tree import Tree
from solver.grading.estimates import PROMPT_SIZE, JudgeCalls, voting_reply
from solver.jobs import replies, sampling
from solver.jobs.estimates import Estimate, History, Range, recent_runs
from solver.models import Problem

_LONG_PROBLEM = 2000


@dataclass
class _Tried:
    """One trace, solved with made-up replies where none is stored."""

    problem: Problem
    repeat: int
    requests: dict[str, Request] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    domain_made_up: bool = False


class DryRun:
    """Its runs share calls, as a job's do."""

    def __init__(self, roles: Mapping[str, dict[str, Any]], dataset: int, *, fresh: bool = False) -> None:
        self.history = History.of(roles["solver"], dataset)
        self._roles = roles
        self._seed = -1 if fresh else 0
        self._stored: dict[str, Completion | None] = {}
        self._counted: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._samples: dict[tuple[tuple[int, ...], int], list[sampling.Group]] = {}
        self._dataset = dataset
        self._judge_calls = JudgeCalls()

    def estimate(self, tree: Tree, method: Method, problem_ids: Sequence[int], repeats: int = 1) -> Estimate:
        if not problem_ids or not repeats:
            return Estimate()
        groups, solver = self._sample(problem_ids, repeats), Solver(tree, method)
        # A problem that was never classified may be of the domain with the most cards, or the fewest.
        cheapest, *_, dearest = sorted(tree.domains * 2, key=lambda domain: _cards_of(tree, method, domain))
        dear = cheap = self._try(solver, groups, dearest)
        shares_calls = any(self._stored.values()) or self._counted
        if shares_calls and any(worst.domain_made_up for group in dear for _, worst in group):
            cheap = self._try(solver, groups, cheapest)
        low, high = self._calls(groups, cheap, method, "low"), self._calls(groups, dear, method, "high")
        calls = Range(min(low, high), high)

        worst_cases = [[worst for _, worst in group] for group in dear]
        stored = sum(
            group.scale * sum(bool(self._stored[key]) for tried in each for key in tried.requests)
            for group, each in zip(groups, worst_cases, strict=True)
        )
        solving = self.history.of_calls(calls, self._prompt_sizes(cheap, dear), _size_seen(worst_cases))
        solving += Estimate(stored=stored)
        dataset = groups[0].draws[0][0].dataset_id
        if not (judge := JudgeCalls.judge_of(dataset)):
            return solving
        unjudged = unanswered = 0.0
        for group, each in zip(groups, worst_cases, strict=True):
            counts = self._judge_calls.count(judge, [(tried.problem, tried.attempts) for tried in each])
            unjudged, unanswered = unjudged + group.scale * counts[0], unanswered + group.scale * counts[1]
        # Repeats often give the same answer, and at worst each new attempt gives another.
        verdicts = Range((unjudged + unanswered) / repeats, unjudged + calls.high)
        longest = max(len(one.text) + 2 * len(one.answer) for group in groups for one, _ in group.draws)
        return solving + _judging(judge, dataset, verdicts, longest)

    def with_judging(self, solving: Estimate) -> Estimate:
        """For attempts that cannot be tried out. Each may give an answer that is new to the judge."""
        if not (judge := JudgeCalls.judge_of(self._dataset)):
            return solving
        return solving + _judging(judge, self._dataset, Range(0, solving.calls.high), _LONG_PROBLEM)

    def _sample(self, problem_ids: Sequence[int], repeats: int) -> list[sampling.Group]:
        if (key := (tuple(problem_ids), repeats)) not in self._samples:
            earlier = recent_runs(self._roles["solver"], self._dataset, seed=self._seed)
            self._samples[key] = sampling.sample(problem_ids, repeats, earlier)
        return self._samples[key]

    def _try(
        self, solver: Solver, groups: list[sampling.Group], domain: str
    ) -> list[list[tuple[_Tried, _Tried]]]:
        """Each trace at best, where new attempts agree, and at worst, where they give no answer."""

        async def at_worst() -> list[list[_Tried]]:
            return [
                [await self._solve(solver, *draw, domain, "") for draw in group.draws] for group in groups
            ]

        async def at_best(worst: _Tried) -> _Tried:
            voted = [attempt.reply.text for attempt in worst.attempts if attempt.answer is not None]
            agreeing = voted[-1] if voted else voting_reply(solver.tree.answer_kind)
            return await self._solve(solver, worst.problem, worst.repeat, domain, agreeing)

        async def paired() -> list[list[tuple[_Tried, _Tried]]]:
            return [[(await at_best(worst), worst) for worst in group] for group in worst_cases]

        # Which prompts come next depends on the stored replies, so look up until nothing new is found.
        while True:
            worst_cases = asyncio.run(at_worst())
            unknown = {key for group in worst_cases for tried in group for key in tried.requests}
            found = replies.stored(unknown := unknown - self._stored.keys())
            self._stored.update({key: found.get(key) for key in unknown})
            if not found:
                return asyncio.run(paired())

    async def _solve(
        self, solver: Solver, problem: Problem, repeat: int, domain: str, made_up: str
    ) -> _Tried:
        tried = _Tried(problem, repeat)
        route = " ".join(str(card.number) for card in solver.tree.cards[:5])
        others = {"classify": domain, "route": route, "embed": "[1]"}

        async def ask(request: Request) -> Completion:
            launched = self._roles.get(request.role, self._roles["solver"])
            tried.requests[key := replies.reply_key(launched, request, repeat, self._seed)] = request
            stored = None if request.purpose == "embed" else self._stored.get(key)
            tried.domain_made_up |= request.purpose == "classify" and not stored
            return stored or Completion(others.get(request.purpose, made_up))

        tried.attempts = (await solver.solve(problem.text, ask, subject=problem.subject)).attempts
        return tried

    def _calls(
        self, groups: list[sampling.Group], tried: list[list[tuple[_Tried, _Tried]]], method: Method, end: str
    ) -> float:
        """One end of the range. A call that only the worst case makes counts by the chance of its tier."""
        undecided = sum(
            group.scale * sum(len(worst.requests) > len(best.requests) for best, worst in each)
            for group, each in zip(groups, tried, strict=True)
        )
        luck = 0.6 / math.sqrt(undecided or 1)

        def calls_of(best: _Tried, worst: _Tried) -> float:
            certain = self._newly_asked(best, self._counted[end, "best"])
            calls = float(len(certain))
            for key, request in self._newly_asked(worst, self._counted[end, "worst"]).items():
                if key not in best.requests:
                    tier = worst.attempts[request.attempt].tier if request.purpose == "attempt" else "MS"
                    chance = self.history.reaching(tier, best.attempts[-1].tier)
                    if end == "high":
                        calls += min(chance.high + luck, 1)
                    # Pooled votes may end a tier after any of its attempts.
                    elif not method.pools_votes or request.attempt <= 2:
                        calls += max(chance.low - luck, 0)
            return calls

        total, margin = sampling.total_and_margin(
            groups, [[calls_of(*pair) for pair in each] for each in tried]
        )
        return total + margin if end == "high" else max(total - margin, 0)

    def _newly_asked(self, tried: _Tried, counted: set[str]) -> dict[str, Request]:
        new = {
            key: asked
            for key, asked in tried.requests.items()
            if not (self._stored.get(key) or key in counted)
        }
        counted.update(new)
        return new

    def _prompt_sizes(self, *cases: list[list[tuple[_Tried, _Tried]]]) -> Range:
        """The least and the greatest mean size of the new prompts."""
        means = []
        for case in cases:
            for traces in zip(*(pair for group in case for pair in group), strict=True):
                asked = (item for tried in traces for item in tried.requests.items())
                if sizes := [request.size for key, request in asked if not self._stored.get(key)]:
                    means.append(sum(sizes) / len(sizes))
        return Range(min(means, default=0), max(means, default=0))


def _cards_of(tree: Tree, method: Method, domain: str) -> tuple[int, ...]:
    return (
        tuple(len(method.reading.cards(tree, tier, domain)) for tier in ("MS", "HS"))
        if method.reading
        else ()
    )


def _size_seen(groups: list[list[_Tried]]) -> float:
    """The mean output tokens of the stored attempts at problems that need more."""
    unfinished = (
        one for group in groups for one in group if not all(each.reply.key for each in one.attempts)
    )
    sizes = [
        attempt.reply.output_size for tried in unfinished for attempt in tried.attempts if attempt.reply.key
    ]
    return sum(sizes) / (len(sizes) or 1)


def _judging(judge: dict[str, Any], dataset: int, calls: Range, longest_problem: int) -> Estimate:
    sizes = Range(PROMPT_SIZE, PROMPT_SIZE + longest_problem)
    return replace(History.of(judge, dataset).of_calls(calls, sizes), from_history=True)
