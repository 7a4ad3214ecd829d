"""Finds the cards whose words are nearest to a problem's, by TF-IDF. It needs no model."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from solver.engine.tree import Card

NEAREST = 3
# A card that is much farther than the nearest is left out: a small model often follows it all the same.
_SHARE_OF_NEAREST = 0.6
_GRAM = 4
# Scripts that put no spaces between words: Thai, kana and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def _terms(text: str) -> Counter[str]:
    """Pieces of words, so that "itchy" meets "itching" in any language."""
    terms: Counter[str] = Counter()
    for word in re.findall(r"[^\W\d_]+", text.casefold()):
        size, padded = 2 if _UNSPACED.search(word) else _GRAM, f" {word} "
        terms.update(padded[start : start + size] for start in range(len(padded) - size + 1))
    return terms


class NearestCards:
    def __init__(self, cards: Sequence[Card]) -> None:
        self._cards = cards
        # The body may name what the card is not for, so it counts only where nothing says when to use it.
        terms = [_terms(f"{card.title} {card.use_when or card.body}") for card in cards]
        holders = Counter(term for held in terms for term in held)
        self._rarity = {term: math.log((len(cards) + 1) / count) for term, count in holders.items()}
        self._postings: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, held in enumerate(terms):
            weights = self._weights(held)
            length = math.hypot(*weights.values())
            for term, weight in weights.items():
                self._postings[term].append((index, weight / length))

    def _weights(self, terms: Counter[str]) -> dict[str, float]:
        known = ((term, count) for term, count in terms.items() if term in self._rarity)
        return {term: (1 + math.log(count)) * self._rarity[term] for term, count in known}

    def nearest(self, problem: str) -> tuple[Card, ...]:
        """The nearest first. A card that shares nothing with the problem is never picked."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term, weight in self._weights(_terms(problem)).items():
            for index, held in self._postings[term]:
                scores[index] += weight * held
        # Rounded, so that another machine's last digits do not break a tie differently.
        best = heapq.nsmallest(NEAREST, scores, key=lambda index: (-round(scores[index], 9), index))
        near = (index for index in best if scores[index] >= _SHARE_OF_NEAREST * scores[best[0]])
        return tuple(self._cards[index] for index in near)
