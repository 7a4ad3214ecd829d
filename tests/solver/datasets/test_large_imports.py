"""Imports that take several writes and several reads. The sizes at which that starts are made small."""

import gzip
import json
import tracemalloc

import pytest
from django.db.models.functions import Now

from solver.datasets import additions, browsing, writing
from solver.datasets.duplicates import fingerprints
from solver.datasets.editing import correct_answer
from solver.datasets.imports import options, parsing
from solver.datasets.imports.importing import import_files, preview
from solver.datasets.progress import Watcher
from solver.datasets.readers import text
from solver.datasets.store import NewProblem, add_problems
from solver.datasets.undoing import delete_dataset
from solver.errors import Conflict, InvalidInput
from solver.models import Addition, Dataset, Problem
from solver.models.problems import Fingerprint
from tests.solver.datasets.test_families import FIGURE, TEXT, add

RECORDS = [{"problem": f"Case {n}, with a\nsecond line?", "answer": str(n)} for n in range(40)]
RECORDS.append({"problem": "Zoë’s café: what is 30° × 2, at 4 €?", "answer": "60"})
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in RECORDS)
CSV = "problem,answer\n" + "".join('"{problem}",{answer}\n'.format_map(each) for each in RECORDS)
STREAMED = {
    "JSON Lines with a BOM": "\ufeff" + LINES,
    "gzip": gzip.compress(LINES.encode()),
    "an indented list": json.dumps(RECORDS, indent=2),
    "a list on one line": json.dumps(RECORDS),
    "a list under a key": json.dumps({"data": RECORDS}),
    "CRLF and an end-of-file mark": CSV.replace("\n", "\r\n") + "\x1a",
    "Windows-1252 that starts as ASCII": CSV.encode("cp1252"),
    "UTF-16": CSV.replace('",', '"\t').replace("problem,", "problem\t").encode("utf-16"),
}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(writing, "_BYTES_IN_A_WRITE", 600)
    monkeypatch.setattr(text, "_SAMPLE", 256)
    monkeypatch.setattr(options, "MAX_ROW_LENGTH", 300)


def add_many(first, while_storing=lambda: None, name="big", split="train"):
    """Calls the function once some of the problems are written."""
    waiting = [while_storing]

    def report(step, done, total):
        if step == "Storing" and done and waiting:
            waiting.pop()()

    problems = [NewProblem(f"Case {n}?", str(n)) for n in range(30)] + first
    return add_problems(name, problems, split=split, watcher=Watcher(report), actor="ada")


@pytest.mark.parametrize("form", STREAMED)
def test_a_streamed_file_gives_the_same_problems(pairs, form):
    assert pairs(STREAMED[form]) == [(each["problem"], each["answer"]) for each in RECORDS]


def test_a_row_that_is_too_long_is_named(imported):
    result = imported(LINES + json.dumps({"problem": "x" * 900, "answer": 1}) + "\n" + LINES)
    assert [(row.row, row.reason) for row in result.skipped] == [(42, "it is longer than 300 characters")]
    with pytest.raises(InvalidInput, match="Row 43 is longer than the limit"):
        imported(CSV + '"Open,1\n' + "More,2\n" * 100)
    with pytest.raises(InvalidInput, match=r"not valid JSON at line 16[45]"):
        imported(STREAMED["an indented list"][:-8])


def test_a_preview_reads_only_the_start(db, saved):
    source = parsing.InputFile(saved(CSV * 2 + '"Never closed'), "a.csv")
    (found,) = preview("", [source], options.Options(), rows=10).report()
    assert (found["usable"], found["is_partial"], found["error"]) == (10, True, "")


def test_memory_does_not_grow_with_the_file(imported, saved, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(parsing, "_BYTES_SAMPLED", 500_000)
    imported(RECORDS, into="warm")
    path = saved([{**RECORDS[0], "problem": f"Case {n}?", "notes": "x" * 100_000} for n in range(300)], "big")
    tracemalloc.start()
    try:
        import_files("big", [parsing.InputFile(path, "big")], options.Options(), actor="ada")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert Dataset.objects.get(name="big").problems.count() == 300 and peak < path.stat().st_size / 2


@pytest.mark.parametrize("name", ["big", "old"])
def test_nothing_shows_until_the_last_write_and_a_failure_leaves_nothing(db, name):
    old = add("old", TEXT)

    def look_and_fail():
        assert Problem.with_hidden.count() > 1
        assert list(Dataset.objects.all()) == [old] and old.additions.count() == 1
        assert Problem.objects.count() == old.problems.count() == browsing.contents()[old.pk].total == 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add_many([], look_and_fail, name)
    assert Problem.with_hidden.count() == Fingerprint.objects.count() == Dataset.with_hidden.count() == 1
    added = add_many([], name=name)
    assert list(added.dataset.problems.order_by("pk").values_list("pk", flat=True))[-30:] == list(
        added.problem_ids
    )


def test_what_a_killed_import_wrote_is_removed_later(db):
    number = add_many([]).addition
    Dataset.objects.update(hidden=True)
    Addition.objects.filter(number=number).update(hidden=Now())
    additions.remove_abandoned()
    assert Problem.with_hidden.count() == 30
    Addition.with_hidden.filter(number=number).update(hidden="2020-01-01T00:00Z")
    additions.remove_abandoned()
    assert not Problem.with_hidden.exists() and not Dataset.with_hidden.exists()


def test_a_test_problem_added_meanwhile_withholds_its_duplicate(db):
    add_many([NewProblem(TEXT, "42")], lambda: add("test", f"Problem 13. {TEXT}", split="test"))
    assert Problem.objects.withheld().get().text == TEXT


def test_families_merged_meanwhile_take_in_the_new_problems(db):
    reworded = TEXT.replace("Find the largest", "What is the greatest")
    mistyped = add("train", reworded, "24").problems.get()
    add("test", TEXT, split="test")
    new = [NewProblem(f"{reworded} {FIGURE}", "24"), NewProblem(TEXT.upper(), "7")]
    add_many(new, lambda: correct_answer(mistyped, "42", actor="bob"))
    assert Problem.objects.withheld().count() == 3


def test_the_same_file_imported_meanwhile_is_added_once(db):
    assert add_many([], lambda: add_many([])).already_there == Problem.with_hidden.count() == 30


def test_an_import_stops_if_its_dataset_is_deleted(db):
    old = add("big", TEXT)
    with pytest.raises(Conflict, match="deleted meanwhile"):
        add_many([], lambda: delete_dataset(old))
    assert not Problem.with_hidden.exists() and not Dataset.with_hidden.exists()


def test_one_new_problem_loads_few_fingerprints(db, monkeypatch):
    monkeypatch.undo()
    words = [f"{a}{b}{c}" for a in "bdklmnrt" for b in "aeiou" for c in "bdklmnrt"]
    texts = [" ".join(words[(n * step + step**2) % 320] for step in range(1, 16)) for n in range(320)]
    add_problems("train", [NewProblem(each, "yes") for each in texts], actor="ada")
    new = texts[100] + " today"
    (near,) = fingerprints.stored_near(fingerprints.fingerprints([(new, "yes")], 1, set()))
    assert len(near.ids) < 40
    add("test", new, "yes", "test")
    assert Problem.objects.withheld().get().text == texts[100]
