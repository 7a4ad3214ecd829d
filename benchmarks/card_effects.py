"""Simulates finding one harmful card among 16: measured all at once, or by a trial of each.

No model is called. Attempts are independent draws, planned and judged by the code that jobs use.

    python -m benchmarks.card_effects [RUNS]
"""

import random
import sys
from statistics import NormalDist

import numpy as np

from learner.measuring import statistics, subsets

CARDS, PROBLEMS = 16, 200
# The share of right attempts that the harmful card spoils, and of wrong ones that a helpful card mends.
SPOILED, MENDED = 0.25, 0.1
HARMFUL = 0


class Simulation:
    """Card 0 harms, the next `helpful` cards each help on half of the problems, and the rest are idle."""

    def __init__(self, helpful=0, spoiled=SPOILED, seed=0):
        self.helpful, self.spoiled = helpful, spoiled
        self.numbers, self.chance = np.random.default_rng(seed), random.Random(seed)

    def new_problems(self):
        self.rates = self.numbers.beta(0.9, 0.6, PROBLEMS)
        self.helped = self.numbers.random((PROBLEMS, self.helpful)) < 0.5

    def attempts(self, problems, shown):
        """`shown` has a row for each attempt, and a column for each card."""
        helping = (self.helped[problems] & shown[:, 1 : 1 + self.helpful]).sum(axis=1)
        rates = 1 - (1 - self.rates[problems]) * (1 - MENDED) ** helping
        return self.numbers.random(len(problems)) < rates * (1 - self.spoiled * shown[:, HARMFUL])

    def at_once(self, calls):
        """Whether the harmful card was found, and whether any idle card was said to have an effect."""
        self.new_problems()
        planned = subsets.plan(CARDS, range(PROBLEMS), calls // 2, self.chance)
        problems = np.concatenate([each.problems * each.repeats for each in planned])
        on = np.array([each.on for each in planned for _ in each.problems * each.repeats])
        gains = (self.attempts(problems, on).astype(int) - self.attempts(problems, ~on))[:, None] * (
            2 * on - 1
        )
        verdicts = [
            statistics.one_of_many(int(fixed), int(broken), len(problems), CARDS).verdict
            for fixed, broken in zip((gains > 0).sum(axis=0), (gains < 0).sum(axis=0), strict=True)
        ]
        idle = verdicts[1 + self.helpful :] if self.spoiled else verdicts
        return verdicts[HARMFUL] == "worse", any(each != "cannot tell" for each in idle)

    def trial(self, calls):
        """Whether the harmful card's own trial finds it: at a level corrected for 16 trials, and at 5%."""
        self.new_problems()
        problems = np.repeat(np.arange(calls // 4) % PROBLEMS, 2)
        shown = np.ones((len(problems), CARDS), bool)
        with_it = self.attempts(problems, shown)
        shown[:, HARMFUL] = False
        found = statistics.trial(
            *(arm.reshape(-1, 2).tolist() for arm in (self.attempts(problems, shown), with_it))
        )
        return found.value < 0 and found.p_value < statistics.LEVEL / CARDS, found.verdict == "worse"


def shares(simulate, calls, runs):
    return np.mean([simulate(calls) for _ in range(runs)], axis=0)


def calls_for_power(sizes, powers):
    """Fits a line, since the normal quantile of power is nearly linear in the root of the calls."""
    quantile = NormalDist().inv_cdf
    slope, start = np.polyfit(np.sqrt(sizes), [quantile(min(max(each, 0.01), 0.99)) for each in powers], 1)
    return ((quantile(statistics.POWER) - start) / slope) ** 2


def main(runs=500):
    print(f"Calls for {statistics.POWER:.0%} power, from {runs} seeded runs at each of four sizes")
    for helpful in (0, 4):
        simulation, sizes = Simulation(helpful), (256, 384, 512, 640)
        together = np.array([shares(simulation.at_once, calls, runs) for calls in sizes])
        alone = np.array([shares(simulation.trial, calls, runs) for calls in sizes])
        needed = calls_for_power(sizes, together[:, 0])
        print(f"\nWith {helpful} helpful cards")
        print(f"  All at once: {needed:,.0f} calls, false alarms in {together[:, 1].mean():.1%} of runs")
        for name, powers in zip(("corrected for their number", "each at 5%"), alone.T, strict=True):
            each = CARDS * calls_for_power(sizes, powers)
            print(f"  {CARDS} trials, {name}: {each:,.0f} calls, {each / needed:.1f} times as many")
    alarms = shares(Simulation(spoiled=0).at_once, 512, 2 * runs)
    print(f"\nWith no effect at all, false alarms in {alarms[1]:.1%} of runs")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
