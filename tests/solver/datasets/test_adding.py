import pytest

from solver.datasets.browsing import split_sizes
from solver.datasets.duplicates import families
from solver.datasets.imports.importing import import_files
from solver.datasets.imports.options import Options
from solver.datasets.imports.parsing import InputFile
from solver.datasets.splitting import split_at_random
from solver.datasets.store import NewProblem, add_problems, find
from solver.errors import InvalidInput, NotFound
from solver.models import Dataset, Problem

RECORDS = [{"problem": f"What is {n} + 1?", "answer": n + 1} for n in range(6)]


def test_a_test_file_is_added_to_an_existing_dataset(imported):
    imported(RECORDS[:4])
    dataset = imported(RECORDS[3:], split="test").added.dataset
    assert split_sizes(dataset) == {"train": 4, "validation": 0, "test": 3}
    assert dataset.problems.teachable().count() == 3


def test_importing_again_adds_only_what_is_missing(imported):
    imported(RECORDS[:4])
    again = imported(RECORDS)
    assert again.summary == "Added 2 problems to set. Already there, so not added again: 4."
    split_at_random(again.added.dataset, test="3")
    assert imported(RECORDS).added.problem_ids == []


def test_a_file_named_twice_counts_once(db, saved):
    source = InputFile(saved(RECORDS), "a")
    assert len(import_files("set", [source, source], Options(), actor="ada").added.problem_ids) == 6


def test_one_bad_file_cancels_the_whole_import(db, saved):
    sources = [InputFile(saved(RECORDS, "good"), "good"), InputFile(saved("a,b\n1,2\n", "bad"), "bad")]
    with pytest.raises(InvalidInput, match=r"^bad: No column"):
        import_files("set", sources, Options(), actor="ada")
    assert not Dataset.objects.exists()


def test_an_unknown_name_lists_the_known_ones(sums):
    sums(1)
    with pytest.raises(NotFound, match="The datasets are: sums"):
        find("sum")


def test_a_concurrent_import_is_checked_for_duplicates_too(db, monkeypatch):
    text = "Find the sum of all integer bases b > 11 for which 25 in base b divides 77 in base b."
    match = families.match

    def match_during_another_import(*arguments):
        matching = match(*arguments)
        monkeypatch.undo()
        add_problems("test", [NewProblem(text, "70")], split="test", actor="bob")
        return matching

    monkeypatch.setattr(families, "match", match_during_another_import)
    add_problems("train", [NewProblem(text.replace("Find", "Compute"), "70")], actor="ada")
    assert Problem.objects.count() == 2
    assert not Problem.objects.teachable().exists()


def test_repaired_rows_are_added_once_after_a_split(imported):
    split_at_random(imported(RECORDS[:4]).added.dataset, test="2")
    assert split_sizes(imported(RECORDS).added.dataset) == {"train": 4, "validation": 0, "test": 2}


def test_other_answers_are_counted_and_taken_on_request(imported):
    imported(RECORDS)
    corrected = [{**RECORDS[0], "answer": 9}, *RECORDS[1:]]
    assert "with another answer that was not taken: 1." in imported(corrected).summary
    assert not Problem.objects.filter(answer="9").exists()
    assert imported(corrected, update_answers=True).summary.endswith("again: 6. Answers updated: 1.")
    assert Problem.objects.get(answer="9").changes.get().old_answer == "1"
