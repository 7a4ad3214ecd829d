"""Which texts share their words. A text's words are hashed to bits, so that thousands compare at once."""

import hashlib
import heapq
import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from cards.models import CardFields, Proposal, Revision, Tree

BITS = 1024
NEAR_DUPLICATE = 0.75
WORTH_SHOWING = 0.08

# Scripts written without spaces count a character as a word.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+")
_FILLER = frozenset(
    """a all also always an and any are as at be been before by can do each especially for from has have if in
    into involving is it its may not of on or problem problems rather so such than that the their then there
    these they this those to use using when where which while with you your""".split()  # noqa: SIM905
)


def fingerprint(card: CardFields) -> int:
    words = set(WORD.findall(f"{card.title} {card.use_when} {card.body}".casefold())) - _FILLER
    stems = (word.removesuffix("s") if len(word) > 3 else word for word in words)
    return sum({1 << zlib.crc32(stem.encode()) % BITS for stem in stems})


def overlap(one: int, other: int) -> float:
    """The share of two fingerprints' words that both have."""
    return (one & other).bit_count() / ((one | other).bit_count() or 1)


class Families:
    """Sorts a tree's texts into families of near-duplicates, once, so that finding one later is a look-up."""

    def __init__(self, tree: Tree) -> None:
        texts = Proposal.objects.filter(tree=tree).values_list("family", "fingerprint")
        amended = Revision.objects.filter(card__tree=tree, amended=True).values_list("family", "fingerprint")
        self._tree = tree
        self._by_length: dict[int, dict[int, int]] = {}
        for family, stored in texts.union(amended, all=True):
            bits = int.from_bytes(stored)
            self._by_length.setdefault(bits.bit_count(), {})[bits] = family

    def assign(self, card: CardFields) -> None:
        bits = fingerprint(card)
        card.fingerprint = bits.to_bytes(BITS // 8)
        own = int.from_bytes(hashlib.sha256(f"{self._tree.pk} {card.text}".encode()).digest()[:7])
        card.family = (self._nearest(bits) if bits else None) or own
        self._by_length.setdefault(bits.bit_count(), {})[bits] = card.family

    def _nearest(self, bits: int) -> int | None:
        length = bits.bit_count()
        for other_length in sorted(self._by_length, key=lambda other: abs(other - length)):
            needed = (length + other_length) * NEAR_DUPLICATE / (1 + NEAR_DUPLICATE)
            if needed <= min(length, other_length):
                for other, family in self._by_length[other_length].items():
                    if (bits & other).bit_count() >= needed:
                        return family
        return None


def likeness(bits: int, others: Mapping[int, int]) -> dict[int, float]:
    """From 0 to 1 for each other text. A shared word counts for more the fewer texts have it."""
    shared = {key: _ones(bits & other) for key, other in others.items()}
    holders = Counter(chain.from_iterable(shared.values()))
    weights = {bit: math.log((len(others) + 2) / max(holders[bit], 1)) ** 2 for bit in _ones(bits)}
    whole, length = sum(weights.values()), bits.bit_count()
    return {
        key: sum(map(weights.__getitem__, ones)) / whole * math.sqrt(min(length / others[key].bit_count(), 1))
        for key, ones in shared.items()
        if ones
    }


def _ones(bits: int) -> list[int]:
    found = []
    while bits:
        found.append(top := bits.bit_length() - 1)
        bits ^= 1 << top
    return found


class Similar(NamedTuple):
    revision: Revision
    likeness: float


def similar_cards(tree: Tree, text: CardFields, *, except_card: int | None, count: int = 3) -> list[Similar]:
    active = Revision.objects.filter(current_of__tree=tree, active=True).exclude(card=except_card or 0)
    others = {pk: int.from_bytes(stored) for pk, stored in active.values_list("pk", "fingerprint")}
    scores = likeness(int.from_bytes(text.fingerprint), others)
    best = [pk for pk in heapq.nlargest(count, scores, scores.__getitem__) if scores[pk] >= WORTH_SHOWING]
    found = Revision.objects.select_related("card", "domain").in_bulk(best)
    return [Similar(found[pk], scores[pk]) for pk in best]
