from dataclasses import replace

import pytest

from cards import domains, proposals
from cards.proposals import Draft
from learner import estimates
from learner.measuring import effect_jobs, effects, trials
from learner.measuring.effect_jobs import EffectPlan
from learner.plans import RoleEndpoints
from solver.datasets import editing
from solver.datasets.splitting import split_at_random
from solver.errors import InvalidInput
from tests.endpoint import role_of
from tests.launching import ADA, add_card, flags_of, new_tree, right_sum, sums


@pytest.fixture
def poisoned(model):
    """Right unless it reads "Poison", which makes it answer 0. Even sums are algebra, odd ones geometry."""

    def script(prompt, body):
        if role_of(prompt) == "classifier":
            return "geometry" if int(prompt.partition("Sum ")[2].partition(":")[0]) % 2 else "algebra"
        return "\\boxed{0}" if "Poison" in prompt else right_sum(prompt)

    model.script = script
    return model


def measure(worker, endpoint, tree, dataset, calls, **scope):
    plan = EffectPlan(tree.pk, calls, dataset=dataset.pk, **scope)
    return worker.wait(effect_jobs.launch(plan, RoleEndpoints(endpoint), "ada"))


def propose(card, action, **changes):
    draft = replace(Draft.of(card.latest), **changes) if changes else None
    return proposals.propose(card.tree, action, ADA, card=card, draft=draft)


def test_an_effect_follows_corrected_answers_and_belongs_to_one_text(worker, poisoned, endpoint):
    tree, dataset = new_tree(method="playbook", domains=["sums"]), sums(20, split="train")
    split_at_random(dataset, test="4")
    poison, idle, _ = (add_card(tree, title, "MS", "sums") for title in ("Poison", "Idle", "Spare"))
    removal = propose(poison, "deprecate")
    estimate = estimates.of_effects(EffectPlan(tree.pk, 70, dataset=dataset.pk), RoleEndpoints(endpoint))
    job = measure(worker, endpoint, tree, dataset, 70)
    assert job.calls_paid == len(poisoned.bodies) == estimate.calls.low == estimate.calls.high == 64
    assert len({prompt.partition("Problem:")[0] for prompt in poisoned.prompts()}) == 8
    assert not any(
        each.text in " ".join(poisoned.prompts()) for each in dataset.problems.filter(split="test")
    )
    assert {number: (each.value, each.finding) for number, each in effects.of_cards(tree).items()} == {
        1: (-1, "hurts"),
        2: (0, "cannot tell"),
        3: (0, "cannot tell"),
    }
    (found,) = effects.of_proposals(tree, tree.proposals.all()).values()
    assert str(found).startswith("Removing it helps. Removing the card changed accuracy by +100.0 points")

    for problem in dataset.problems.filter(split="train"):
        editing.correct_answer(problem, "0", actor="ada")
    assert effects.of_proposal(tree, tree.proposals.get(pk=removal.pk)).value == -1
    assert (effects.of_cards(tree)[1].value, effects.of_cards(tree)[1].verdict) == (1, "better")
    assert [flag.check for flag in flags_of(removal)] == ["harm"]

    domains.rename(tree.domains.get(), "adding", ADA)
    poison.refresh_from_db()
    proposals.accept(propose(poison, "edit", body="Something else."), ADA)
    idle.refresh_from_db()
    proposals.accept(propose(idle, "relocate", tier="HS"), ADA)
    assert list(effects.of_cards(tree)) == [3]
    assert effects.of_proposals(tree, tree.proposals.all()) == {}


def test_edits_and_moves_are_measured_on_the_problems_of_their_domains(worker, poisoned, endpoint):
    tree = new_tree(method="no-difficulty", domains=["algebra", "geometry", "other"])
    poison, _ = add_card(tree, "Poison", "HS", "algebra"), add_card(tree, "Unread", "MS", "other")
    edit = propose(poison, "edit", title="Cure", body="Add.")
    move = propose(poison, "relocate", domain="geometry")
    job = measure(worker, endpoint, tree, sums(24, split="train"), 130)
    assert job.calls_paid <= 130
    assert not any("Poison" in prompt and "Cure" in prompt for prompt in poisoned.prompts())
    found = effects.of_proposals(tree, tree.proposals.all())
    assert (found[edit.pk].value, found[edit.pk].verdict) == (1, "better")
    assert {
        each["block"]: (bool(each["fixed"]), bool(each["broken"])) for each in found[move.pk].by_block
    } == {
        "algebra": (True, False),
        "geometry": (False, True),
    }
    assert [each.finding for _, each in sorted(effects.of_cards(tree).items())] == ["hurts", "not needed"]
    tree.method = "playbook"
    assert list(effects.of_cards(tree)) == [1]


def test_the_estimate_counts_the_cards_that_a_picking_tree_is_measured_with(endpoint):
    dataset, tokens = sums(20, split="train"), set()
    for method in ("playbook", "nearest-single"):
        add_card(tree := new_tree(method, method), "Long", "MS", "any", "Words. " * 100)
        tokens.add(
            estimates.of_effects(EffectPlan(tree.pk, 64, dataset=dataset.pk), RoleEndpoints(endpoint)).tokens
        )
    assert len(tokens) == 1


def test_a_small_measurement_does_not_hide_a_large_one(worker, poisoned, endpoint):
    tree, dataset = new_tree(method="playbook"), sums(40, split="train")
    add_card(tree, "Poison", "MS", "any")
    for calls, pairs in ((32, 16), (80, 40), (32, 40), (48, 24)):
        measure(worker, endpoint, tree, dataset, calls)
        assert effects.of_cards(tree)[1].pairs == pairs


def test_a_trial_shows_what_the_tree_s_method_reads(worker, poisoned, endpoint):
    tree = new_tree(method="playbook")
    add_card(tree, "Always", "HS", "algebra")
    card, models = add_card(tree, "Tried", "MS", "geometry"), RoleEndpoints(endpoint)
    job = worker.wait(trials.launch(card, models, "ada", calls=20, dataset=sums(5, split="train")))
    assert job.trials.get().result["groups"][0]["problems"] == 5
    assert all("Always" in prompt for prompt in poisoned.prompts("solver"))


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({}, "Choose a dataset"),
        ({"domain": "cookery"}, 'no domain "cookery"'),
        ({"tier": "HS"}, "no card or pending proposal to measure in those blocks"),
        ({"calls": 5}, "Calls must be from 32"),
    ],
)
def test_a_measurement_that_could_find_nothing_is_refused(db, scope, message):
    add_card(tree := new_tree(method="kace"), "Alone", "MS", "algebra")
    with pytest.raises(InvalidInput, match=message):
        EffectPlan(tree.pk, **scope).checked_design()
