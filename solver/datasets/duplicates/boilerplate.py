"""Finds the sentences that many problems share, such as an instruction. They say nothing about duplicates."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set

import numpy as np

from solver.datasets.spool import evenly_spaced
from solver.models.problems import Addition

_BREAK = re.compile(r"(?<=[.?!:。：])\s|\n")
_NUMBER = re.compile(r"(?<![a-z])\d")
_MIN_LENGTH = 12
_ROWS_SAMPLED = 2_000
_MANY_ROWS = 20
_FEW_ROWS = 3
_BUCKETS = 1 << 22


def stored_boilerplate() -> set[str]:
    lists = Addition.objects.filter(has_boilerplate=True).values_list("boilerplate", flat=True)
    return {sentence for each in lists for sentence in each}


def shared_sentences(problems: Sequence[Sequence[str]]) -> set[str]:
    """A few rows that share a sentence may be versions of one problem, so nearly all of them must have it.

    Each problem starts with its text.
    """
    if len(problems) < _FEW_ROWS:
        return set()
    # Counted by hash first, since the sentences of long problems would not fit in memory.
    at_most, size = np.zeros(_BUCKETS, np.uint16), 0
    for sentences in _sampled(problems):
        at_most[[hash(each) % _BUCKETS for each in sentences]] += 1
        size += 1
    many, nearly_all = max(_MANY_ROWS, size / 20), max(_FEW_ROWS, 0.8 * size)
    frequent = set(np.flatnonzero(at_most >= int(min(many, nearly_all))).tolist())
    sample = _sampled(problems) if frequent else ()
    counts = Counter(each for sentences in sample for each in sentences if hash(each) % _BUCKETS in frequent)
    return {
        sentence
        for sentence, count in counts.items()
        if count >= many or (count >= nearly_all and not _NUMBER.search(sentence))
    }


def without_shared(text: str, shared: Set[str]) -> tuple[str, str]:
    """Separates a lower-case text into its own part and its shared sentences."""
    sentences = _sentences(text) if shared else []
    own = [each for each in sentences if each and each not in shared]
    found = [each for each in sentences if each in shared]
    return ("\n".join(own), " ".join(found)) if own and found else (text, "")


def _sampled(problems: Sequence[Sequence[str]]) -> Iterator[set[str]]:
    """The sentences of each distinct text of a sample."""
    seen = set()
    for problem in evenly_spaced([problems], _ROWS_SAMPLED):
        if hash(text := problem[0].lower()) not in seen:
            seen.add(hash(text))
            yield {each for each in _sentences(text) if len(each) >= _MIN_LENGTH}


def _sentences(text: str) -> list[str]:
    return [each.strip() for each in _BREAK.split(text)]
