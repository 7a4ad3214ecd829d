"""ADD diagnoses from whole attempts, and then writes merged cards from the diagnoses."""

import re

import pytest

from learner.teaching import opinions
from solver.datasets import editing, suspects
from solver.jobs import lifecycle
from solver.models import Trace
from tests.endpoint import error, role_of
from tests.launching import add_card, learn, new_tree
from tests.learner.conftest import card_reply, diagnosis_reply, puzzles


def with_working(staged, working):
    script = staged.script

    def solver(prompt, body):
        reply = script(prompt, body)
        return f"{working}\n{reply}" if role_of(prompt) == "solver" else reply

    staged.script = solver


def lines(count):
    return "\n".join(f"Line {number} of the working follows from the last." for number in range(count))


def test_a_prompt_holds_as_many_failures_as_fit_uncut_and_no_drawing(worker, staged, endpoint):
    with_working(staged, lines(300))
    dataset = puzzles(*[("algebra", "MS")] * 6)
    dataset.problems.update(solution="Draw it. [asy]draw((0,0)--(1,1));[/asy] Then count.")
    worker.wait(learn(new_tree(), dataset, endpoint))
    prompts = staged.prompts("diagnosis")
    assert sum(prompt.count("<statement>") for prompt in prompts) == 6
    assert all(prompt.count(lines(300)) == prompt.count("<wrong_attempt>") > 0 for prompt in prompts)
    assert all(
        "Draw it. [a drawing] Then count." in prompt and "left out" not in prompt for prompt in prompts
    )


def test_a_long_attempt_is_read_in_parts_until_the_mistake_is_found(worker, staged, endpoint):
    def teacher(prompt):
        if "Line 400 of" in prompt:
            return diagnosis_reply("It does not follow.", step="Line 400 of the working")
        return diagnosis_reply("Sound so far.", cause="later")

    with_working(staged, lines(900))
    staged.replies["diagnosis"], tree = teacher, new_tree()
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint, prompt_limit=9000))
    prompts = staged.prompts("diagnosis")
    read = [int(number) for number in re.findall(r"Line (\d+) of the working follows", "".join(prompts))]
    assert read == list(range(len(read)))
    assert 400 < len(read) < 900
    assert max(map(len, prompts)) <= 9000
    assert "Sound so far." in prompts[1]
    assert tree.rounds.get().diagnoses.get().step == "Line 400 of the working"
    assert tree.rounds.get().notes["add"]["in_parts"] == 1


def test_a_problem_that_came_right_in_the_end_is_shown_beside_its_right_attempt(worker, staged, endpoint):
    dataset, tree = puzzles(("algebra", "MS")), new_tree()
    dataset.problems.update(answer="5")
    worker.wait(learn(tree, dataset, endpoint))
    (prompt,) = staged.prompts("diagnosis")
    assert ("<right_attempt>" in prompt, "\\boxed{1000}" in prompt) == (True, True)
    assert tree.rounds.get().notes["add"]["recovered"] == 1


def test_a_failure_that_a_reply_skips_is_asked_about_alone(worker, staged, endpoint):
    staged.replies["diagnosis"], tree = diagnosis_reply("Only the first."), new_tree()
    worker.wait(learn(tree, puzzles(*[("algebra", "MS")] * 3), endpoint))
    assert [prompt.count("<statement>") for prompt in staged.prompts("diagnosis")] == [3, 1, 1]
    assert tree.rounds.get().diagnoses.count() == 3


def test_a_doubted_problem_is_listed_until_it_is_corrected_and_makes_no_card(
    worker, staged, endpoint, client_for
):
    staged.replies["diagnosis"] = diagnosis_reply("It is 5.", 1, "answer") + diagnosis_reply(
        "Typo.", 2, "slip"
    )
    dataset, tree = puzzles(*[("algebra", "fallback")] * 2), new_tree()
    worker.wait(learn(tree, dataset, endpoint))
    assert not staged.prompts("teacher")
    assert sorted(tree.rounds.get().notes["add"]["set_aside"].values()) == [1, 1]
    (suspect,) = suspects.describe(suspects.suspected(dataset))
    assert ("#0]" in suspect.problem.text, suspect.doubt.reason) == (
        True,
        "The given answer is wrong. It is 5.",
    )
    client, address = client_for("reviewer"), f"/datasets/{dataset.pk}/suspected/"
    assert "Use this answer" in client.get(address).text
    Trace.objects.update(correct=True)  # as if it had come right in the end
    page = client.get(address).text
    assert ("It is 5." in page, "Use this answer" in page) == (True, False)
    editing.correct_answer(suspect.problem, "5", actor="ada")
    assert suspects.suspected(dataset) == []


def test_a_later_prompt_extends_a_draft_even_after_a_pause(worker, staged, endpoint):
    first = card_reply("Merged", "Narrow.", "1, 2, 3")
    staged.replies["teacher"] = lambda prompt: error(401, "No key") if "(id 1)" in prompt else first
    tree = new_tree()
    job = worker.wait(learn(tree, puzzles(*[("algebra", "MS")] * 10), endpoint))
    assert (job.state, tree.proposals.count()) == ("paused", 0)
    staged.forget()
    staged.replies["teacher"] = "<card><draft>1</draft><body>Broad.</body><problems>2</problems></card>"
    lifecycle.resume(job)
    worker.wait(job)
    proposal = tree.proposals.get()
    assert (proposal.title, proposal.body, proposal.traces.count()) == ("Merged", "Broad.", 4)
    assert (len(staged.prompts("diagnosis")), len(staged.prompts("teacher"))) == (0, 1)


@pytest.mark.parametrize(
    ("wider", "as_in_paper", "place"),
    [
        ("both", False, ("universal", "any")),
        ("universal", False, ("universal", "algebra")),
        ("universal, any, both or none", False, ("MS", "algebra")),
        ("both", True, ("MS", "algebra")),
    ],
)
def test_the_teacher_may_widen_a_place_except_in_a_reproduction(
    worker, staged, endpoint, wider, as_in_paper, place
):
    staged.replies["teacher"] = card_reply("Wide").replace("</card>", f"<wider>{wider}</wider></card>")
    worker.wait(learn(tree := new_tree(), puzzles(("algebra", "MS")), endpoint, as_in_paper=as_in_paper))
    assert tree.proposals.get().block == place


def test_cards_are_shorter_for_a_solver_that_writes_little(worker, staged, endpoint):
    worker.wait(learn(new_tree(), puzzles(("algebra", "MS")), endpoint))
    with_working(staged, lines(100))
    worker.wait(learn(new_tree("other"), puzzles(("geometry", "fallback"), name="more"), endpoint))
    sizes = [re.search(r"at most (\d+) characters", prompt)[1] for prompt in staged.prompts("teacher")]
    assert sizes == ["300", "700"]


def test_the_curator_gets_attempts_that_read_the_card_and_its_flags(worker, staged, endpoint):
    tree = new_tree()
    card = add_card(tree, "Doubted", "MS", "algebra")
    card.proposals.update(faults={"counterexample": "It fails for 9."})
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    (prompt,) = staged.prompts("curator")
    assert re.findall(r"This one read (.*)\.\)", prompt) == ["card 1"]
    assert "Flagged, counterexample: It fails for 9." in prompt


@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_and_a_move_of_one_card_both_survive(worker, staged, endpoint, order):
    tree = new_tree()
    add_card(tree, "Both", "MS", "algebra")
    changes = ["<action>edit</action><body>Better.</body>", "<action>relocate</action><tier>HS</tier>"]
    staged.replies["curator"] = "".join(f"<change><id>1</id>{change}</change>" for change in changes[::order])
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    proposal = tree.proposals.get(state="pending")
    assert (proposal.action, proposal.body, proposal.tier) == ("edit", "Better.", "HS")


@pytest.mark.parametrize(
    ("said", "is_nothing"),
    [
        ("No outright counterexample", True),
        ("There is no genuine counter-example here.", True),
        ("I could not find a counterexample.", True),
        ("No: 9 = 3·3.", False),
        ("For n = 2 it does not find a root.", False),
    ],
)
def test_saying_that_there_is_no_counterexample_raises_no_flag(said, is_nothing):
    assert bool(opinions.NOTHING.match(said)) == is_nothing
