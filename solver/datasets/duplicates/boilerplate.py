"""Finds the sentences that many problems share, such as an instruction. They say nothing about duplicates."""

import re
from collections import Counter
from collections.abc import Sequence, Set

_BREAK = re.compile(r"(?<=[.?!:。：])\s|\n")
_NUMBER = re.compile(r"(?<![a-z])\d")
_MIN_LENGTH = 12
_ROWS_SAMPLED = 2_000
_MANY_ROWS = 20


def shared_sentences(texts: Sequence[str]) -> set[str]:
    """A few rows that share a sentence may be versions of one problem, so nearly all of them must have it."""
    sample = {text.lower() for text in texts[:: len(texts) // _ROWS_SAMPLED + 1]}
    counts = Counter(each for text in sample for each in set(_sentences(text)) if len(each) >= _MIN_LENGTH)
    many, nearly_all = max(_MANY_ROWS, len(sample) / 20), max(3, 0.8 * len(sample))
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


def _sentences(text: str) -> list[str]:
    return [each.strip() for each in _BREAK.split(text)]
