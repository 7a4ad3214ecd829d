import pytest

from solver.datasets.splitting import split_at_random, split_by_column
from solver.datasets.store import NewProblem, add_problems
from solver.errors import InvalidInput


def held_out(dataset, split="test", field="source_id"):
    return list(dataset.problems.filter(split=split).order_by("pk").values_list(field, flat=True))


def test_a_random_split_is_seeded_and_keeps_subjects_in_proportion(sums):
    one, same, other = (sums(200, name) for name in "abc")
    for dataset, seed in ((one, 1), (same, 1), (other, 2)):
        sizes = split_at_random(dataset, test="20%", validation="20", seed=seed)
        assert sizes == {"train": 140, "validation": 20, "test": 40}
        assert held_out(dataset, field="subject").count("Geometry") == 10
    assert held_out(one) == held_out(same) != held_out(other)


def test_duplicates_stay_in_one_split(db):
    problems = [NewProblem(f"What is {n}{gap}+ 1?", str(n + 1)) for n in range(20) for gap in ("", " ")]
    dataset = add_problems("twice", problems, actor="ada").dataset
    assert split_at_random(dataset, test="0.5")["test"] == 20
    assert dataset.problems.teachable().count() == 20


def test_held_out_problems_return_to_train_only_on_request(sums):
    sums(10, split="test")
    dataset = sums(10, start=10)
    for _ in range(2):
        assert split_at_random(dataset, test="60%")["test"] == 12
    with pytest.raises(InvalidInput, match="12 test problems already"):
        split_at_random(dataset, test="2")
    assert split_at_random(dataset, test="2", everything=True)["test"] == 2


def test_a_split_by_column(sums):
    dataset = sums(20)
    split_by_column(dataset, "year", test="2023-2024", validation="2015, 2017")
    assert {columns["Year"] for columns in held_out(dataset, field="columns")} == {"2023", "2024"}
    assert len(held_out(dataset, "validation")) == 4
    assert split_by_column(dataset, "subject", test="geometry", everything=True)["test"] == 5


@pytest.mark.parametrize(
    ("column", "test", "cause"),
    [
        ("", "11", "11 test problems, but sums has only 10"),
        ("", "", "Give a test or validation size"),
        ("", "nan", "A size is"),
        ("", "150%", "A size is"),
        ("month", "1", "It has: Year"),
        ("Year", "1990", "The values are: 2015"),
    ],
)
def test_a_split_that_cannot_be_made_changes_nothing(sums, column, test, cause):
    dataset = sums(10)
    with pytest.raises(InvalidInput, match=cause):
        split_by_column(dataset, column, test=test) if column else split_at_random(dataset, test=test)
    assert not held_out(dataset)


def test_redistributing_leaves_a_split_that_is_not_named(sums):
    dataset = sums(20)
    split_at_random(dataset, test="5")
    test = held_out(dataset)
    assert split_at_random(dataset, test="", validation="10", everything=True)["validation"] == 10
    assert held_out(dataset) == test
    with pytest.raises(InvalidInput, match="500 test problems, but sums has only 10"):
        split_at_random(dataset, test="500")
    assert split_at_random(dataset, test="0", everything=True) == {"train": 10, "validation": 10, "test": 0}
