"""The methods: how many attempts are drawn, what they read, and when to stop."""

import re
from collections import Counter
from dataclasses import dataclass, replace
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
    "nearest": Reading(by_tier=False, by_domain=False, picker="words"),
}
METHOD_NAMES = ("single", "best-of-5", "tiered", "lean", *READINGS)
AUTO = "auto"
TREE_METHODS = (AUTO, *READINGS)


@dataclass(frozen=True)
class Method:
    name: str
    stages: tuple[Stage, ...]
    reading: Reading | None = None
    # The locked gates count only a tier's own attempts; lean counts all so far.
    pools_votes: bool = False

    @property
    def needs_tree(self) -> bool:
        return self.reading is not None and not self.name.startswith("lean")

    @property
    def is_auto(self) -> bool:
        """Whether a round may propose another method for the tree."""
        return self.name.split("-")[0] == AUTO

    @property
    def attempts(self) -> Counter[str]:
        """The most that it draws at each of its tiers, in their order."""
        return Counter(stage.tier for stage in self.stages for _ in range(stage.attempts))

    @property
    def description(self) -> str:
        most = self.attempts.total()
        if self.pools_votes:
            attempts = f"2 attempts, then one at a time until an answer leads, up to {most}."
        elif self.stages == LOCKED_TIERS:
            attempts = "2 attempts, then 3, then 5, stopping on agreement."
        else:
            attempts = "One attempt." if most == 1 else f"{most} attempts."
        return f"{attempts} {self.reading.description if self.reading else 'No cards are read.'}"


def method_named(name: str) -> Method:
    """A reading may end in -lean or -single. "auto-NAME" is an auto tree that has moved on to NAME."""
    plain = "kace" if name == AUTO else name.removeprefix(f"{AUTO}-")
    method = _without_reading(plain) or _with_reading(plain)
    if method and (plain == name or method.reading):
        return replace(method, name=name)
    raise InvalidInput(
        f'There is no method "{name}". Choose single, best-of-N (up to {MAX_BEST_OF}), tiered, lean, '
        f"lean-N (2 to 10), {', '.join(TREE_METHODS)}. A method that reads cards may end in -lean, "
        "and in -single if its first attempt reads them."
    )


def reading_of(method: str) -> Reading:
    """How a tree with this method is read. A method that reads no cards leaves them filed as the paper's."""
    return method_named(method).reading or Reading()


def _without_reading(name: str) -> Method | None:
    if name == "tiered":
        return Method(name, LOCKED_TIERS)
    if name == "single":
        return Method(name, (Stage("", 1),))
    if (found := re.fullmatch(r"best-of-([0-9]{1,3})", name)) and 1 <= int(found[1]) <= MAX_BEST_OF:
        return Method(name, (Stage("", int(found[1])),))
    return None


def _with_reading(name: str) -> Method | None:
    if name in READINGS:
        return Method(name, LOCKED_TIERS, READINGS[name])
    if found := re.fullmatch(rf"(?:({'|'.join(READINGS)})-)?lean(?:-([2-9]|10))?", name):
        one_by_one = [Stage(tier, 1) for tier, attempts in LOCKED_TIERS[1:] for _ in range(attempts)]
        # One attempt agrees with nothing, so the first two are drawn together.
        stages = (LOCKED_TIERS[0], *one_by_one[: int(found[2] or LEAN_CAP) - 2])
        return Method(name, stages, READINGS[found[1] or "kace"], pools_votes=True)
    reading = READINGS.get(name.removesuffix("-single"))
    return Method(name, (Stage("", 1),), reading) if reading and not reading.by_tier else None
