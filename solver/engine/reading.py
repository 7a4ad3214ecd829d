"""Which cards an attempt reads, and the prompt that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from solver.engine.llm.calls import Messages, user_message
from solver.engine.tree import ANY_DOMAIN, UNIVERSAL, Card, Tree

CONTEXT_HEADING = "Context (instructions and messages that came before the problem):"
_PICKED_CARDS = {
    "router": "the cards that a model picks",
    "embedding": "the cards whose embeddings are nearest to the problem's",
    "words": "the few cards whose words are nearest to the problem's",
}


class Block(NamedTuple):
    tier: str
    domain: str

    def __str__(self) -> str:
        return f"{self.tier} · {self.domain}"

    def shows(self, card_tier: str, card_domain: str) -> bool:
        return card_tier in (self.tier, UNIVERSAL) and card_domain in (self.domain, ANY_DOMAIN)


@dataclass(frozen=True)
class Reading:
    """The paper's reading uses both axes. Each ablation drops an axis, or picks from all cards."""

    by_tier: bool = True
    by_domain: bool = True
    picker: Literal["router", "embedding", "words"] | None = None

    @property
    def description(self) -> str:
        if self.picker:
            cards = _PICKED_CARDS[self.picker]
        elif self.by_domain:
            cards = "the cards of the domain that a classifier names"
        else:
            cards = "all the cards of their tier" if self.by_tier else "all the cards"
        return (
            f"Attempts after the first two read {cards}."
            if self.by_tier
            else f"Reads {cards} from the start."
        )

    def place(self, tier: str, domain: str) -> Block:
        """A card's place, as far as it decides which problems read the card."""
        return Block(tier if self.by_tier else UNIVERSAL, domain if self.by_domain else ANY_DOMAIN)

    def cards(self, tree: Tree, tier: str, domain: str) -> tuple[Card, ...]:
        if self.by_tier and tier == "ES":
            return ()
        if self.picker:
            return tree.cards
        block = Block(tier, domain)
        return tuple(card for card in tree.cards if block.shows(*self.place(card.tier, card.domain)))

    def listed(self, tree: Tree, tier: str, domain: str) -> tuple[Card, ...]:
        """For people. A picker may show any card, so a block lists those filed there, and ES all of them."""
        return (Reading() if self.picker and tier != "ES" else self).cards(tree, tier, domain)

    def messages(self, tree: Tree, cards: Sequence[Card], problem: str, context: str = "") -> Messages:
        build = _nearest_messages if self.picker == "words" else solver_messages
        return build(tree, cards, problem, context)

    def owner(self, exit_tier: str, domain: str) -> Block:
        """The block that learns from a failure. HS owns the fallback, since its cards were read last."""
        return self.place({"ES": "MS", "fallback": "HS"}.get(exit_tier, exit_tier), domain)


def block_cards(tree: Tree, tier: str, domain: str) -> tuple[Card, ...]:
    return Reading().cards(tree, tier, domain)


def card_context(tree: Tree, cards: Sequence[Card]) -> str:
    return "\n\n".join([tree.prompts.cards, *(card.text for card in cards)]) if cards else ""


def instructions_for(tree: Tree) -> str:
    """The tree's task and instructions, and the labels to choose from if it has any."""
    labels = "".join(f"\n- {label}" for label in tree.answer_kind.labels)
    parts = (tree.task and f"Task: {tree.task}", tree.prompts.instructions, labels and f"Labels:{labels}")
    return "\n\n".join(filter(None, parts))


def solver_messages(tree: Tree, cards: Sequence[Card], problem: str, context: str = "") -> Messages:
    """Instructions, cards, problem: the order that lets a provider cache the prefix.

    With no cards this is exactly the ES prompt, so card-free methods share their attempts.
    One user message, because some models refuse a system message.
    """
    parts = (instructions_for(tree), card_context(tree, cards), _posed(problem, context))
    return user_message("\n\n".join(filter(None, (*parts, tree.prompts.reminder if cards else ""))))


def _posed(problem: str, context: str) -> str:
    return (f"{CONTEXT_HEADING}\n{context}\n\n" if context else "") + f"Problem:\n{problem}"


def _nearest_messages(tree: Tree, cards: Sequence[Card], problem: str, context: str) -> Messages:
    """Cards that were found for this problem cannot be cached, and a small model heeds them more after it.

    Their "use when" lines are left out, since they have been matched already.
    """
    if not cards:
        return solver_messages(tree, cards, problem, context)
    notes = "\n".join([tree.prompts.picked, *(f"- {card.title}: {card.body}" for card in cards)])
    ending = tree.prompts.reminder or tree.prompts.instructions
    return user_message("\n\n".join((instructions_for(tree), _posed(problem, context), notes, ending)))
