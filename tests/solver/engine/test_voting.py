from asyncio import run
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver.engine import voting
from solver.engine.voting import leader, plurality


def group(answers):
    # In a thread, since a browser test may have left a loop running in this one.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run, voting.group(answers)).result()


@pytest.mark.parametrize(
    ("answers", "groups"),
    [
        (["7", "007", "8", "7.0"], [0, 0, 2, 0]),
        ([None, None, "", " "], [None] * 4),
        ([r"\sqrt{8}", "3", r"2\sqrt2"], [0, 1, 0]),
        (["10", r"10\%", "0.1"], [0, 0, 2]),
        (["x=5", "y=5", "5"], [0, 1, 0]),
        ([r"AB \cdot AC = 6", "6"], [0, 1]),
        ([r"9^{9^{9^9}}", "9", "9", r"9^{9^{9^9}}"], [0, 1, 1, 0]),
    ],
)
def test_attempts_join_the_first_equal_answer(answers, groups):
    assert group(answers) == groups


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([0, 0], 0),
        ([0, 1], None),
        ([0, None, None], None),
        ([None, None], None),
        ([], None),
        ([2, 0, 2], 2),
        ([0, 0, 2, 2, 4], None),
        ([5, 6, 6, 8, None], 6),
    ],
)
def test_a_leader_has_two_votes_and_no_rival(groups, expected):
    assert leader(groups) == expected


@pytest.mark.parametrize(
    ("groups", "sizes", "winner"),
    [
        ([0, 1, 1], [1, 9, 8], 2),
        ([0, 0, 2, 2, 4], [50, 60, 70, 40, 1], 3),
        ([0, 1, 2], [5, 5, 5], 0),
        ([None, None, 2], [1, 1, 9], 2),
        ([None, None], [1, 1], None),
    ],
)
def test_a_tie_goes_to_the_shortest_attempt_and_then_the_earliest(groups, sizes, winner):
    assert plurality(groups, sizes) == winner


VALUES = {
    "1/2": "half",
    "0.5": "half",
    r"\frac12": "half",
    "2": "two",
    "2.0": "two",
    "(1,2)": "pair",
    None: None,
}


@given(st.lists(st.sampled_from([*VALUES, "10", r"10\%", "0.1"]), max_size=10), st.integers(0, 10))
def test_later_attempts_never_regroup_earlier_ones(answers, drawn):
    assert group(answers)[:drawn] == group(answers[:drawn])


@given(st.data(), st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=10))
def test_the_winning_value_does_not_depend_on_order(data, answers):
    def outcome(attempts):
        texts, sizes = zip(*attempts, strict=True)
        groups = group(texts)
        return [None if n is None else VALUES[texts[n]] for n in (leader(groups), plurality(groups, sizes))]

    attempts = [(answer, size) for size, answer in enumerate(answers)]
    assert outcome(data.draw(st.permutations(attempts))) == outcome(attempts)
