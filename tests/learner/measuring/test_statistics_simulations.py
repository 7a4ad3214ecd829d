"""Seeded simulations with independent draws. Problems differ in difficulty, as a beta distribution says."""

import numpy as np
import pytest

from learner.measuring.statistics import accuracy, compare, trial

RUNS = 1000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def share(record_property, name, outcomes):
    value = float(np.mean(list(outcomes)))
    record_property(name, value)
    return value


def covers(result, truth):
    return result.low <= truth <= result.high


def scores(random, rates, repeats):
    return random.binomial(repeats, rates) / repeats


def draws(random, rates, repeats):
    return (random.random((len(rates), repeats)) < np.asarray(rates)[:, None]).tolist()


@pytest.mark.parametrize(
    ("problems", "repeats", "shape"),
    [(30, 1, (1, 1)), (30, 3, (0.5, 0.3)), (30, 8, (2, 0.15)), (30, 16, (0.4, 0.05)), (10, 4, (0.3, 0.3)),
     (300, 1, (3, 1))],
)  # fmt: skip
def test_accuracy_intervals_cover_the_truth(random, record_property, problems, repeats, shape):
    results = (accuracy(scores(random, random.beta(*shape, problems), repeats)) for _ in range(RUNS))
    truth = shape[0] / sum(shape)
    assert share(record_property, "coverage", (covers(result, truth) for result in results)) >= 0.93


@pytest.mark.parametrize(("problems", "repeats"), [(5, 8), (30, 1), (30, 4), (100, 3), (3000, 1)])
def test_equal_arms_are_seldom_called_different(random, record_property, problems, repeats):
    def called_different():
        rates = random.beta(0.8, 0.5, problems)
        return (
            compare(scores(random, rates, repeats), scores(random, rates, repeats)).verdict != "cannot tell"
        )

    assert share(record_property, "false alarms", (called_different() for _ in range(RUNS))) <= 0.06


@pytest.mark.parametrize(("problems", "repeats"), [(10, 1), (30, 4)])
def test_difference_intervals_cover_the_truth(random, record_property, problems, repeats):
    def covered():
        rates = random.beta(1, 1, problems)
        improved = np.where(random.random(problems) < 0.3, 1, rates)
        return covers(compare(scores(random, rates, repeats), scores(random, improved, repeats)), 0.15)

    assert share(record_property, "coverage", (covered() for _ in range(RUNS))) >= 0.93


def test_a_gain_of_ten_points_on_300_problems_is_found(random, record_property):
    def found():
        change = random.choice([1, -1, 0], 300, p=[0.15, 0.05, 0.8])
        return compare(change == -1, change == 1).verdict == "better"

    assert share(record_property, "power", (found() for _ in range(RUNS))) >= 0.8


@pytest.mark.parametrize(("problems", "repeats"), [(1, 16), (3, 8), (12, 4)])
def test_a_useless_card_seldom_passes_on_the_problems_it_came_from(
    random, record_property, problems, repeats
):
    def called_different():
        rates = random.beta(0.8, 0.5, 200)
        failed = rates[random.random(200) > rates][:problems]
        return trial(draws(random, failed, repeats), draws(random, failed, repeats)).verdict != "cannot tell"

    assert share(record_property, "false alarms", (called_different() for _ in range(RUNS))) <= 0.06


def test_a_trial_finds_and_measures_harm_on_three_problems(random, record_property):
    results = [
        trial(draws(random, [0.6, 0.7, 0.8], 8), draws(random, [0.1, 0.2, 0.3], 8)) for _ in range(RUNS)
    ]
    assert share(record_property, "power", (result.verdict == "worse" for result in results)) >= 0.8
    assert share(record_property, "coverage", (covers(result, -0.5) for result in results)) >= 0.93
