"""The word bits of each tree's active cards, kept in memory so that a page reads only the new revisions.

Revisions never change, and are written under the tree's lock, so a tree's arrive in the order of their ids.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from cards.models import Revision, Tree


class _Read(NamedTuple):
    """Replaced whole and never changed, since threads share it."""

    newest: int
    created: datetime | None
    by_card: dict[int, tuple[int, int]]


_NOTHING = _Read(0, None, {})
_by_tree: dict[int, _Read] = {}


def active_words(tree: Tree) -> Mapping[int, tuple[int, int]]:
    """By card id, the id of its current revision and that revision's word bits."""
    _by_tree[tree.pk] = read = _caught_up(tree, _by_tree.get(tree.pk, _NOTHING))
    return read.by_card


def _caught_up(tree: Tree, known: _Read) -> _Read:
    since = Revision.objects.filter(card__tree=tree, pk__gte=known.newest).order_by("pk")
    rows = list(since.values_list("pk", "created", "card", "active", "word_bits"))
    if known.newest and (not rows or rows[0][:2] != (known.newest, known.created)):
        # What was read has been rolled back.
        return _caught_up(tree, _NOTHING)
    if not rows:
        return known
    by_card = dict(known.by_card)
    for pk, _, card, active, word_bits in rows:
        if active:
            by_card[card] = pk, int.from_bytes(word_bits)
        else:
            by_card.pop(card, None)
    return _Read(*rows[-1][:2], by_card)
