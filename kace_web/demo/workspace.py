"""Fills the demo's data folder: a user, the simulated endpoint, problems, traffic, and a first round."""

from urllib.parse import urlsplit

from cards import trees
from cards.actors import Actor
from kace_web.accounts import users
from kace_web.demo.simulator import server, tickets, topics
from kace_web.demo.traffic import add_traffic
from kace_web.models import Role, User
from learner.plans import LearningPlan, RoleEndpoints
from learner.teaching import rounds
from solver import endpoints
from solver.datasets.store import NewProblem, add_problems
from solver.engine.answers.kinds import AnswerKind
from solver.grading import settings
from solver.models import Dataset, Endpoint

NAME = "demo"
SPLITS = {"train": 120, "validation": 50, "test": 100}
_SOURCE = "Generated for the demo"
TICKETS = "tickets"
TICKET_SPLITS = {"train": 60, "validation": 30, "test": 60}


def generated_problems(splits: dict[str, int]) -> list[NewProblem]:
    names = _split_of_each(splits)
    return [
        NewProblem(made["text"], made["answer"], made["solution"], made["subject"], split=split)
        for made, split in zip(topics.problems(len(names)), names, strict=True)
    ]


def add_tickets(splits: dict[str, int]) -> Dataset:
    names = _split_of_each(splits)
    problems = [
        NewProblem(text, team, split=split)
        for (text, team), split in zip(tickets.problems(len(names)), names, strict=True)
    ]
    dataset = add_problems(TICKETS, problems, source=_SOURCE, actor=NAME).dataset
    grading = settings.Grading(AnswerKind(name="label", labels=tickets.TEAMS))
    settings.configure(dataset, grading, actor=NAME, is_admin=True)
    return dataset


def _split_of_each(splits: dict[str, int]) -> list[str]:
    return [split for split, count in splits.items() for _ in range(count)]


def last_port() -> int:
    """The simulated model's previous port, or 0. It is reused because other programs may point at it."""
    endpoint = Endpoint.objects.filter(model=server.NAME).first()
    return (urlsplit(endpoint.base_url).port or 0) if endpoint else 0


def set_up_demo(url: str) -> User:
    """Updates the endpoint's URL, creates the other data on the first start, and returns the admin."""
    defaults = {"model": server.NAME, "embedding_model": server.NAME, "input_price": 0.5, "output_price": 2}
    endpoint = Endpoint.objects.filter(model=server.NAME).first() or Endpoint(
        name=server.NAME, concurrency=48, **defaults
    )
    endpoint.base_url = url
    endpoints.save(endpoint, same_model=True)
    if user := User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk").first():
        return user
    # These first, because forms choose the newest tree and dataset.
    add_traffic(endpoint, Actor(NAME))
    trees.create(
        TICKETS,
        Actor(NAME),
        dataset=add_tickets(TICKET_SPLITS),
        task=tickets.TASK,
        description="A task that is not mathematics. Launch a round to learn the shop's house rules.",
    )
    dataset = add_problems(NAME, generated_problems(SPLITS), source=_SOURCE, actor=NAME).dataset
    tree = trees.create(NAME, Actor(NAME), description="Learns from the simulated model's mistakes.")
    rounds.launch(LearningPlan(tree.pk, dataset.pk, validation=dataset.pk), RoleEndpoints(endpoint), NAME)
    return users.create_user(NAME, Role.ADMIN)
