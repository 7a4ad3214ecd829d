import pytest

from solver.datasets.editing import correct_answer
from solver.datasets.undoing import undo_import
from solver.errors import InvalidInput
from solver.models import Dataset, Problem


def records(*answers):
    return [{"problem": f"Case {n}?", "answer": each} for n, each in enumerate(answers)]


def answers():
    return list(Problem.objects.order_by("pk").values_list("answer", flat=True))


def test_undoing_removes_the_problems_and_puts_back_the_answers(imported):
    imported(records(1, 2, 3))
    dataset = imported(records(1, 20, 30, 4), update_answers=True).added.dataset
    correct_answer(dataset.problems.get(answer="30"), "33", actor="bob")
    assert undo_import(dataset, actor="ada") == "Problems removed: 1. Answers put back: 1."
    assert answers() == ["1", "2", "33"]
    assert len(imported(records(1, 20, 30, 4)).added.problem_ids) == 1


def test_undoing_the_only_import_deletes_the_dataset(imported):
    undo_import(imported(records(1)).added.dataset, actor="ada")
    assert not Dataset.objects.exists()


def test_an_import_that_a_run_has_used_stays_whole(imported, solved):
    dataset = imported(records(1, 2)).added.dataset
    solved(dataset.problems.last(), "2", 2, 2)
    with pytest.raises(InvalidInput, match="Nothing was undone"):
        undo_import(dataset, actor="ada")
    assert answers() == ["1", "2"]
