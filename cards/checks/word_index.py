"""The word bits of all a tree's texts in one numpy array, for a fast nearest-neighbour search."""

from collections.abc import Sequence

import numpy as np


class WordIndex:
    """A column of 64-bit words for each text. Columns past the last text are spare capacity."""

    def __init__(self, texts: Sequence[tuple[int, bytes | memoryview]], bits: int) -> None:
        """`texts` are pairs of a similarity group and word bits."""
        self._groups = [similarity_group for similarity_group, _ in texts]
        words = np.frombuffer(b"".join([stored for _, stored in texts]), np.uint64)
        self._words = words.reshape(-1, bits // 64).T.copy()
        self._lengths = _bit_counts(self._words)

    def add(self, similarity_group: int, word_bits: bytes) -> None:
        place = len(self._groups)
        if place == len(self._lengths):
            self._words = np.pad(self._words, ((0, 0), (0, 500)))
            self._lengths = np.pad(self._lengths, (0, 500))
        self._words[:, place] = np.frombuffer(word_bits, np.uint64)
        self._lengths[place] = int.from_bytes(word_bits).bit_count()
        self._groups.append(similarity_group)

    def nearest(self, word_bits: bytes, threshold: float) -> int | None:
        """The group of the text with the highest `similarity.overlap`, if that reaches `threshold`."""
        length = int.from_bytes(word_bits).bit_count()
        if not (length and self._groups):
            return None
        shared = _bit_counts(self._words & np.frombuffer(word_bits, np.uint64)[:, None])
        overlaps = shared / (self._lengths + length - shared)
        best = overlaps.argmax()
        return self._groups[best] if overlaps[best] >= threshold else None


def _bit_counts(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=0, dtype=np.uint16)
