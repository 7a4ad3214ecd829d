"""A tree's task, kind of answer and card types."""

import json

import pytest

from cards import proposals, trees, versions
from cards.exchange import exports, imports
from cards.proposals import Draft
from solver.datasets.store import NewProblem, add_problems
from solver.engine.answers.kinds import AnswerKind
from solver.engine.export import read_export
from solver.engine.reading import solver_messages
from solver.engine.tree import Tree
from solver.errors import InvalidInput
from solver.models import Dataset
from tests.cards.build import ADA

LABELS = AnswerKind(name="label", labels=("billing", "returns"))


def configure(tree, **changes):
    tree.refresh_from_db()
    kept = {name: getattr(tree, name) for name in ("name", "description", "budget", "trust_labels")}
    return trees.configure(tree, ADA, **kept | {"instructions": tree.prompts["instructions"]} | changes)


def prompt_of(tree):
    return solver_messages(trees.working_tree(tree), (), "P")[0]["content"]


def add(tree, type):
    draft = Draft("Title", "", "Body.", type, "MS", "any")
    proposals.accept(proposal := proposals.propose(tree, "add", ADA, draft=draft), ADA)
    proposal.refresh_from_db()
    return proposal.card


def test_a_tree_for_a_dataset_takes_its_kind_and_training_subjects(db):
    subjects = ["Web", "web", "Phone", "any", "", "Secret"]
    problems = [NewProblem(f"Ticket {n}", "billing", subject=name) for n, name in enumerate(subjects)]
    problems[-1].split = "test"
    add_problems("tickets", problems, actor="ada")
    Dataset.objects.update(answer_kind=LABELS.as_json())
    tree = trees.create("tree", ADA, dataset=Dataset.objects.get(), task="Route a ticket.")
    assert [domain.casefold() for domain in trees.working_tree(tree).domains] == ["phone", "web", "other"]
    assert prompt_of(tree).startswith("Task: Route a ticket.\n\n")
    assert prompt_of(tree).endswith("Labels:\n- billing\n- returns\n\nProblem:\nP")
    assert "mathemat" not in trees.working_tree(tree).model_dump_json()


def test_default_prompts_follow_the_kind_and_written_ones_stay(db):
    tree = trees.create("tree", ADA, method="kace")
    assert trees.working_tree(tree).hash == Tree().hash
    configure(tree, answer_kind=AnswerKind(name="number", decimals=2))
    assert "rounded to 2 decimals" in prompt_of(tree)
    configure(tree, answer_kind=AnswerKind())
    assert trees.working_tree(tree).hash == Tree().hash
    configure(tree, instructions="Be brief.", task="Route a ticket.")
    configure(tree, answer_kind=LABELS)
    assert prompt_of(tree).startswith("Task: Route a ticket.\n\nBe brief.\n\nLabels:")


def test_card_types_can_be_edited_but_not_from_under_a_card(db):
    tree = trees.create("tree", ADA)
    with pytest.raises(InvalidInput, match='"pitfall" is not a type'):
        add(tree, "pitfall")
    configure(tree, card_types=["Pitfall ", "lemma", "pitfall"])
    card = add(tree, "pitfall")
    with pytest.raises(InvalidInput, match='Card 1 has the type "pitfall"'):
        configure(tree, card_types=["lemma"])
    proposals.apply(tree, "deprecate", ADA, card=card)
    configure(tree, card_types=["lemma"])
    proposals.apply(tree, "restore", ADA, card=card)
    assert trees.working_tree(tree).card_types == ("lemma", "pitfall")


def test_the_settings_travel_in_an_export_and_come_back_with_a_restore(db):
    tree = trees.create("tree", ADA, answer_kind=LABELS, task="Route a ticket.", card_types=["habit"])
    add(tree, "habit")
    version = versions.freeze(tree, ADA)
    data = exports.export_of(version).to_bytes()
    assert json.loads(data)["format_version"] == 2
    assert json.loads(data)["answer_kind"] == {"name": "label", "labels": ["billing", "returns"]}
    assert not read_export(data).edited
    copy = imports.import_tree(data, ADA, name="copy").version.tree
    assert trees.working_tree(copy).hash == version.snapshot_id
    configure(tree, answer_kind=AnswerKind(), task="")
    versions.restore(version, ADA)
    assert trees.working_tree(tree).hash == version.snapshot_id


def test_a_mathematics_tree_with_the_papers_method_is_still_exported_in_format_1(db):
    version = versions.freeze(trees.create("tree", ADA, method="kace"), ADA)
    exported = json.loads(exports.export_of(version).to_bytes())
    assert exported["format_version"] == 1
    assert not exported.keys() & {"task", "answer_kind", "card_types"}
