"""What the checks need of each tree's active cards, kept in memory so that only new revisions are read.

Revisions never change, and are written under the tree's lock, so a tree's arrive in the order of their ids.
"""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from cards.models import Revision, Tree
from solver.prepared import prepared

Place = tuple[str, int | None]  # a tier, and the id of a domain or None for any


class ActiveCard(NamedTuple):
    revision: int
    word_bits: int
    place: Place
    size: int


class ActiveCards(NamedTuple):
    """Replaced whole and never changed, since threads share it."""

    by_id: dict[int, ActiveCard]
    sizes: Counter[Place]
    newest: int = 0
    created: datetime | None = None


_NOTHING = ActiveCards({}, Counter())
_by_tree: dict[int, ActiveCards] = {}


def active_cards(tree: Tree) -> ActiveCards:
    """As the database has them now."""
    _by_tree[tree.pk] = found = _caught_up(tree, _by_tree.get(tree.pk, _NOTHING))
    return found


@prepared
def _revisions_from(tree_id: int, first: int) -> QuerySet[Revision, Any]:
    since = Revision.objects.filter(card__tree=tree_id, pk__gte=first).order_by("pk")
    return since.values_list("pk", "created", "card", "active", "word_bits", "tier", "domain", "size")


def _caught_up(tree: Tree, known: ActiveCards) -> ActiveCards:
    rows = _revisions_from(tree.pk, known.newest)
    if known.newest and (not rows or rows[0][:2] != (known.newest, known.created)):
        # What was read last has been rolled back, or is not committed yet.
        return _caught_up(tree, _NOTHING)
    if not rows or rows[-1][0] == known.newest:
        return known
    by_id, sizes = dict(known.by_id), known.sizes.copy()
    for pk, _, card, active, word_bits, tier, domain, size in rows:
        if old := by_id.pop(card, None):
            sizes[old.place] -= old.size
        if active:
            by_id[card] = ActiveCard(pk, int.from_bytes(word_bits), (tier, domain), size)
            sizes[tier, domain] += size
    return ActiveCards(by_id, +sizes, *rows[-1][:2])
