"""A card or a pending proposal as a difference between two trees, which is what can be measured."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from cards import domains
from cards.models import Proposal, Tree
from cards.proposals import Draft
from cards.proposals.decisions import result_of
from solver.engine import tree as engine
from solver.engine.text import digest

PROPOSAL_ROWS = ("domain", "base__domain", "card__current__domain")


@dataclass(frozen=True)
class Change:
    """A card of the tree is the change from nothing to it. A new card has a number that no other has."""

    number: int
    before: Draft | None
    after: Draft | None
    proposal: int | None = None

    @property
    def title(self) -> str:
        return next(side.title for side in (self.after, self.before) if side)

    @classmethod
    def of_card(cls, card: engine.Card) -> "Change":
        return cls(card.number, None, Draft.of(card))

    @classmethod
    def of_proposal(cls, proposal: Proposal, spare_number: int = 0) -> "Change":
        current = proposal.card.current if proposal.card else None
        before = Draft.of(current) if current and current.active else None
        after = None if proposal.action == Proposal.Action.DEPRECATE else result_of(proposal, current)
        return cls(proposal.card.number if proposal.card else spare_number, before, after, proposal.pk)


def changes_of(tree: Tree, content: engine.Tree, proposals: Iterable[Proposal]) -> list[Change]:
    """The proposals, then the cards. A proposal for a domain that is gone cannot be shown to the solver."""
    last = tree.cards.order_by("number").values_list("number", flat=True).last() or 0
    proposed = (Change.of_proposal(each, last + n) for n, each in enumerate(proposals, 1))
    places = (*content.domains, engine.ANY_DOMAIN)
    return [
        *(
            each
            for each in proposed
            if all(side.domain in places for side in (each.before, each.after) if side)
        ),
        *map(Change.of_card, content.cards),
    ]


def numbered(draft: Draft, number: int) -> engine.Card:
    return engine.Card(number=number, **asdict(draft))


class Fingerprints:
    """Tells whether a text and its place are still those that were measured. Renaming a domain keeps them."""

    def __init__(self, tree: Tree) -> None:
        self._method = tree.method
        self._domains = {domain.name: domain.pk for domain in domains.current(tree)}

    def of(self, before: Draft | None, after: Draft | None) -> str:
        return digest(
            [side and [side.text, side.tier, self._domains.get(side.domain)] for side in (before, after)]
        )

    def of_unread(self, card: Draft | None) -> str:
        """That no problem reaches a card holds only under the method that it was found with."""
        return digest([self.of(None, card), self._method])
