"""Intervals and tests that hold on a few dozen problems. Repeats of one problem count as one cluster."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Literal

import mpmath
import numpy as np
from numpy.typing import NDArray

LEVEL = 0.05
POWER = 0.8
TIE_RULE = "Pairs that tie in exit tier or in solve rate are left out."

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - LEVEL / 2)
# With more problems that differ than this, the normal curve is as good as counting.
_COUNTED_PROBLEMS = 500
_COUNTED_SUMS = 2**15
# Divisible by every usual number of repeats, so that means over repeats become whole numbers.
_COMMON_DENOMINATOR = math.lcm(*range(1, 21), 25, 64)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float
    p_value: float
    verdict: Literal["better", "worse", "cannot tell"]
    # How many problems would show a difference of this size. None if it shows already, or is nil.
    problems_needed: int | None


def accuracy(scores: Sequence[float]) -> Accuracy:
    """`scores` holds each problem's mean over its repeats."""
    values = np.asarray(scores, dtype=float)
    if not values.size:
        raise ValueError("An accuracy needs at least one problem.")
    value = float(values.mean())
    # Two pseudo-problems keep the interval open when nearly every problem scores the same.
    low, high = _t_interval(np.append(values, (0, 1)))
    return Accuracy(value, max(min(low, value), 0.0), min(max(high, value), 1.0))


def compare(base: Sequence[float], other: Sequence[float]) -> Difference:
    """`other` less `base`, from each problem's mean in both. The test flips the sign of each difference."""
    if len(base) != len(other):
        raise ValueError("Both arms need a score for every problem.")
    differences = np.asarray(other, dtype=float) - np.asarray(base, dtype=float)
    if not differences.size:
        return _NOTHING_KNOWN
    differing = differences[np.abs(differences) > 1e-9]
    # Flipping a sign is permuting one success between two arms of one draw each.
    ones = np.ones(differing.size, dtype=np.int64)
    p_value = _permutation_test(np.abs(differing), ones, ones, (differing > 0).astype(np.int64))
    interval = _t_interval(np.append(differences, (-1, 1)))
    return _conclude(differences, interval, p_value, variance=float(np.mean(differences**2)))


def trial(without: Sequence[Sequence[bool]], with_change: Sequence[Sequence[bool]]) -> Difference:
    """The effect on these very problems. The test permutes the arms within each, so repeats add power."""
    repeats, others = (np.fromiter(map(len, arm), np.int64) for arm in (without, with_change))
    if not np.array_equal(repeats, others):
        raise ValueError("Both arms need the same number of repeats of every problem.")
    before, after = (np.fromiter(map(sum, arm), np.int64)[repeats > 0] for arm in (without, with_change))
    repeats = repeats[repeats > 0]
    if not repeats.size:
        return _NOTHING_KNOWN
    differences = (after - before) / repeats
    variances = (2 / repeats) ** 2 * _variances(repeats, before + after)
    # Two pseudo-draws, one fixed and one broken, do for a trial what pseudo-problems do for an accuracy.
    margin = _Z * math.sqrt(variances.sum() + 2 / repeats.mean() ** 2) / repeats.size
    value = float(differences.mean())
    p_value = _permutation_test(1 / repeats, repeats, before + after, after)
    return _conclude(differences, (value - margin, value + margin), p_value, float(variances.mean()))


def one_of_many(fixed: int, broken: int, pairs: int, tested: int) -> Difference:
    """From pairs of attempts with and without a change. All `tested` intervals hold together."""
    if not pairs:
        return _NOTHING_KNOWN
    differing, steps = fixed + broken, np.arange(min(fixed, broken))
    # The sign test, by logarithms of the binomial coefficients, which are too large for floats.
    ways = np.append(0, np.cumsum(np.log((differing - steps) / (steps + 1))))
    p_value = min(2 * tested * float(np.exp(ways - differing * math.log(2)).sum()), 1.0)
    # As in a trial, one fixed and one broken pseudo-pair keep the interval open.
    spread = math.sqrt(differing + 2 - (fixed - broken) ** 2 / (pairs + 2)) / pairs
    value, margin = (fixed - broken) / pairs, _NORMAL.inv_cdf(1 - LEVEL / 2 / tested) * spread
    differences = np.repeat([1.0, -1.0, 0.0], [fixed, broken, pairs - differing])
    return _conclude(differences, (value - margin, value + margin), p_value, differing / pairs)


def concordance(traces: Iterable[tuple[Hashable, int, bool]]) -> float | None:
    """How often, of two traces of different problems, the earlier exit has the higher solve rate.

    A trace is (problem, exit rank, correct). Its rate comes from the problem's other repeats:
    its own outcome follows from its exit, and would flatter the result.
    """
    outcomes: defaultdict[Hashable, list[tuple[int, bool]]] = defaultdict(list)
    for problem, rank, correct in traces:
        outcomes[problem].append((rank, correct))
    everywhere: Counter[tuple[int, float]] = Counter()
    within_problems = np.zeros(2)
    for pattern, problems in Counter(tuple(sorted(found)) for found in outcomes.values()).items():
        if len(pattern) > 1:
            solved = sum(correct for _, correct in pattern)
            cells = Counter((rank, (solved - correct) / (len(pattern) - 1)) for rank, correct in pattern)
            within_problems += np.multiply(problems, _ordered_pairs(cells))
            for cell, count in cells.items():
                everywhere[cell] += count * problems
    agreeing, opposed = _ordered_pairs(everywhere) - within_problems
    return float(agreeing / (agreeing + opposed)) if agreeing + opposed else None


def _ordered_pairs(cells: Counter[tuple[int, float]]) -> tuple[int, int]:
    """Pairs in which the earlier exit has the higher rate, and pairs in which it has the lower."""
    agreeing = opposed = 0
    lower_rates: Counter[int] = Counter()
    by_rate: defaultdict[float, dict[int, int]] = defaultdict(dict)
    for (rank, rate), count in cells.items():
        by_rate[rate][rank] = count
    for rate in sorted(by_rate):
        for rank, count in by_rate[rate].items():
            agreeing += count * sum(seen for other, seen in lower_rates.items() if other > rank)
            opposed += count * sum(seen for other, seen in lower_rates.items() if other < rank)
        lower_rates.update(by_rate[rate])
    return agreeing, opposed


_NOTHING_KNOWN = Difference(0.0, -1.0, 1.0, 1.0, "cannot tell", None)


@cache
def t_quantile(degrees: int) -> float:
    """The value that Student's t exceeds, in either direction, with probability LEVEL."""
    # A context of its own, since mpmath changes the shared one's precision as it works.
    context = mpmath.mp.clone()

    def excess(t: float) -> float:
        return context.betainc(0.5, degrees / 2, 0, t * t / (degrees + t * t), regularized=True) - (1 - LEVEL)

    return float(context.findroot(excess, (_Z, _Z + 11 / degrees), solver="anderson"))


def _t_interval(values: Floats) -> tuple[float, float]:
    margin = t_quantile(values.size - 1) * values.std(ddof=1) / math.sqrt(values.size)
    return float(values.mean() - margin), float(values.mean() + margin)


def _conclude(
    differences: Floats, interval: tuple[float, float], p_value: float, variance: float
) -> Difference:
    """The test gives the verdict. If the interval disagrees, its end nearest zero is moved to agree."""
    value = round(float(differences.mean()), 12) + 0.0
    low, high = max(min(interval[0], value), -1.0), min(max(interval[1], value), 1.0)
    if p_value >= LEVEL or not value:
        needed = math.ceil((_Z + _NORMAL.inv_cdf(POWER)) ** 2 * variance / value**2) if value else None
        needed = needed and max(needed, differences.size + 1)
        return Difference(value, min(low, 0.0), max(high, 0.0), p_value, "cannot tell", needed)
    # The bound that the p-value itself implies.
    bound = value * (1 + _Z / _NORMAL.inv_cdf(p_value / 2)) if p_value / 2 > 0 else value
    if value > 0:
        return Difference(value, low if low > 0 else bound, high, p_value, "better", None)
    return Difference(value, low, high if high < 0 else bound, p_value, "worse", None)


def _variances(repeats: Integers, successes: Integers) -> Floats:
    """Of the number of a problem's successes that fall in one arm, when the arms are permuted."""
    return successes * (2 * repeats - successes) / (4 * (2 * repeats - 1))


def _permutation_test(weights: Floats, repeats: Integers, successes: Integers, in_arm: Integers) -> float:
    """The two-sided p-value of `in_arm`'s weighted sum, if each problem's successes fall at random."""
    spans = np.minimum(successes, 2 * repeats - successes)
    weights, repeats, successes, in_arm, spans = (
        column[spans > 0] for column in (weights, repeats, successes, in_arm, spans)
    )
    if not spans.size:
        return 1.0
    if spans.size > _COUNTED_PROBLEMS:
        distance = abs(np.sum(weights * (in_arm - successes / 2))) - weights.min() / 2
        spread = math.sqrt(np.sum(weights**2 * _variances(repeats, successes)))
        return min(math.erfc(distance / spread / math.sqrt(2)), 1.0)
    steps = _whole_numbers(weights, spans)
    fewest = np.maximum(successes - repeats, 0)
    chances = np.ones(1)
    for step, draws, total, least, span in np.column_stack(
        (steps, repeats, successes, fewest, spans)
    ).tolist():
        spread_out = np.zeros(chances.size + step * span)
        for extra in range(span + 1):
            ways = math.comb(draws, least + extra) * math.comb(draws, total - least - extra)
            spread_out[step * extra :][: chances.size] += chances * (ways / math.comb(2 * draws, total))
        chances = spread_out
    observed = int(np.sum(steps * (in_arm - fewest)))
    return float(min(2 * chances[: observed + 1].sum(), 2 * chances[observed:].sum(), 1))


def _whole_numbers(weights: Floats, spans: Integers) -> Integers:
    """Whole numbers in the same proportions, or nearly: any weights fixed beforehand give a valid test."""
    steps = np.rint(weights * _COMMON_DENOMINATOR).astype(np.int64)
    steps //= np.gcd.reduce(steps)
    excess = float(np.sum(steps * spans)) / _COUNTED_SUMS
    return steps if excess <= 1 else np.maximum(np.rint(steps / excess), 1).astype(np.int64)
