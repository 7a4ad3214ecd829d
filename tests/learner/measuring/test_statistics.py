import json
from dataclasses import asdict
from itertools import combinations, product
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from learner.measuring.statistics import accuracy, compare, concordance, t_quantile, trial

means = st.sampled_from([0, 1, 0.5, 1 / 3, 2 / 3, 0.25, 0.1])
arms = st.integers(1, 8).flatmap(lambda n: st.tuples(*[st.lists(st.booleans(), min_size=n, max_size=n)] * 2))


def test_nineteen_of_thirty_has_a_wide_interval():
    result = accuracy([1] * 19 + [0] * 11)
    assert (result.value, result.low, result.high) == pytest.approx((19 / 30, 0.448, 0.802), abs=0.001)


@given(st.lists(means, min_size=1, max_size=40))
def test_an_accuracy_lies_in_an_interval_that_never_closes(scores):
    result = accuracy(scores)
    assert result.value == pytest.approx(sum(scores) / len(scores))
    assert 0 <= result.low <= result.value <= result.high <= 1
    assert result.low < result.high


@given(st.lists(st.tuples(means, means), min_size=1, max_size=8))
def test_the_p_value_is_that_of_trying_every_sign(pairs):
    differences = [other - base for base, other in pairs]
    sums = [sum(signed) for signed in product(*((value, -value) for value in differences))]
    expected = sum(abs(total) >= abs(sum(differences)) - 1e-9 for total in sums) / len(sums)
    assert compare(*zip(*pairs, strict=True)).p_value == pytest.approx(expected)


def test_many_problems_get_nearly_the_counted_p_value():
    expected = 2 * sum(comb(1000, wins) for wins in range(535, 1001)) / 2**1000
    result = compare([0] * 535 + [1] * 465, [1] * 535 + [0] * 465)
    assert result.p_value == pytest.approx(expected, rel=0.01)


def test_a_trial_of_one_problem_is_fishers_test():
    result = trial([[False] * 4], [[True] * 4])
    assert (result.value, result.verdict, result.p_value) == (1, "better", pytest.approx(2 / 70))


def assert_consistent(result):
    assert -1 <= result.low <= result.value <= result.high <= 1
    assert result.verdict == ("better" if result.low > 0 else "worse" if result.high < 0 else "cannot tell")
    assert (result.verdict == "cannot tell") == (result.p_value >= 0.05)
    assert {type(value) for value in asdict(result).values()} <= {float, int, str, type(None)}
    json.dumps(asdict(result), allow_nan=False)


@pytest.mark.parametrize("gain", [1, 0.1, -0.1])
def test_the_interval_agrees_with_the_verdict_around_the_threshold(gain):
    for wins, losses, ties in product(range(12), range(3), (0, 20)):
        other = [max(gain, 0)] * wins + [max(-gain, 0)] * losses + [0] * ties
        base = [max(-gain, 0)] * wins + [max(gain, 0)] * losses + [0] * ties
        assert_consistent(compare(base, other))


@given(st.lists(arms, min_size=1, max_size=6))
def test_swapping_the_arms_of_a_trial_mirrors_it(problems):
    without, with_change = zip(*problems, strict=True)
    result, mirrored = trial(without, with_change), trial(with_change, without)
    assert_consistent(result)
    assert (result.low, result.p_value) == pytest.approx((-mirrored.high, mirrored.p_value))


def test_an_unclear_difference_says_how_many_problems_it_would_take():
    base, other = [0] * 3 + [1] + [0] * 16, [1] * 3 + [0] * 17
    assert compare(base, other).problems_needed == 157
    assert compare(base * 8, other * 8).verdict == "better"
    assert compare(base, base).problems_needed is None


def test_unpaired_arms_are_refused():
    with pytest.raises(ValueError, match="every problem"):
        compare([1], [1, 0])
    with pytest.raises(ValueError, match="every problem"):
        trial([[True]], [[True, False]])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.booleans()), max_size=25))
def test_concordance_is_that_of_counting_every_pair(traces):
    rated = []
    for index, (problem, rank, _) in enumerate(traces):
        if others := [trace[2] for at, trace in enumerate(traces) if trace[0] == problem and at != index]:
            rated.append((problem, rank, sum(others) / len(others)))
    orders = [(a[1] - b[1]) * (b[2] - a[2]) for a, b in combinations(rated, 2) if a[0] != b[0]]
    untied = [order > 0 for order in orders if order]
    assert concordance(traces) == (pytest.approx(sum(untied) / len(untied)) if untied else None)


def test_concordance_needs_repeats():
    once = [("easy", 0, True), ("hard", 3, False)]
    assert concordance(once) is None
    assert concordance(once * 2) == 1


@pytest.mark.parametrize(("degrees", "tabled"), [(1, 12.7062), (2, 4.3027), (30, 2.0423), (500_000, 1.96)])
def test_the_t_quantile_is_the_tabled_one(degrees, tabled):
    assert t_quantile(degrees) == pytest.approx(tabled, abs=1e-4)
