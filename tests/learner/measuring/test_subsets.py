import random
from collections import Counter

import numpy as np
import pytest

from benchmarks.card_effects import CARDS, Simulation, shares
from learner.measuring import statistics, subsets


@pytest.mark.parametrize("cards", [1, 2, 3, 5, 16, 17, 32])
def test_no_card_s_effect_is_mixed_with_another_s(cards):
    signs = 2 * np.array(subsets.balanced(cards, random.Random(cards))) - 1
    assert len(signs) < 2 * cards
    assert (signs.T @ signs == len(signs) * np.eye(cards)).all()


@pytest.mark.parametrize(
    ("problems", "pairs", "used"), [(200, 100, 96), (7, 40, 40), (3, 100, 96), (5, 64, 64)]
)
def test_problems_are_dealt_evenly(problems, pairs, used):
    planned = subsets.plan(8, range(problems), pairs, random.Random(0))
    drawn = Counter(problem for each in planned for problem in each.problems * each.repeats)
    assert drawn.total() == used
    assert max(drawn.values()) - min(drawn.values()) <= 1
    assert all(len(set(each.problems)) == len(each.problems) for each in planned)


@pytest.mark.parametrize(
    ("pairs", "sizes", "given"),
    [
        (15, [(1, 50)], {}),
        (40, [(20, 50), (3, 50)], {0: 32}),
        (20, [(20, 50), (3, 50)], {1: 20}),
        (200, [(2, 50), (2, 1)], {0: 176, 1: 24}),
    ],
)
def test_pairs_are_shared_among_the_blocks_that_they_can_measure(pairs, sizes, given):
    assert subsets.share(pairs, sizes) == given


def test_more_cards_widen_each_interval():
    alone, among = (statistics.one_of_many(2, 12, 40, tested) for tested in (1, 16))
    assert (alone.verdict, among.verdict, among.value) == ("worse", "cannot tell", -0.25)
    assert alone.p_value == pytest.approx(2 * (1 + 14 + 91) / 2**14)
    assert among.low < alone.low < alone.high < 0 <= among.high


def test_one_harmful_card_of_16_is_found_in_an_eighth_of_the_calls():
    simulation, calls = Simulation(helpful=4), 512
    found, false_alarms = shares(simulation.at_once, calls, 300)
    found_by_trials, _ = shares(simulation.trial, 8 * calls // CARDS, 300)
    assert found > 0.7 > found_by_trials
    assert false_alarms < 0.05
