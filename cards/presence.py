"""Who has which proposal open, so that reviewers who work at once are given different ones."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from cards.models import Tree

# An open page renews its presence several times within this.
LIFETIME = timedelta(seconds=60)


def enter(tree: Tree, name: str, candidates: Iterable[int]) -> tuple[int | None, list[str]]:
    """Opens the first of the proposals that nobody else has open, or else the very first.

    Returns its id, and the names of the others who have it open.
    """
    now = timezone.now()
    with transaction.atomic():
        # Two people who ask at once take turns. This is no change to the tree, so `locked` would be too much.
        Tree.objects.select_for_update(no_key=True).filter(pk=tree.pk).exists()
        others = tree.presences.filter(seen__gt=now - LIFETIME).exclude(name=name)
        present = list(others.order_by("name").values_list("proposal", "name"))
        taken, chosen = {pk for pk, _ in present}, None
        for pk in candidates:
            chosen = chosen or pk
            if pk not in taken:
                chosen = pk
                break
        if chosen and not tree.presences.filter(name=name).update(proposal=chosen, seen=now):
            tree.presences.create(name=name, proposal_id=chosen, seen=now)
    return chosen, [other for pk, other in present if pk == chosen]
