"""Finds similar cards. A text's words are hashed into a bit set, which is fast to compare."""

import hashlib
import heapq
import re
import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import QuerySet

from cards.checks.active_cards import active_cards
from cards.models import CardFields, Proposal, Revision, Tree
from solver.prepared import prepared

if TYPE_CHECKING:
    from cards.checks.word_index import WordIndex

BITS = 1024
NEAR_DUPLICATE = 0.75
MIN_OVERLAP_SHOWN = 0.07

# Scripts written without spaces count a character as a word.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+")
_STOP_WORDS = frozenset(
    """a all also always an and any are as at be been before by can do each especially for from has have if in
    into involving is it its may not of on or problem problems rather so such than that the their then there
    these they this those to use using when where which while with you your""".split()  # noqa: SIM905
)


def word_bits(card: CardFields) -> int:
    words = set(WORD.findall(f"{card.title} {card.use_when} {card.body}".casefold())) - _STOP_WORDS
    stems = (word.removesuffix("s") if len(word) > 3 else word for word in words)
    return sum({1 << zlib.crc32(stem.encode()) % BITS for stem in stems})


def overlap(one: int, other: int) -> float:
    """The Jaccard similarity of two texts' word bits: shared words divided by all words."""
    return (one & other).bit_count() / ((one | other).bit_count() or 1)


class SimilarityGroups:
    """Groups a tree's near-duplicate texts as they are written, so that finding one is an index look-up."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @cached_property
    def _known(self) -> "WordIndex":
        from cards.checks.word_index import (
            WordIndex,  # numpy is slow to load, and most decisions need none
        )

        texts = Proposal.objects.filter(tree=self._tree).values_list("similarity_group", "word_bits")
        amended = Revision.objects.filter(card__tree=self._tree, amended=True)
        return WordIndex(
            list(texts.union(amended.values_list("similarity_group", "word_bits"), all=True)), BITS
        )

    def assign(self, card: CardFields, relatives: Iterable[CardFields]) -> None:
        """Sets the word bits and group. `relatives`, the texts it derives from, are tried before a search."""
        bits = word_bits(card)
        card.word_bits = bits.to_bytes(BITS // 8)
        for relative in relatives:
            if overlap(bits, int.from_bytes(relative.word_bits)) >= NEAR_DUPLICATE:
                card.similarity_group = relative.similarity_group
                return
        own = int.from_bytes(hashlib.sha256(f"{self._tree.pk} {card.text}".encode()).digest()[:7])
        card.similarity_group = self._known.nearest(card.word_bits, NEAR_DUPLICATE) or own
        self._known.add(card.similarity_group, card.word_bits)


class Similar(NamedTuple):
    revision: Revision
    overlap: float


def similar_cards(tree: Tree, text: CardFields, *, except_card: int | None, count: int = 3) -> list[Similar]:
    bits = int.from_bytes(text.word_bits)
    others = (card for pk, card in active_cards(tree).by_id.items() if pk != except_card)
    scores = {card.revision: overlap(bits, card.word_bits) for card in others}
    best = [pk for pk in heapq.nlargest(count, scores, scores.__getitem__) if scores[pk] >= MIN_OVERLAP_SHOWN]
    found = {revision.pk: revision for revision in _revisions(*best)}
    return [Similar(found[pk], scores[pk]) for pk in best]


@prepared
def _revisions(*ids: int) -> QuerySet[Revision]:
    return Revision.objects.select_related("card", "domain").filter(pk__in=ids)
