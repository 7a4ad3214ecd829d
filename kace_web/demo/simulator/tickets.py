"""The demo's second task: routing support tickets by house rules that no model could guess."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

TASK = "Send a customer's message to the team that handles it."
_ITEMS = ("kettle", "desk lamp", "rucksack", "camera", "blender", "tent", "keyboard", "raincoat", "radio")
_OPENINGS = ("Hello.", "Good morning, I need help.", "This is urgent!", "Sorry to bother you.", "Hi team,")


@dataclass(frozen=True)
class Rule:
    complaint: str
    team: str
    tempting: str
    title: str
    use_when: str
    body: str


RULES = (
    Rule(
        "arrived with its box crushed, and I want my money back",
        "shipping",
        "returns",
        "Damage in transit goes to shipping",
        "Something arrived damaged, even if a refund is asked for.",
        "Choose shipping, which claims from the carrier. Returns handles only undamaged goods.",
    ),
    Rule(
        "went back to you last month, but no refund has reached my card",
        "billing",
        "returns",
        "A late refund goes to billing",
        "The goods were sent back already, and the money is missing.",
        "Choose billing. Returns closes its case once the parcel is in.",
    ),
    Rule(
        "shows up in my orders although I never bought it",
        "security",
        "billing",
        "An unknown order goes to security",
        "The customer denies having placed an order.",
        "Choose security, not billing: somebody else may be using the account.",
    ),
    Rule(
        "is not the colour that I ordered",
        "returns",
        "shipping",
        "A wrong variant goes to returns",
        "The right product came in the wrong colour or size.",
        "Choose returns, which arranges the exchange. Shipping handles only loss and damage.",
    ),
)
TEAMS = tuple(sorted(rule.team for rule in RULES))


def recognise(text: str) -> Rule | None:
    return next((rule for rule in RULES if rule.complaint in text), None)


def answer(rule: Rule, context: str, rng: random.Random) -> str:
    right = rng.random() < (0.95 if rule.title in context else 0.35)
    team = rule.team if right else rng.choice([rule.tempting, *(each for each in TEAMS if each != rule.team)])
    return f"This reads like a matter for {team}.\n\n\\boxed{{{team}}}"


def problems(count: int) -> Iterator[tuple[str, str]]:
    """Always the same messages, each with its team."""
    rng = random.Random(0)
    for opening, item, rule in rng.sample(list(product(_OPENINGS, _ITEMS, RULES)), count):
        yield _message(opening, item, rule, rng), rule.team


def message(rule: Rule, rng: random.Random) -> str:
    return _message(rng.choice(_OPENINGS), rng.choice(_ITEMS), rule, rng)


def _message(opening: str, item: str, rule: Rule, rng: random.Random) -> str:
    return f"{opening} Order {rng.randrange(10_000, 99_999)}: the {item} {rule.complaint}."
