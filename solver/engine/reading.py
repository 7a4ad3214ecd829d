"""Which cards an attempt reads, and the prompt that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from solver.engine.llm.calls import Messages, user_message
from solver.engine.tree import ANY_DOMAIN, UNIVERSAL, Card, Tree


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
    picker: Literal["router", "embedding"] | None = None

    def cards(self, tree: Tree, tier: str, domain: str) -> tuple[Card, ...]:
        if self.by_tier and tier == "ES":
            return ()
        if self.picker:
            return tree.cards
        block = Block(tier, domain)
        return tuple(
            card
            for card in tree.cards
            if block.shows(
                card.tier if self.by_tier else UNIVERSAL, card.domain if self.by_domain else ANY_DOMAIN
            )
        )

    def owner(self, exit_tier: str, domain: str) -> Block:
        """The block that learns from a failure. HS owns the fallback, since its cards were read last."""
        tier = {"ES": "MS", "fallback": "HS"}.get(exit_tier, exit_tier)
        return Block(tier if self.by_tier else UNIVERSAL, domain if self.by_domain else ANY_DOMAIN)


def block_cards(tree: Tree, tier: str, domain: str) -> tuple[Card, ...]:
    return Reading().cards(tree, tier, domain)


def card_context(tree: Tree, cards: Sequence[Card]) -> str:
    return "\n\n".join([tree.prompts.cards, *(card.text for card in cards)]) if cards else ""


def instructions_for(tree: Tree) -> str:
    """The tree's task and instructions, and the labels to choose from if it has any."""
    labels = "".join(f"\n- {label}" for label in tree.answer_kind.labels)
    parts = (tree.task and f"Task: {tree.task}", tree.prompts.instructions, labels and f"Labels:{labels}")
    return "\n\n".join(filter(None, parts))


def solver_messages(tree: Tree, cards: Sequence[Card], problem: str) -> Messages:
    """Instructions, cards, problem: the order that lets a provider cache the prefix.

    With no cards this is exactly the ES prompt, so card-free methods share their attempts.
    One user message, because some models refuse a system message.
    """
    parts = (instructions_for(tree), card_context(tree, cards), f"Problem:\n{problem}")
    return user_message("\n\n".join(filter(None, parts)))
