"""Who has which proposal open, so that reviewers who work at once are given different ones."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cards.models import Presence, Tree
from solver.prepared import prepared

# An open page renews its presence several times within this.
LIFETIME = timedelta(seconds=60)


def enter(tree: Tree, name: str, candidates: Iterable[int]) -> tuple[int | None, list[str]]:
    """Opens the first of the proposals that nobody else has open, or else the very first.

    Returns its id, and the names of the others who have it open.
    """
    now = timezone.now()
    with transaction.atomic():
        _take_turns(tree.pk)
        present = [(pk, other) for pk, other, seen in _others(tree.pk, name) if seen > now - LIFETIME]
        taken, chosen = {pk for pk, _ in present}, None
        for pk in candidates:
            chosen = chosen or pk
            if pk not in taken:
                chosen = pk
                break
        if chosen and not tree.presences.filter(name=name).update(proposal=chosen, seen=now):
            tree.presences.create(name=name, proposal_id=chosen, seen=now)
    return chosen, [other for pk, other in present if pk == chosen]


@prepared
def _take_turns(tree_id: int) -> QuerySet[Tree, tuple[int]]:
    """For two people who ask at once. This is no change to the tree, so `locked` would be too much."""
    return Tree.objects.select_for_update(no_key=True).filter(pk=tree_id).values_list("pk")


@prepared
def _others(tree_id: int, name: str) -> QuerySet[Presence, tuple[int, str, datetime]]:
    others = Presence.objects.filter(tree=tree_id).exclude(name=name)
    return others.order_by("name").values_list("proposal", "name", "seen")
