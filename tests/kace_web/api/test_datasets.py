import json

import pytest

from solver.models import Upload
from tests.solver.datasets.test_hub import stand_in  # noqa: F401  (a fixture that stands in for the Hub)

CSV = b"q,result,year\nWhat is 1+1?,2,2023\nName the least odd prime.,3,2024\nNo answer here.,,2024\n"
COLUMNS = {"problem_column": "q", "answer_column": "result"}


@pytest.fixture
def dataset(api):
    imported = api.upload("datasets/import/", "sums.csv", CSV, name="sums", **COLUMNS)
    assert (imported["added"], [row["row"] for row in imported["skipped"]]) == (2, [4])
    return f"datasets/{imported['dataset']['id']}/"


def test_a_preview_and_a_refused_file_store_nothing(api):
    (preview,) = api.upload("datasets/import/preview/", "sums.csv", CSV, **COLUMNS)
    assert [each["answer"] for each in preview["problems"]] == ["2", "3"]
    assert "broken.json" in api.upload("datasets/import/", "broken.json", b"{", 400, name="a")["detail"]
    assert not api.all("datasets/") and not Upload.objects.exists()


def test_a_dataset_is_split_exported_and_deleted(api, dataset):
    sizes = api.post(f"{dataset}split/", column="year", test="2024")["sizes"]
    assert sizes == {"train": 1, "validation": 0, "test": 1, "excluded": 0}
    assert json.loads(api.get(f"{dataset}export/", split="test"))["answer"] == "3"
    assert [each["source"] for each in api.all(f"{dataset}sources/")] == ["sums.csv"]
    api.delete(dataset)
    api.get(dataset, 404)


def test_a_problem_is_corrected_and_excluded(api, dataset):
    (found,) = api.all(f"{dataset}problems/", search="prime")
    problem = f"problems/{found['id']}/"
    assert api.patch(problem, answer="5", seen="3")["history"][0]["old_answer"] == "3"
    api.patch(problem, 409, answer="7", seen="3", excluded=True)
    assert len(api.get(f"{dataset}export/").splitlines()) == 2
    api.patch(problem, excluded=True)
    assert len(api.get(f"{dataset}export/").splitlines()) == 1


def test_a_held_out_duplicate_withholds_a_training_problem(api, dataset):
    duplicate = api.post(
        "problems/", dataset="exam", text="Name the least odd prime.", answer="3", split="test"
    )
    (withheld,) = api.all(f"{dataset}duplicates/", withheld=True)
    assert duplicate["duplicates"] == [withheld["id"]] and api.get(f"problems/{withheld['id']}/")["withheld"]


def test_problems_come_from_the_hub(api):
    sizes = api.post("datasets/import/hub/", name="plain", hub_name="some/plain")["dataset"]["sizes"]
    assert (sizes["train"], sizes["validation"]) == (5, 5)
    assert api.post("datasets/import/preset/", name="hard", preset="math-hard")["dataset"]["levels"] == [
        "4",
        "5",
    ]


def test_a_split_column_wins_over_the_name_of_the_file(api):
    content = b"problem,answer,split\nOne?,1,test\nTwo?,2,\n"
    sizes = api.upload("datasets/import/", "aime-val.csv", content, name="a")["dataset"]["sizes"]
    assert (sizes["test"], sizes["validation"]) == (1, 1)


def test_answers_are_updated_and_that_is_undone(api, dataset):
    changed = CSV.replace(b"?,2,", b"?,5,")
    assert api.upload("datasets/import/", "b.csv", changed, name="sums")["differing"] == 1
    assert (
        api.upload("datasets/import/", "b.csv", changed, name="sums", update_answers="true")["updated"] == 1
    )
    api.delete(f"{dataset}sources/{api.all(f'{dataset}sources/')[0]['number']}/")
    assert [each["answer"] for each in api.all(f"{dataset}problems/")] == ["2", "3"]


def test_a_preview_shows_the_chosen_kind_in_the_prompt(api):
    (preview,) = api.upload("datasets/import/preview/", "sums.csv", CSV, grader="number", decimals=2)
    assert (preview["unused_columns"], preview["unusable"]) == (["year"], 1)
    assert "2 decimals" in preview["prompt"] and preview["prompt"].endswith("Problem:\nWhat is 1+1?")
