"""A figure is about the text, the answers, the solver and the cards that stand beside it."""

from dataclasses import replace
from itertools import count

import pytest

from cards import proposals, versions
from cards.proposals import Draft
from learner.measuring import comparisons, curves
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver import endpoints
from solver.datasets import editing
from solver.datasets.splitting import split_at_random
from solver.datasets.store import NewProblem, add_problems
from solver.models import Endpoint
from tests.endpoint import error
from tests.kace_web.pages.conftest import HTMX, words
from tests.launching import ADA, add_card, flags_of, learn, new_tree, right_sum, sums


@pytest.fixture
def card(model, transactional_db):
    """The solver answers 0 without it, and is right with it."""
    model.script = lambda prompt, body: right_sum(prompt) if "Magic" in prompt else "\\boxed{0}"
    return add_card(new_tree(method="playbook"), "Magic", "MS", "algebra")


def correct_all(dataset):
    for problem in dataset.problems.all():
        editing.correct_answer(problem, "0", actor="ada")


def test_a_trial_follows_corrected_answers_and_leaves_a_rewritten_card(reviewer, launch, card):
    dataset, page = sums(5, split="train"), f"/cards/{card.pk}/"
    job = launch(f"/trials/new/?card={card.pk}", calls=20, dataset=dataset.pk)
    assert "Better On other problems that reach its block +100.0" in words(reviewer.get(page))
    correct_all(dataset)
    assert "Worse On other problems that reach its block −100.0" in words(reviewer.get(page))
    draft = replace(Draft.of(card.latest), body="A falsehood.")
    proposals.apply(card.tree, "edit", ADA, card=card, draft=draft)
    on_card, on_job = words(reviewer.get(page)), words(reviewer.get(f"/jobs/{job.pk}/"))
    assert "earlier text" in on_card and "100.0" not in on_card
    assert "earlier text" in on_job and "−100.0" in on_job


def test_the_trial_of_a_deprecation_speaks_of_removing_the_card(reviewer, launch, card):
    dataset, removal = sums(5, split="train"), proposals.propose(card.tree, "deprecate", ADA, card=card)
    launch(f"/trials/new/?proposal={removal.pk}", calls=20, dataset=dataset.pk)
    page = words(reviewer.get(f"/proposals/{removal.pk}/"))
    assert "Removing the card: Worse" in page
    assert "0 of 10 attempts were right with the card removed, against 10 with it kept" in page
    correct_all(dataset)
    assert "Removing the card: Better" in words(reviewer.get(f"/proposals/{removal.pk}/"))
    assert flags_of(removal) == []


def test_a_harmful_card_is_measured_shown_and_deprecated(reviewer, launch, card, endpoint):
    correct_all(dataset := sums(8, split="train"))
    tree, form = f"/trees/{card.tree_id}/", {"calls": 32, "dataset": dataset.pk}
    estimate = reviewer.post(f"{tree}effects/new/", form | {"solver": endpoint.pk}, headers=HTMX)
    assert "Calls 32 " in words(estimate)
    job = launch(f"{tree}effects/new/", **form)
    for address in (f"/jobs/{job.pk}/", f"/cards/{card.pk}/", f"{tree}cards/", f"{tree}effects/"):
        assert "Hurts −100.0" in words(reviewer.get(address)), address
    assert "Magic −100.0 points: hurts 1 hurts" in words(reviewer.get(tree))
    reviewer.post(f"/cards/{card.pk}/change/", {"action": "deprecate", "base": card.latest.pk})
    assert "No card is measured" in words(reviewer.get(f"{tree}effects/"))


def test_the_learning_curve_has_one_solver(reviewer, worker, model, endpoint):
    model.script = lambda prompt, body: right_sum(prompt) if body["model"] == "strong" else "\\boxed{0}"
    strong = endpoints.save(Endpoint(name="strong", base_url=model.url, model="strong"))
    tree, dataset = new_tree(method="kace", domains=["sums"]), sums(4, split="train")
    split_at_random(dataset, test="0", validation="2")
    for solver in (endpoint, strong):
        worker.wait(learn(tree, dataset, solver, autopilot=True, validation=dataset.pk))
    assert [(point.label, point.accuracy) for point in curves.learning_curve(tree)] == [
        ("Before round 2", 1),
        ("After round 2", 1),
    ]
    assert "another solver or set: 1 round" in words(reviewer.get(f"/trees/{tree.pk}/rounds/"))


def test_no_bare_accuracy_is_given_while_traces_have_failed(reviewer, worker, model, endpoint):
    model.script = lambda prompt, body: error(413, "Too long") if "Sum 0:" in prompt else right_sum(prompt)
    tree, dataset = new_tree(method="kace", domains=["sums"]), sums(4, split="validation")
    add_problems("sums", [NewProblem("Last: what is 70 + 1?", "71")], split="train", actor="tests")
    dataset.problems.update(subject="sums")
    worker.wait(learn(tree, dataset, endpoint, autopilot=True, validation=dataset.pk))
    run = tree.rounds.get().validation
    found = reviewer.get(f"/api/runs/{run.pk}/").json()
    report, points = found["report"], reviewer.get(f"/api/trees/{tree.pk}/curve/").json()
    scores = [
        found,
        report,
        report["by_tier"]["ES"],
        report["by_subject"]["sums"],
        *report["by_block"],
        *points,
    ]
    assert [(each["accuracy"], each["accuracy_range"]) for each in scores] == [(None, [0.75, 1])] * 7
    assert "75% to 100% right" in words(reviewer.get(f"/trees/{tree.pk}/?run={run.pk}"))
    assert "After round 1: 75.0% to 100.0%" in reviewer.get(f"/trees/{tree.pk}/rounds/").text
    assert "100%" not in words(reviewer.get(f"/runs/{run.pk}/")).replace("75% to 100%", "")


def test_cards_of_two_trees_are_not_paired_by_number(reviewer, worker, model, endpoint):
    wrong = count(1000)
    model.script = lambda prompt, body: (
        right_sum(prompt) if "Magic" in prompt else f"\\boxed{{{next(wrong)}}}"
    )
    cards = {
        "one": [("Useless", "MS"), ("Shared", "MS")],
        "two": [("Unread", "HS"), ("Magic", "MS"), ("Shared", "MS")],
    }
    arms = []
    for name, places in cards.items():
        tree = new_tree(name, method="kace", domains=["sums"])
        for title, tier in places:
            add_card(tree, title, tier, "sums")
        arms.append(arm_of(None, versions.freeze(tree, ADA)))
    job = worker.wait(comparisons.launch(Selection.of(sums(2)), arms, RoleEndpoints(endpoint), "ada"))
    page = words(reviewer.get(f"/jobs/{job.pk}/"))
    assert "read card 2 · the baseline read its card 1" in page
    assert "Unread Card 1, added · never read" in page
    assert "Useless Card 1 of the baseline, removed · read for 2" in page
    assert "Shared" not in page
