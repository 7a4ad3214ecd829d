"""The methods: how many attempts are drawn, what they read, and when to stop."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from solver.engine.reading import Reading
from solver.errors import InvalidInput

FALLBACK = "fallback"
EXITS = ("ES", "MS", "HS", FALLBACK)
MAX_BEST_OF = 64
LEAN_CAP = 5


class Stage(NamedTuple):
    tier: str  # empty for methods without tiers, which never exit early
    attempts: int


LOCKED_TIERS = (Stage("ES", 2), Stage("MS", 3), Stage("HS", 5))
READINGS = {
    "kace": Reading(),
    "no-domain": Reading(by_domain=False),
    "no-difficulty": Reading(by_tier=False),
    "playbook": Reading(by_tier=False, by_domain=False),
    "router": Reading(by_domain=False, picker="router"),
    "embedding": Reading(by_domain=False, picker="embedding"),
}
METHOD_NAMES = ("single", "best-of-5", "tiered", "lean", *READINGS)


@dataclass(frozen=True)
class Method:
    name: str
    stages: tuple[Stage, ...]
    reading: Reading | None = None
    # The locked gates count only a tier's own attempts; lean counts all so far.
    pools_votes: bool = False

    @property
    def needs_tree(self) -> bool:
        return self.name in READINGS


def method_named(name: str) -> Method:
    if name in READINGS:
        return Method(name, LOCKED_TIERS, READINGS[name])
    if name == "tiered":
        return Method(name, LOCKED_TIERS)
    if name == "single":
        return Method(name, (Stage("", 1),))
    if (found := re.fullmatch(r"best-of-([0-9]{1,3})", name)) and 1 <= int(found[1]) <= MAX_BEST_OF:
        return Method(name, (Stage("", int(found[1])),))
    if found := re.fullmatch(r"lean(?:-([2-9]|10))?", name):
        one_by_one = [Stage(tier, 1) for tier, attempts in LOCKED_TIERS[1:] for _ in range(attempts)]
        # One attempt agrees with nothing, so the first two are drawn together.
        stages = (LOCKED_TIERS[0], *one_by_one[: int(found[1] or LEAN_CAP) - 2])
        return Method(name, stages, Reading(), pools_votes=True)
    raise InvalidInput(
        f'There is no method "{name}". Choose single, best-of-N (up to {MAX_BEST_OF}), tiered, lean, '
        f"lean-N (2 to 10), {', '.join(READINGS)}."
    )
