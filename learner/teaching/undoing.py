"""Undoes a round: its changes to the cards, and its change of method."""

from dataclasses import dataclass

from cards import proposals
from cards.actors import Actor
from cards.history import locked
from cards.models import Proposal, Tree
from learner.models import MethodProposal
from learner.teaching import method_proposals


@dataclass(frozen=True)
class RoundUndone:
    """Card numbers, as `proposals.undo_round` gives them, and the method that the tree went back to."""

    undone: list[int]
    kept: list[int]
    method: str | None


def undo_round(tree: Tree, number: int, actor: Actor) -> RoundUndone:
    with locked(tree.pk) as tree:
        accepted = MethodProposal.objects.filter(state=Proposal.State.ACCEPTED, method=tree.method)
        if change := accepted.filter(round__tree=tree, round__number=number).first():
            method_proposals.undo(change, actor)
        cards = proposals.undo_round(tree, number, actor)
    return RoundUndone(cards.undone, cards.kept, change.old_method if change else None)
