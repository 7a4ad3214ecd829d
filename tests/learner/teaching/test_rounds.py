from dataclasses import replace

import pytest

from cards import domains, proposals, versions
from cards.checks.flagging import failing
from kace_web.demo.simulator.server import completion
from learner.measuring import curves
from learner.teaching import rounds
from solver.datasets.undoing import delete_dataset
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle
from solver.models import Job
from tests.endpoint import error
from tests.launching import ADA, add_card, evaluate, flags_of, learn, new_tree, report_of, sums
from tests.learner.conftest import card_reply, puzzles


def test_a_round_waits_after_add_and_after_refine(worker, staged, endpoint):
    staged.replies["teacher"] = card_reply("Kept") + card_reply("Undecided", "Quite other words here.")
    staged.replies["curator"] = "<change><id>1</id><action>relocate</action><tier>HS</tier></change>"
    tree = new_tree()
    job = worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    assert (job.state, job.worker, tree.cards.count()) == ("waiting", "", 0)
    proposals.accept(tree.proposals.get(title="Kept"), ADA)
    seen_twice = [rounds.waiting_round(tree), rounds.waiting_round(tree)]
    staged.forget()
    rounds.continue_round(seen_twice[0], "ada")

    assert worker.wait(job).state == "waiting"
    assert all("Kept" in prompt and "Undecided" not in prompt for prompt in staged.prompts("solver"))
    assert len(staged.prompts("solver")) == 3
    with pytest.raises(Conflict):
        rounds.continue_round(seen_twice[1], "ada")
    move = tree.proposals.get(batch__kind="refine")
    assert (move.action, move.tier, move.author_kind, move.state) == ("relocate", "HS", "curator", "pending")
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    assert (worker.wait(job).state, tree.rounds.get().phase) == ("done", "done")
    assert tree.cards.get().current.tier == "MS"


def test_autopilot_accepts_only_what_passes_and_says_who_did(worker, staged, endpoint):
    bodies = {
        "Good": "Squares are never negative.",
        "False": "Every odd number is prime.",
        "Again": "Nothing squared lies below zero.",
    }
    staged.replies["teacher"] = "".join(card_reply(*card) for card in bodies.items())

    def opinion(prompt):
        proposed = prompt.partition("</proposed_card>")[0]
        same = next(
            (line[0] for line in prompt.splitlines() if line[1:7] == ". Good" and "Again" in proposed), "none"
        )
        counterexample = "No: 9 = 3·3." if "False" in proposed else "None found."
        return f"<counterexample>{counterexample}</counterexample><same_as>{same}</same_as>"

    staged.replies["opinion"], tree = opinion, new_tree()
    worker.wait(learn(tree, puzzles(*[("algebra", "MS")] * 2), endpoint, autopilot=True))
    good, false, again = tree.proposals.order_by("pk")
    assert (good.state, good.decider_kind, len(staged.prompts("opinion"))) == ("accepted", "autopilot", 3)
    assert [flag.check for flag in flags_of(false) + flags_of(again)] == ["counterexample", "same"]


def test_autopilot_leaves_a_persons_card_alone(worker, staged, endpoint):
    tree = new_tree()
    card = add_card(tree, "Mine", "MS", "algebra")
    staged.replies["curator"] = "<change><id>1</id><action>deprecate</action></change>"
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint, autopilot=True))
    card.refresh_from_db()
    assert (card.current.active, tree.proposals.get(action="deprecate").state) == (True, "pending")


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (
            card_reply("T", r"If $a<b$ then $\frac{a}{b} \neq \boxed{1}$."),
            r"If $a<b$ then $\frac{a}{b} \neq \boxed{1}$.",
        ),
        (
            "I will write a <card> now.\n```xml\n<CARD>\n<Title>T\n<use when>U\n<body>a &lt; b</body>\n```",
            "a < b",
        ),
        (card_reply("name of the idea", "the fact or method") + card_reply("T", "Real."), "Real."),
        ('Diagnosis: a slip.\n\nCard 1: "T"\n- Use_when: sums\n- Body: Add up.\n- Type: Lemma', "Add up."),
        ("**Card:**\n**Title:** T\n**Body:** Add up.\n**Reason:** A slip.", "Add up."),
        ("<card><title>No body</title></card>" + card_reply("T", "Whole."), "Whole."),
    ],
)
def test_a_messy_reply_still_gives_its_card(worker, staged, endpoint, reply, body):
    staged.replies["teacher"], tree = reply, new_tree()
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint, opinions=False))
    assert (tree.proposals.get().title, tree.proposals.get().body) == ("T", body)
    assert len(staged.prompts("teacher")) == 1


@pytest.mark.parametrize(
    "reply", ["The answer is 5.", completion("", card_reply("Half", "If $x$ is"), "length")]
)
def test_an_unusable_reply_is_asked_for_once_more_and_kept(worker, staged, endpoint, reply):
    staged.replies["teacher"], tree = reply, new_tree()
    assert worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint)).state == "done"
    first, second = staged.prompts("teacher")
    assert "could not be used" in second.removeprefix(first)
    consultation = tree.rounds.get().consultations.get(role="teacher")
    assert (tree.proposals.count(), consultation.prompt) == (0, first)
    assert consultation.fault
    assert "The answer is 5." in consultation.reply or "Half" in consultation.reply


def test_a_teacher_that_is_down_pauses_the_round(worker, staged, endpoint):
    staged.replies["teacher"], tree = lambda prompt: error(500, "Broken"), new_tree()
    job = worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    assert (job.state, "Broken" in job.notice) == ("paused", True)
    staged.replies["teacher"] = card_reply("At last")
    lifecycle.resume(job)
    assert (worker.wait(job).state, tree.proposals.count()) == ("waiting", 1)


def test_a_domain_renamed_during_a_round_loses_no_card(worker, staged, endpoint):
    staged.replies["teacher"], tree = lambda prompt: error(401, "No key"), new_tree()
    job = worker.wait(learn(tree, puzzles(("geometry", "MS")), endpoint))
    domains.rename(tree.domains.get(name="geometry"), "shapes", ADA)
    staged.replies["teacher"] = card_reply("Angles")
    lifecycle.resume(job)
    worker.wait(job)
    assert tree.proposals.get().domain_name == "shapes"


def test_a_tree_learns_in_one_job_at_a_time(endpoint, demo_dataset):
    tree = new_tree()
    job = learn(tree, demo_dataset, endpoint)
    assert learn(tree, demo_dataset, endpoint) == job
    with pytest.raises(Conflict, match="already learning"):
        learn(tree, demo_dataset, endpoint, rounds=2)
    assert Job.objects.count() == 1
    lifecycle.cancel(job, "ada")
    assert learn(tree, demo_dataset, endpoint, rounds=2) != job


def test_a_dataset_without_train_problems_is_refused(endpoint):
    with pytest.raises(InvalidInput, match="no train problems"):
        learn(new_tree(), puzzles(("algebra", "MS", "test")), endpoint)


def test_rounds_are_validated_and_the_best_snapshot_can_be_frozen(worker, endpoint, demo_dataset):
    tree = new_tree()
    worker.wait(learn(tree, demo_dataset, endpoint, rounds=2, autopilot=True, validation=demo_dataset.pk))
    curve = curves.learning_curve(tree)
    assert [point.label for point in curve] == ["Before round 1", "After round 1", "After round 2"]
    (best,) = (point for point in curve if point.best)
    assert best.accuracy == max(point.accuracy for point in curve)
    add_card(tree, "Later", "MS", "algebra")
    assert curves.freeze_point(tree, curve[1].run.pk, ADA).snapshot_id == curve[1].run.snapshot_id
    flips = curves.flips(tree.rounds.get(number=1))
    assert flips.wrong_before + flips.right_before == 30


def test_an_evaluation_says_what_the_tree_has_seen(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("Learned"), new_tree()
    dataset = puzzles(("algebra", "MS"), ("algebra", "ES"))
    worker.wait(learn(tree, dataset, endpoint, autopilot=True))
    report = report_of(worker.wait(evaluate(dataset, endpoint, version=versions.freeze(tree, ADA))))
    assert (report["exposure"]["trained_on"], report["exposure"]["card_sources"], report["set_uses"]) == (
        2,
        1,
        1,
    )
    assert "not a fair test" in report["warnings"][0]


def test_an_opinion_that_parrots_the_format_is_no_counterexample(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("Sound"), new_tree()
    staged.replies["opinion"] = (
        "<counterexample>a failing case, describing what the card wrongly gives for it; none."
    )
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    assert (tree.proposals.get().opinion, flags_of(tree.proposals.get())) == (None, [])


def test_a_round_ends_even_if_its_validation_set_was_deleted(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("Waiting"), new_tree()
    held_out = sums(2, split="validation")
    job = worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint, validation=held_out.pk))
    delete_dataset(held_out)
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    assert (worker.wait(job).state, tree.rounds.get().validation) == ("done", None)


def test_the_teacher_hears_of_a_card_accepted_after_its_pass_began(worker, staged, endpoint):
    staged.replies["teacher"], tree = lambda prompt: error(401, "No key"), new_tree()
    job = worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    add_card(tree, "Latecomer", "MS", "algebra")
    staged.replies["teacher"] = "<no_cards/>"
    lifecycle.resume(job)
    worker.wait(job)
    assert "Latecomer" in staged.prompts("teacher")[-1]


def test_a_retry_during_a_review_teaches_the_failure_and_keeps_the_review(worker, staged, endpoint):
    working, tree = staged.script, new_tree()
    staged.replies["teacher"] = card_reply("First")
    staged.script = lambda prompt, body: (
        error(400, "context length") if "#1]" in prompt else working(prompt, body)
    )
    job = worker.wait(learn(tree, puzzles(("algebra", "MS"), ("algebra", "MS")), endpoint))
    proposals.accept(tree.proposals.get(), ADA)
    staged.script, staged.replies["teacher"] = working, "<no_cards/>"
    staged.forget()
    assert lifecycle.retry_failed(job) == 1
    assert (worker.wait(job).state, rounds.waiting_round(tree).phase) == ("waiting", "review_add")
    (taught,) = staged.prompts("teacher")
    assert "#1]" in taught and "#0]" not in taught
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    assert worker.wait(job).state == "done"


@pytest.mark.parametrize(
    ("tier", "domain", "flagged"),
    [("universal", "algebra", True), ("HS", "any", True), ("MS", "any", False), ("HS", "geometry", False)],
)
def test_a_move_is_flagged_if_a_block_would_then_show_a_card_twice(db, tier, domain, flagged):
    tree = new_tree()
    card, _ = (add_card(tree, "Twin", place, "algebra") for place in ("MS", "HS"))
    moved = replace(proposals.Draft.of(card.current), tier=tier, domain=domain)
    move = proposals.propose(tree, "relocate", ADA, card=card, draft=moved)
    assert (
        bool(flags_of(move))
        == tree.proposals.filter(failing(tree, "duplicate"), pk=move.pk).exists()
        == flagged
    )
