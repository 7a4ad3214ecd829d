"""Picks the few traces that an estimate tries out, so that those with stored replies get their share."""

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from solver.models import Problem, Run, Trace

SAMPLED = 40
_LOOKED_UP = 900
_FEWEST_IN_A_GROUP = 10
_STANDARD_ERRORS = 2


class Group(NamedTuple):
    """Traces that are alike in what is stored for them. `draws` are problems with a repeat."""

    draws: list[tuple[Problem, int]]
    looked_up: int
    size: float

    @property
    def scale(self) -> float:
        return self.size / len(self.draws)


def sample(problem_ids: Sequence[int], repeats: int, earlier: QuerySet[Run]) -> list[Group]:
    """Groups by what the earlier runs did with each problem: nothing, two attempts at most, or more."""
    total = len(problem_ids) * repeats
    # Not the seed of a pilot's sample, whose problems this would then miss.
    picks = random.Random("estimate").sample(range(total), min(total, _LOOKED_UP))
    draws = [(problem_ids[pick // repeats], pick % repeats) for pick in picks]
    repeats_of = dict(earlier.values_list("pk", "repeats"))
    traces = Trace.objects.filter(run__in=repeats_of, problem__in={pk for pk, _ in draws}, repeat=0)
    solved_times: dict[int, int] = defaultdict(int)
    escalated = set()
    for run, problem, tier, attempts in traces.values_list("run", "problem", "tier", "attempt_count"):
        solved_times[problem] = max(solved_times[problem], repeats_of[run] if attempts else 0)
        if tier not in ("", "ES"):
            escalated.add(problem)
    alike = defaultdict(list)
    for problem, repeat in draws:
        seen = repeat < solved_times[problem]
        alike[seen, seen and problem in escalated].append((problem, repeat))
    # What is left to pay varies most among the problems that went on to read cards.
    chosen = {
        kind: found[: SAMPLED if kind[1] else max(_FEWEST_IN_A_GROUP, SAMPLED * len(found) // len(draws))]
        for kind, found in alike.items()
    }
    problems = Problem.objects.only("text", "subject", "answer", "dataset").in_bulk(
        {pk for found in chosen.values() for pk, _ in found}
    )
    return [
        Group(
            [(problems[pk], repeat) for pk, repeat in chosen[kind]],
            len(found),
            len(found) * total / len(draws),
        )
        for kind, found in alike.items()
    ]


def total_and_margin(groups: Sequence[Group], values: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The sum over all traces, from a value for each draw, and how far sampling may have put it off."""
    size, looked_up = sum(group.size for group in groups), sum(group.looked_up for group in groups)
    means = [statistics.fmean(each) for each in values]
    total = sum(group.size * mean for group, mean in zip(groups, means, strict=True))
    variance = 0.0
    for group, each, mean in zip(groups, values, means, strict=True):
        within = sum((value - mean) ** 2 for value in each) / max(len(each) - 1, 1)
        variance += group.size * max(group.scale - 1, 0) * within
        variance += group.size * max(size / looked_up - 1, 0) * (mean - total / size) ** 2
    return total, _STANDARD_ERRORS * math.sqrt(variance)
