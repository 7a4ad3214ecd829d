import pytest

from solver.datasets.editing import correct_answer
from solver.errors import InvalidInput
from solver.models import Dataset, Endpoint


def records(*answers, start=0):
    return [{"question": f"Case {n}?", "answer": each} for n, each in enumerate(answers, start)]


@pytest.mark.parametrize(
    ("answers", "kind"),
    [
        ([0, 1] * 5, "math"),
        (["x + y", "\\pi", "sqrt(2)", "12 apples", "xyz"], "math"),
        (["1", "2", "even"], "math"),
        (["flu", "common cold", "Flu"] * 3, "label (2 labels)"),
        (["yes", "no"], "label (2 labels)"),
        (["Romeo and Juliet", "St. Louis", "Paris", "Oslo", "1984"], "text"),
        (["SELECT * FROM a", "SELECT * FROM b"] * 3, "text"),
    ],
)
def test_the_kind_is_guessed(imported, answers, kind):
    assert str(imported(records(*answers)).added.dataset.kind) == kind


def test_text_is_kept_as_written_with_its_aliases(pairs):
    rows = records("007", ["NYC", "New York"], {"value": "Oslo", "aliases": ["Kristiania"]}, "(7)")
    assert [answer for _, answer in pairs(rows, grader="text")] == [
        *("007", '["NYC", "New York"]', '["Oslo", "Kristiania"]', "(7)")
    ]


def test_later_files_keep_the_kind_and_add_their_labels(imported):
    imported(records("flu", "cold", "flu", "cold"))
    result = imported(records("Flu", "mumps", start=4), split="test")
    assert result.added.dataset.kind.labels == ("cold", "flu", "mumps")
    assert result.notes == ["New labels for set: mumps."]
    with pytest.raises(InvalidInput, match="one of the labels"):
        correct_answer(result.added.dataset.problems.first(), "measles", actor="ada")


def test_a_number_keeps_its_precision_and_refuses_other_answers(imported):
    result = imported(records(1.5, "x + 1"), grader="number", decimals=2)
    assert [row.reason for row in result.skipped] == ["the answer “x + 1” is not one number"]
    assert str(imported(records(2, start=2)).added.dataset.kind) == "number (2 decimals)"


def test_a_judge_grades_the_guessed_kind(imported):
    judge = Endpoint.objects.create(name="wise", base_url="http://127.0.0.1:1/v1", model="m")
    dataset = imported(records("Paris"), grader="judge", judge="wise").added.dataset
    assert (dataset.kind.name, dataset.grader, dataset.judge) == ("text", "judge", judge)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"grader": "exact"}, "no grader “exact”"),
        ({"grader": "number"}, "tolerance or a number of decimals"),
        ({"grader": "text", "decimals": 2}, "Only the number kind"),
        ({"grader": "judge"}, "Name the endpoint"),
        ({"grader": "choice"}, "no options"),
    ],
)
def test_a_grader_that_cannot_work_imports_nothing(imported, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        imported(records(1, 2), **options)
    assert not Dataset.objects.exists()
