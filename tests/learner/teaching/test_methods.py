"""A round proposes another way of reading an auto tree, and autopilot undoes a round that harms."""

import re

import pytest

from cards import proposals, trees, versions
from cards.actors import Actor
from cards.exchange import exports
from learner import estimates
from learner.models import MethodProposal
from learner.plans import LearningPlan, RoleEndpoints
from learner.teaching import findings, method_proposals, rounds, undoing
from solver.engine.export import read_export
from solver.errors import Conflict
from solver.models import Reply
from tests.endpoint import role_of
from tests.launching import ADA, add_card, learn, new_tree
from tests.learner.conftest import card_reply, diagnosis_reply, puzzles

BEN = Actor("ben")


@pytest.fixture
def sure_and_wrong(staged):
    """Wrong at ES, every time, unless it reads the card."""
    script = staged.script
    staged.replies["teacher"] = card_reply("Remedy", problems="1 2 3 4 5 6 7 8")
    staged.script = lambda prompt, body: (
        "\\boxed{777}" if role_of(prompt) == "solver" and "Remedy" in prompt else script(prompt, body)
    )
    return puzzles(*[("algebra", "ES")] * 4, *[("algebra", "ES", "validation")] * 6)


def auto_tree():
    return new_tree(method="auto", domains=["algebra"])


def method_of(tree):
    return trees.working_tree(tree).policy.method


def test_autopilot_moves_the_cards_to_the_first_attempt_and_a_version_keeps_that(
    worker, endpoint, sure_and_wrong
):
    tree = auto_tree()
    worker.wait(learn(tree, sure_and_wrong, endpoint, autopilot=True, validation=sure_and_wrong.pk))
    round_ = tree.rounds.get()
    found = method_proposals.evidence(round_.method_proposal)
    assert [(found[side]["accuracy"], found[side]["calls"]) for side in ("current", "proposed")] == [
        (0, 2),
        (1, 1),
    ]
    assert round_.second_pass.method == method_of(tree) == "auto-playbook-single"
    assert (round_.notes["routing"]["read"], round_.notes["check"]["undone"]) == (4, False)
    export = read_export(b"".join(exports.export_file(versions.freeze(tree, ADA), "json").chunks))
    assert (export.policy.method, export.format_version) == ("auto-playbook-single", 2)
    assert (round_.baseline.method, round_.validation.method) == ("auto", "auto-playbook-single")
    assert undoing.undo_round(tree, 1, ADA).method == method_of(tree) == "auto"
    assert not method_proposals.pending(tree).exists()
    with pytest.raises(Conflict, match="were undone"):
        method_proposals.accept(round_.method_proposal, ADA)


def test_an_undecided_method_lapses_when_a_later_round_proposes_one(
    worker, endpoint, sure_and_wrong, client_for
):
    tree = auto_tree()
    add_card(tree, "Remedy", "MS", "algebra", "Known already.")
    job = worker.wait(learn(tree, sure_and_wrong, endpoint, rounds=2, validation=sure_and_wrong.pk))
    while waiting := rounds.waiting_round(tree):
        rounds.continue_round(waiting, "ada")
        worker.wait(job)
    older, newer = MethodProposal.objects.order_by("pk")
    assert list(method_proposals.pending(tree)) == [newer]
    method_proposals.accept(newer, ADA)
    # Rejecting it from a stale page would bar the tree's own method from later rounds.
    with pytest.raises(Conflict, match="now has auto-playbook-single"):
        method_proposals.reject(older, BEN)
    client = client_for("reviewer")
    page = client.get(f"/rounds/{older.round_id}/").text
    assert ("No longer proposed" in page, "Accept this method" in page) == (True, False)
    assert (
        "auto-playbook-single: One attempt" in client.get(f"/versions/{versions.freeze(tree, ADA).pk}/").text
    )


@pytest.mark.parametrize(
    ("method", "shown", "absent"),
    [
        ("kace", ["5 attempts, and the fallback", "1 in, 0 out", "1 in, 1 out"], "stops earlier"),
        ("auto-kace-lean", ["Up to 3 attempts, and the fallback", "stops earlier", "1 in, 1 out"], "1 in, 0"),
        ("auto-nearest-single", ["Read from the first attempt", ">wrong<"], "No traces"),
    ],
)
def test_the_map_shows_only_the_tiers_of_the_method(
    worker, staged, endpoint, client_for, method, shown, absent
):
    tree = new_tree(method=method, domains=["algebra"])
    worker.wait(learn(tree, puzzles(("algebra", "fallback")), endpoint))
    page = client_for("viewer").get(f"/trees/{tree.pk}/").text
    assert [text for text in (*shown, absent) if text in page] == shown


def test_a_round_of_single_attempts_is_not_estimated_as_tiers(endpoint):
    dataset = puzzles(*[("algebra", "ES")] * 10)
    plans = (
        LearningPlan(new_tree(name, method=name).pk, dataset.pk) for name in ("nearest", "nearest-single")
    )
    tiered, single = (estimates.of_learning(plan, RoleEndpoints(endpoint)).calls.high for plan in plans)
    # In each of the two passes, a problem takes nine attempts fewer.
    assert tiered - single == pytest.approx(2 * 10 * 9)


def test_a_person_decides_the_method_once_and_can_undo_it(worker, endpoint, sure_and_wrong):
    tree = auto_tree()
    add_card(tree, "Remedy", "MS", "algebra", "Known already.")
    job = worker.wait(learn(tree, sure_and_wrong, endpoint, rounds=2, validation=sure_and_wrong.pk))
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    assert ("Another way of reading" in worker.wait(job).notice, method_of(tree)) == (True, "auto")
    mine, stale = MethodProposal.objects.get(), MethodProposal.objects.get()
    for _ in range(2):
        method_proposals.accept(mine, ADA)
    with pytest.raises(Conflict, match="ada has already accepted"):
        method_proposals.reject(stale, BEN)
    assert method_of(tree) == mine.method
    method_proposals.undo(mine, BEN)
    method_proposals.reject(mine, BEN, "Too few attempts.")
    with pytest.raises(Conflict, match="already undone"):
        method_proposals.undo(stale, ADA, seen="accepted")
    while waiting := rounds.waiting_round(tree):
        rounds.continue_round(waiting, "ada")
        worker.wait(job)
    assert mine.method not in [row["method"] for row in findings.methods_tried(tree.rounds.get(number=2))]
    assert method_of(tree) == "auto"


def test_a_method_measured_against_another_one_cannot_be_accepted(worker, endpoint, sure_and_wrong):
    tree = auto_tree()
    worker.wait(learn(tree, sure_and_wrong, endpoint, autopilot=True, validation=sure_and_wrong.pk))
    method_proposals.undo(proposal := MethodProposal.objects.get(), ADA)
    trees.set_method(tree, "no-domain", BEN)
    with pytest.raises(Conflict, match="now has no-domain"):
        method_proposals.accept(proposal, ADA)


@pytest.mark.parametrize(("method", "plan"), [("kace", {}), ("auto", {"as_in_paper": True})])
def test_the_papers_method_stays(worker, staged, endpoint, sure_and_wrong, method, plan):
    tree = new_tree(method=method)
    add_card(tree, "Remedy", "MS", "algebra")
    worker.wait(learn(tree, sure_and_wrong, endpoint, autopilot=True, **plan))
    assert (method_of(tree), staged.prompts("diagnosis"), MethodProposal.objects.count()) == (method, [], 0)


def test_a_method_that_would_pass_the_budget_is_not_tried(worker, endpoint, sure_and_wrong):
    tree = new_tree(method="auto", domains=["algebra"], budget=200)
    for tier in ("MS", "HS"):
        add_card(tree, f"Remedy for {tier}", tier, "algebra", f"{tier} " * 40)
    worker.wait(learn(tree, sure_and_wrong, endpoint, autopilot=True))
    assert [row["method"] for row in findings.methods_tried(tree.rounds.get())] == ["auto", "auto-kace-lean"]


@pytest.mark.parametrize("as_in_paper", [False, True])
def test_autopilot_undoes_a_round_that_harms_other_problems(worker, staged, endpoint, as_in_paper):
    def solver(prompt, body):
        if role_of(prompt) != "solver":
            return script(prompt, body)
        return "\\boxed{777}" if ("#0]" in prompt) == ("Poison" in prompt) else "\\boxed{5}"

    script, staged.script = staged.script, solver
    staged.replies["teacher"], tree = card_reply("Poison"), new_tree(method="playbook")
    worker.wait(
        learn(tree, puzzles(*[("algebra", "ES")] * 3), endpoint, autopilot=True, as_in_paper=as_in_paper)
    )
    assert len(trees.working_tree(tree).cards) == as_in_paper
    assert as_in_paper or "0 of 10 solves were right, and without them 10" in findings.check_summary(
        tree.rounds.get()
    )


def test_autopilot_accepts_no_card_that_its_trials_did_not_reach(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("Untried"), new_tree()
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint, autopilot=True, trial_calls=1))
    assert tree.proposals.get().state == "pending"


def test_a_round_counts_problems_that_the_classifier_sent_past_their_card(worker, staged, endpoint):
    tree = new_tree()
    add_card(tree, "Elsewhere", "MS", "geometry")
    staged.replies["diagnosis"] = lambda prompt: "".join(
        f"<diagnosis><problem>{number}</problem><mistake>Known.</mistake><card>1</card></diagnosis>"
        for number in re.findall(r'<problem number="(\d)"', prompt)
    )
    worker.wait(learn(tree, puzzles(("algebra", "MS"), ("algebra", "MS"), ("geometry", "MS")), endpoint))
    assert findings.routing_summary(tree.rounds.get()) == (
        "Of the 3 problems that have a card of their own, 1 read it in the second pass; "
        "2 went, by the classifier, to a domain that lacks it."
    )


def test_a_reviewer_sees_the_marked_step_and_decides_the_method_in_a_browser(
    worker, staged, endpoint, sure_and_wrong, page_for
):
    staged.replies["diagnosis"] = lambda prompt: diagnosis_reply("A <b>guess</b>.", step="Attempt  at")
    tree = auto_tree()
    job = worker.wait(learn(tree, sure_and_wrong, endpoint, validation=sure_and_wrong.pk))
    page = page_for("reviewer")
    page.visit(f"/trees/{tree.pk}/review/")
    assert page.locator(".diagnosis mark").inner_text() == "Attempt at"
    assert "A <b>guess</b>." in page.locator(".diagnosis").inner_text()
    assert page.get_by_text("4 problems support this").is_visible()
    proposals.accept(tree.proposals.get(), ADA)
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    worker.wait(job)
    page.visit(f"/trees/{tree.pk}/review/")
    stale = page.context.new_page()
    stale.goto(page.url)
    assert "+100.0 points" in page.get_by_label("Proposed method").inner_text()
    page.get_by_role("button", name="Accept this method").click()
    page.get_by_text("method is now auto-playbook-single").wait_for()
    stale.get_by_label("Reason for rejecting the method").press("Enter")
    stale.get_by_text("reviewer has already accepted").wait_for()
    stale.close()
    page.visit(f"/rounds/{tree.rounds.get().pk}/")
    page.get_by_role("button", name="Undo this decision").click()
    page.get_by_text("pending again").wait_for()
    assert method_of(tree) == "auto"


def test_a_step_inside_a_formula_marks_all_of_it_and_is_typeset(worker, staged, endpoint, client_for):
    staged.replies["diagnosis"] = lambda prompt: diagnosis_reply("A guess.", step="191-66")
    staged.replies["teacher"], tree = card_reply("Count both ends"), new_tree()
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    Reply.objects.update(text="There are <b> $n = 191-66$ terms, so $x$.")
    page = client_for("reviewer").get(f"/proposals/{tree.proposals.get().pk}/").text
    assert '&lt;b&gt; <mark><span class="math">n = 191-66</span></mark> terms, so <span' in page


def test_a_lean_tree_files_its_fallback_where_it_reads(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("Read"), new_tree(method="lean")
    worker.wait(learn(tree, puzzles(("algebra", "fallback")), endpoint))
    assert tree.proposals.get().tier == "MS"


def test_a_nearest_trees_proposals_are_measured_as_it_would_read_them(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("Train"), new_tree(method="nearest-single")
    worker.wait(learn(tree, puzzles(("algebra", "ES")), endpoint, trial_calls=32))
    with_it = [prompt for prompt in staged.prompts("solver") if "A fact that holds" in prompt]
    assert len(with_it) == 16 and all("Notes that may help" in prompt for prompt in with_it)
