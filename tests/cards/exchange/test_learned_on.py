"""Cards that were learned on more problems than an export lists."""

import json

import pytest

from cards import learned_on, proposals, provenance, trees, versions
from cards.actors import Actor
from cards.exchange import exports, imports
from cards.exposure import exposure
from cards.models import LearnedOn
from cards.proposals import Draft
from solver.datasets.splitting import split_by_column
from solver.datasets.undoing import delete_dataset, undo_import
from solver.errors import InvalidInput
from solver.models import Dataset

ADA = Actor("ada")


@pytest.fixture
def dataset(sums):
    split_by_column(dataset := sums(50), "Year", test="2024")
    return dataset


@pytest.fixture
def tree(dataset, monkeypatch):
    monkeypatch.setattr(provenance, "MAX_LISTED", 10)
    monkeypatch.setattr(learned_on, "MAX_IN_A_QUERY", 10)
    tree, train = trees.create("t", ADA), dataset.problems.filter(split="train")
    imports.import_cards(tree, b"[G0]. Sums: Pair the terms.", "g.txt", ADA, learned_on=train)
    proposals.accept(tree.proposals.get(), ADA)
    return tree


def exported(tree):
    return b"".join(exports.export_file(versions.freeze(tree, ADA)).chunks)


def seen(version, problems):
    found = exposure(version.tree, versions.content_of(version), problems)
    return found.card_sources, found.unknown_origin


def test_the_export_is_short_and_finds_the_same_problems_elsewhere(tree, dataset, sums):
    file = exported(tree)
    (record,) = json.loads(file)["provenance"]["imports"]
    assert len(json.dumps(record)) < 300 and record["learned_on_parts"][0]["problems"] == 45
    Dataset.objects.update(name="renamed")
    assert seen(imports.import_tree(file, ADA, name="without").version, dataset.problems.all()) == (0, [1])

    sums(50)
    there = sums(5, start=50)
    split_by_column(there, "Year", test="2023-2024")
    copy = imports.import_tree(file, ADA, name="copy").version
    assert seen(copy, there.problems.filter(split="test")) == (5, [])
    assert versions.freeze(copy.tree, ADA, "Again").held_out


def test_a_dataset_that_differs_counts_as_seen_whole(tree, sums):
    file = exported(tree)
    Dataset.objects.update(name="renamed")
    there = sums(60, start=1)
    assert seen(imports.import_tree(file, ADA, name="copy").version, there.problems.all()) == (60, [1])


def test_an_export_that_lists_each_problem_keeps_its_protection(tree, dataset, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "MAX_LISTED", 100)
        file = exported(tree)
    assert b"learned_on_parts" not in file
    assert seen(imports.import_tree(file, ADA, name="copy").version, dataset.problems.all()) == (45, [])


def test_a_merged_card_and_its_fork_keep_the_problems(tree, dataset):
    imports.import_cards(
        tree, b"[G0]. Areas: Cut it.", "h.txt", ADA, learned_on=dataset.problems.filter(split="test")
    )
    proposals.accept(tree.proposals.get(state="pending"), ADA)
    kept, gone = (card.latest for card in tree.cards.order_by("number"))
    proposals.merge(kept, gone, Draft.of(kept), ADA)
    fork = versions.fork(versions.freeze(tree, ADA), "fork", ADA)
    assert seen(fork, dataset.problems.all()) == (50, []) and LearnedOn.objects.count() == 4


def test_the_problems_cannot_be_removed(tree, dataset):
    for remove in (delete_dataset, lambda dataset: undo_import(dataset, actor="ada")):
        with pytest.raises(InvalidInput, match="runs or cards refer"):
            remove(dataset)
    assert dataset.problems.count() == 50
