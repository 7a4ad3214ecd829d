import re

import pytest

from cards import versions
from cards.deployments import Choice
from kace_web.models import ServedRequest
from kace_web.traffic import inbox, learning
from solver.datasets.store import NewProblem, add_problems
from solver.errors import Conflict, InvalidInput
from solver.jobs import runs
from solver.models import Dataset, Problem
from tests.exported_tree import ADA, HARD
from tests.launching import learn

WORDS = ("apples", "trains", "coins", "dice", "chords", "primes")


@pytest.fixture
def served(program, keeping):
    return lambda *problem, **options: ServedRequest.objects.get(
        completion_id=program.ask(*problem, **options).id
    )


def test_the_reported_and_the_split_come_first(program, served, keeping):
    wrong = program.ask("easy one")
    split, plain = served(HARD), served("easy two")
    program.tell(wrong, correct=False)
    first, *others = inbox.waiting(keeping.tree)
    assert (first.completion_id, others) == (wrong.id, [split, plain])
    assert (inbox.following(first), inbox.following(plain)) == (split, None)
    inbox.dismiss(plain, "ada")
    program.client.post("/feedback", cast_to=object, body={"id": plain.completion_id, "correct": False})
    assert inbox.waiting(keeping.tree)[0] == plain


def test_a_set_share_is_held_out_and_a_duplicate_stays_with_its_twin(served, keeping):
    inbox.configure(keeping.tree, dataset_name="live", held_out_share=50)
    texts = [f"How many {word} are there, if there are {number} boxes?" for number, word in enumerate(WORDS)]
    problems = [inbox.accept(served(text), "ada") for text in texts[:3]]
    assert [(each.split, each.answer) for each in problems] == [
        ("train", "42"),
        ("test", "42"),
        ("train", "42"),
    ]
    assert inbox.accept(served(texts[1]), "ada") == problems[1]
    assert inbox.accept(served(texts[0].upper()), "ada").split == "train"
    with pytest.raises(InvalidInput, match="already has this problem"):
        inbox.accept(served(texts[1]), "ada", "41")

    inbox.configure(keeping.tree, held_out_share=0)
    add_problems("exam", [NewProblem(texts[4], "42", split="test")], actor="ada")
    leaked = inbox.accept(served(texts[4]), "ada")
    assert list(Problem.objects.withheld()) == [leaked] and learning.next_round(keeping.tree).problems == 3


def test_an_undo_from_a_stale_page_leaves_a_later_decision(served, client_for):
    request, browser = served("easy"), client_for("reviewer")
    address = f"/requests/{request.pk}/decide/"
    shown = browser.post(address, {"answer": "41"}, follow=True).text
    undo = {"undo": "", "seen": re.search(r'name="seen" value="(.*?)"', shown)[1]}
    browser.post(address, undo)
    inbox.accept(request, "bob", "43")
    assert "bob has accepted it since" in browser.post(address, undo, follow=True).text
    assert Problem.objects.get().answer == "43"


def test_a_second_decision_is_refused_and_an_undo_removes_the_problem(served, keeping):
    request = served("And twice that?", before=[{"role": "user", "content": "What is 3 times 7?"}])
    stale = ServedRequest.objects.get()
    assert inbox.accept(request, "ada", "7").text == "User: What is 3 times 7?\n\nUser: And twice that?"
    for decide in (inbox.accept, inbox.dismiss):
        with pytest.raises(Conflict, match="ada has accepted"):
            decide(stale, "bob")
    for _ in range(2):
        inbox.undo(stale, "bob")
        assert list(inbox.waiting(keeping.tree)) == [request] and not Dataset.objects.exists()


def test_a_round_takes_only_what_no_round_has_seen(served, keeping, endpoint, worker):
    old, new = served("How many apples are in 3 boxes?"), served("Count the primes below 20.")
    versions.set_label(keeping.version, "prod", ADA, Choice(endpoint))
    inbox.accept(old, "ada")
    worker.wait(learn(keeping.tree, Dataset.objects.get(), endpoint, autopilot=True))
    with pytest.raises(InvalidInput, match="nothing new"):
        learning.launch(keeping.tree, "ada")
    with pytest.raises(Conflict, match="has used problem"):
        inbox.undo(old, "ada")
    problem = inbox.accept(new, "ada")
    job = worker.wait(learning.launch(keeping.tree, "ada"))
    assert runs.problem_ids(job.rounds.get().first_pass) == [problem.pk]
