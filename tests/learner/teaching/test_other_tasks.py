"""A task that is not mathematics, from its tree to a round."""

import re

import pytest

from cards.models import Tree
from kace_web.demo.simulator import tickets
from kace_web.demo.workspace import add_tickets
from solver.models import Job
from tests.endpoint import role_of
from tests.kace_web.pages.conftest import words
from tests.launching import learn, new_tree, sums
from tests.learner.conftest import card_reply


@pytest.fixture
def dataset(transactional_db):
    return add_tickets({"train": 16, "validation": 4, "test": 4})


def test_a_label_that_never_failed_gets_a_card_once_the_others_have_one(dataset, model, endpoint, worker):
    known, *others = sorted(set(dataset.problems.filter(split="train").values_list("answer", flat=True)))

    def script(prompt, body):
        if role_of(prompt) == "teacher":
            titles = [*re.findall(r"<correct_answer>(.*)<", prompt), *re.findall(r"empty: (.*)\.", prompt)]
            return "".join(card_reply(title, f"Answer {title}.", problems="") for title in titles)
        return f"\\boxed{{{known}}}" if role_of(prompt) == "solver" else None

    model.script, tree = script, new_tree(dataset=dataset, method="playbook")
    worker.wait(learn(tree, dataset, endpoint, opinions=False))
    assert {proposal.title for proposal in tree.proposals.all()} == {known, *others}
    assert {trace.problem.answer for trace in tree.proposals.get(title=known).traces.all()} == {known}


def test_a_round_tells_each_model_its_task_instead_of_mathematics(dataset, model, endpoint, worker):
    tree = new_tree(dataset=dataset, task=tickets.TASK, domains=["goods", "money"])
    assert worker.wait(learn(tree, dataset, endpoint, autopilot=True)).state == "done"
    assert tree.cards.exists() and model.prompts("classifier")
    for role in ("solver", "teacher"):
        assert model.prompts(role) and all(tickets.TASK in prompt for prompt in model.prompts(role))
    lines = "\n".join(model.prompts()).splitlines()
    assert [line for line in lines if "mathemat" in line.lower()] == []


def test_a_model_suggests_the_task_from_the_train_split_alone(client_for, dataset, model, endpoint, worker):
    client = client_for("reviewer")
    asked = client.post("/trees/suggest/", {"dataset": dataset.pk, "endpoint": endpoint.pk}, follow=True)
    job = worker.wait(asked.context["job"])
    assert f"Task: {tickets.TASK}" in words(client.get(f"/jobs/{job.pk}/"))
    (prompt,) = model.prompts()
    assert {problem.split for problem in dataset.problems.all() if problem.text in prompt} == {"train"}

    address = f"/trees/new/?dataset={dataset.pk}&suggestion={job.pk}"
    client.post(address, {field.name: field.value() or "" for field in client.get(address).context["form"]})
    tree = Tree.objects.get()
    assert (tree.task, tree.kind, tree.domains.get().name) == (tickets.TASK, dataset.kind, "general")


def test_an_unreadable_suggestion_says_what_to_do(client_for, dataset, model, endpoint, worker):
    model.script = lambda prompt, body: "<task>Route it.</task>"
    client_for("reviewer").post("/trees/suggest/", {"dataset": dataset.pk, "endpoint": endpoint.pk})
    job = worker.wait(Job.objects.get())
    assert job.state == "paused" and "type the domains" in job.notice


def test_a_tree_is_refused_on_another_kind_and_offered_its_own(client_for, dataset, endpoint):
    client, tree, other = client_for("reviewer"), new_tree(dataset=dataset), sums(2, split="train")
    form = client.get(f"/rounds/new/?tree={tree.pk}").context["form"]
    assert form["dataset"].value() == dataset.pk
    chosen = {field.name: field.value() or "" for field in form} | {"dataset": other.pk}
    assert "is for label answers, but “sums” has math answers" in words(client.post("/rounds/new/", chosen))
    assert not Job.objects.exists()


def test_the_command_creates_a_tree_from_a_suggestion(kace, dataset, endpoint):
    done = kace(
        "tree", "create", "routing", "--for", "tickets", "--suggest-with", "model", "--card-types", "a,b"
    )
    assert done.returncode == 0, done.stderr
    tree = Tree.objects.get()
    assert (tree.task, tree.kind, tree.card_types) == (tickets.TASK, dataset.kind, ["a", "b"])
