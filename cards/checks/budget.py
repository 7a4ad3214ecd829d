"""Counts the characters that each block shows, and checks changes against the tree's budget."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from cards.checks.active_cards import active_cards
from cards.domain_names import all_domains
from cards.models import Tree
from solver.engine import tree as engine
from solver.engine.policy import reading_of
from solver.engine.reading import Block, Reading
from solver.errors import InvalidInput

READING_TIERS = ("MS", "HS")

# Characters gained or lost at each place. A place's tier may be "universal", and its domain "any".
SizeDeltas = Sequence[tuple[Block, int]]


class OverBudget(InvalidInput):
    """A change would make a block show more than the budget allows."""


@dataclass(frozen=True)
class SizeChange:
    """One block's size, in characters, before and after a change."""

    block: Block
    before: int
    after: int
    budget: int | None

    @property
    def change(self) -> int:
        return self.after - self.before

    @property
    def excess(self) -> int:
        return max(self.after - self.budget, 0) if self.budget and self.change > 0 else 0

    def __str__(self) -> str:
        return f"{self.block} would show {self.after:,} characters, {self.excess:,} over its budget."


class BudgetUsage:
    """The characters that each block shows."""

    def __init__(self, domains: Iterable[str], budget: int | None, placed: SizeDeltas, method: str) -> None:
        self.budget = budget
        reading = reading_of(method)
        # A picker shows a few cards from anywhere, so only their places limit how many there are.
        self._reading = Reading() if reading.picker else reading
        self.blocks = [Block(tier, domain) for domain in domains for tier in READING_TIERS]
        self._showing: dict[Block, list[Block]] = {}
        self.shown = self._by_block(placed)

    @classmethod
    def of(cls, tree: Tree) -> Self:
        sizes, domains = active_cards(tree).sizes, all_domains(tree.pk)
        names = {None: engine.ANY_DOMAIN} | {domain.pk: domain.name for domain in domains}
        placed = [(Block(tier, names[domain]), size) for (tier, domain), size in sizes.items()]
        return cls([each.name for each in domains if not each.retired], tree.budget, placed, tree.method)

    def showing(self, place: Block) -> list[Block]:
        """The blocks that show a card at this place."""
        if place not in self._showing:
            read_at = self._reading.place(*place)
            self._showing[place] = [block for block in self.blocks if block.shows(*read_at)]
        return self._showing[place]

    def size_changes(self, deltas: SizeDeltas) -> list[SizeChange]:
        """The size change of each affected block, the fullest first."""
        size_changes = [
            SizeChange(block, self.shown[block], self.shown[block] + change, self.budget)
            for block, change in self._by_block(deltas).items()
        ]
        return sorted(size_changes, key=lambda size: (-size.excess, -size.after))

    def exceeded(self, deltas: SizeDeltas) -> bool:
        """Shrinking is always allowed, even in a block that stays over the budget."""
        changes = self._by_block(deltas).items()
        budget = self.budget or math.inf
        return any(change > 0 and self.shown[block] + change > budget for block, change in changes)

    def overflow(self, deltas: SizeDeltas) -> SizeChange | None:
        return self.size_changes(deltas)[0] if self.exceeded(deltas) else None

    def check(self, deltas: SizeDeltas) -> None:
        if size := self.overflow(deltas):
            raise OverBudget(f"{size} Shorten or deprecate a card there, or raise the tree's budget.")

    def add(self, deltas: SizeDeltas) -> None:
        self.shown.update(self._by_block(deltas))

    def _by_block(self, deltas: SizeDeltas) -> Counter[Block]:
        spread: Counter[Block] = Counter()
        for place, characters in deltas:
            for block in self.showing(place):
                spread[block] += characters
        return spread

    def fullest(self, place: Block) -> int:
        return max((self.shown[block] for block in self.showing(place)), default=0)


def _usage(content: engine.Tree, method: str) -> BudgetUsage:
    placed = [(Block(card.tier, card.domain), len(card.text)) for card in content.cards]
    return BudgetUsage(content.domains, content.policy.budget, placed, method)


def room(content: engine.Tree, block: Block) -> int | None:
    """The characters left for one more card in this block. None if the tree has no budget."""
    if content.policy.budget is None:
        return None
    return max(content.policy.budget - _usage(content, content.policy.method).fullest(block), 0)


def fits(content: engine.Tree, method: str) -> bool:
    """Whether every block would keep to the budget if the tree were read by this method."""
    return max(_usage(content, method).shown.values(), default=0) <= (content.policy.budget or math.inf)
