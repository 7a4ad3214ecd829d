"""How much each block shows, against the tree's budget."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from django.db.models import Sum

from cards.models import Revision, Tree
from solver.engine import tree as engine
from solver.engine.reading import Block
from solver.errors import InvalidInput

READING_TIERS = ("MS", "HS")

# Characters gained or lost by the cards filed at each place. A place may be universal, or in any domain.
Growth = Sequence[tuple[Block, int]]


class OverBudget(InvalidInput):
    """A change would make a block show more than the budget allows."""


@dataclass(frozen=True)
class SizeChange:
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

    def __init__(self, domains: Iterable[str], budget: int | None, filed: Growth) -> None:
        self.budget = budget
        self.blocks = [Block(tier, domain) for domain in domains for tier in READING_TIERS]
        self._showing: dict[Block, list[Block]] = {}
        self.shown = self._spread(filed)

    @classmethod
    def of(cls, tree: Tree) -> Self:
        sums = (
            Revision.objects.filter(current_of__tree=tree, active=True)
            .values_list("tier", "domain__name")
            .annotate(Sum("size"))
        )
        domains = tree.domains.filter(retired=False).values_list("name", flat=True)
        filed = [(Block(tier, domain or engine.ANY_DOMAIN), size) for tier, domain, size in sums]
        return cls(domains, tree.budget, filed)

    def showing(self, place: Block) -> list[Block]:
        if place not in self._showing:
            self._showing[place] = [block for block in self.blocks if block.shows(*place)]
        return self._showing[place]

    def effects(self, growth: Growth) -> list[SizeChange]:
        """What a change does to each block that it touches, the fullest first."""
        effects = [
            SizeChange(block, self.shown[block], self.shown[block] + change, self.budget)
            for block, change in self._spread(growth).items()
        ]
        return sorted(effects, key=lambda effect: (-effect.excess, -effect.after))

    def exceeded(self, growth: Growth) -> bool:
        """Shrinking is always allowed, even in a block that stays over the budget."""
        changes = self._spread(growth).items()
        budget = self.budget or math.inf
        return any(change > 0 and self.shown[block] + change > budget for block, change in changes)

    def overflow(self, growth: Growth) -> SizeChange | None:
        return self.effects(growth)[0] if self.exceeded(growth) else None

    def check(self, growth: Growth) -> None:
        if effect := self.overflow(growth):
            raise OverBudget(f"{effect} Shorten or deprecate a card there, or raise the tree's budget.")

    def add(self, growth: Growth) -> None:
        self.shown.update(self._spread(growth))

    def _spread(self, growth: Growth) -> Counter[Block]:
        spread: Counter[Block] = Counter()
        for place, characters in growth:
            for block in self.showing(place):
                spread[block] += characters
        return spread

    def fullest(self, place: Block) -> int:
        return max((self.shown[block] for block in self.showing(place)), default=0)


def room(content: engine.Tree, block: Block) -> int | None:
    """The characters that one more card filed there may take. None where there is no budget."""
    if content.policy.budget is None:
        return None
    filed = [(Block(card.tier, card.domain), len(card.text)) for card in content.cards]
    return max(
        content.policy.budget - BudgetUsage(content.domains, content.policy.budget, filed).fullest(block), 0
    )
