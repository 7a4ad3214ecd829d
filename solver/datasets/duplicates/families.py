"""Finding duplicates without comparing every pair.

Each problem has a fixed-size fingerprint. Problems are sorted by keys made from it, and only near
neighbours under some key are read and compared, so the work grows with the number of problems.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from solver.bulk import chunks
from solver.datasets.duplicates.wording import RUN, Wording, same_problem, wording
from solver.models.problems import Addition, Problem

_BINS = 16
_OPENING = 60
_NEIGHBOURS = 4
_MIN_SHARED_BINS = 5
_MIX = np.uint64(0x9E3779B97F4A7C15)
# Stored in Addition.fingerprints. `number_bits` has a bit for each number; `sketch` is a MinHash.
FINGERPRINT = np.dtype(
    [
        ("exact", "<i8"),
        ("answer", "<u4"),
        ("numbers", "<u4"),
        ("opening", "<u4"),
        ("number_bits", "<u8"),
        ("sketch", "<u2", _BINS),
    ]
)

Indices = NDArray[np.intp]


@dataclass
class Matching:
    families: list[int]
    merged: dict[int, int]
    """Stored families that a new problem shows to be one: old to new."""
    stored_families: set[int]
    """Stored families that a new problem may belong to."""


def fingerprints(wordings: Sequence[Wording]) -> NDArray[np.void]:
    prints = np.zeros(len(wordings), FINGERPRINT)
    prints["exact"] = [_exact(each) for each in wordings]
    prints["answer"] = [crc32(each.answer) for each in wordings]
    prints["opening"] = [crc32(each.text[:_OPENING]) for each in wordings]
    hashes = [[crc32(number.encode()) for number in each.numbers] for each in wordings]
    prints["numbers"] = [sum(value * value >> 16 for value in each) & 0xFFFFFFFF for each in hashes]
    prints["number_bits"] = [sum({1 << value % 61 for value in each}) for each in hashes]
    if wordings:
        prints["sketch"] = np.concatenate([_sketches(some) for some in chunks(wordings, 1000)])
    return prints


def match(wordings: Sequence[Wording], new: NDArray[np.void]) -> Matching:
    """Gives each new problem its family. Reads the database and writes nothing."""
    stored_ids, stored = _stored()
    prints, count = np.concatenate([new, stored]), len(new)
    _, firsts, inverse = np.unique(prints["exact"], return_index=True, return_inverse=True)
    first = firsts[inverse]
    copies = np.flatnonzero((first < count) & (first != np.arange(len(prints))))
    pairs = _candidates(prints, count, np.setdiff1d(np.arange(len(prints)), copies, assume_unique=True))

    wanted = np.union1d(copies, pairs.ravel())
    position = {int(stored_ids[index - count]): int(index) for index in wanted[wanted >= count]}
    to_read = set(pairs.ravel().tolist())
    read = dict(enumerate(wordings))
    family = dict(enumerate(new["exact"].tolist()))
    stored_families = set()
    for ids in chunks(list(position)):
        for pk, known, text, answer in Problem.objects.filter(pk__in=ids).values_list(
            "pk", "family", "text", "answer"
        ):
            family[position[pk]] = known
            stored_families.add(known)
            if position[pk] in to_read:
                read[position[pk]] = wording(text, answer)

    groups = _Groups(stored_families)
    for copy, original in zip(copies.tolist(), first[copies].tolist(), strict=True):
        if copy >= count and copy in family:
            groups.join(family[copy], family[original])
    for one, other in pairs.tolist():
        apart = other in read and groups.root(family[one]) != groups.root(family[other])
        if apart and same_problem(read[one], read[other]):
            groups.join(family[one], family[other])
    return Matching(
        families=[groups.root(family[index]) for index in range(count)],
        merged={old: groups.root(old) for old in stored_families if groups.root(old) != old},
        stored_families=stored_families,
    )


def _exact(problem: Wording) -> int:
    """52 bits, since it becomes a family, which JavaScript must be able to read from the API."""
    whole = problem.text + problem.figure + problem.instructions
    return int.from_bytes(blake2b(whole, digest_size=7).digest()) >> 4


def _sketches(wordings: Sequence[Wording]) -> NDArray[np.uint16]:
    """One-permutation MinHash over the runs of five bytes in each text."""
    texts = [each.text.ljust(RUN) for each in wordings]
    data = np.frombuffer(b"".join(texts), np.uint8)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    size = len(data) - RUN + 1
    hashes = np.zeros(size, np.uint64)
    for offset in range(RUN):
        hashes += data[offset : offset + size]
        hashes *= _MIX
    inside = owner[:size] == owner[RUN - 1 :]
    hashes = (hashes[inside] >> np.uint64(32)).astype(np.uint32)
    smallest = np.full(len(texts) * _BINS, 0xFFFFFFFF, np.uint32)
    np.minimum.at(smallest, owner[:size][inside] * _BINS + (hashes >> 28), hashes)
    return smallest.astype(np.uint16).reshape(-1, _BINS)


def _stored() -> tuple[NDArray[np.int64], NDArray[np.void]]:
    rows = list(Addition.objects.exclude(dataset=None).values_list("problem_ids", "fingerprints"))
    ids = np.frombuffer(b"".join(row[0] for row in rows), "<i8")
    return ids, np.frombuffer(b"".join(row[1] for row in rows), FINGERPRINT)


def _keys(prints: NDArray[np.void]) -> Iterator[NDArray[np.uint64]]:
    """Duplicates share their answer or their numbers, and most likely a part of their sketch."""
    answer, numbers = prints["answer"].astype(np.uint64), prints["numbers"].astype(np.uint64)
    bands = np.ascontiguousarray(prints["sketch"]).view("<u4").T
    yield answer * _MIX + numbers
    yield answer * _MIX + prints["opening"]
    for band in bands:
        yield answer * _MIX + band
    for band in bands[:4]:
        yield numbers * _MIX + band


def _candidates(prints: NDArray[np.void], count: int, among: Indices) -> Indices:
    """Pairs worth reading. The first of each is new: one of the first `count` prints."""
    new = among[among < count]
    near = np.isin(prints["answer"], prints["answer"][new]) | np.isin(
        prints["numbers"], prints["numbers"][new]
    )
    among = among[near[among]]
    # Within a crowded key, problems with the same numbers and a like text become neighbours.
    among = among[np.lexsort((*prints["sketch"][among, :4].T, prints["numbers"][among]))]
    found = [np.empty(0, np.intp)]
    for key in _keys(prints[among]):
        order = np.argsort(key, kind="stable")
        key, members = key[order], among[order]
        for gap in range(1, _NEIGHBOURS + 1):
            together = np.flatnonzero(key[:-gap] == key[gap:])
            one, other = np.sort([members[together], members[together + gap]], axis=0)
            keep = (one < count) & _alike(prints, one, other)
            found.append(one[keep] * len(prints) + other[keep])
    return np.column_stack(np.divmod(np.unique(np.concatenate(found)), len(prints)))


def _alike(prints: NDArray[np.void], one: Indices, other: Indices) -> NDArray[np.bool_]:
    bits, other_bits = prints["number_bits"][one], prints["number_bits"][other]
    common = bits & other_bits
    shared = (prints["sketch"][one] == prints["sketch"][other]).sum(axis=1)
    opening, numbers, answer = (
        prints[key][one] == prints[key][other] for key in ("opening", "numbers", "answer")
    )
    givens = numbers | (answer & ((common == bits) | (common == other_bits)))
    return givens & (opening | (shared >= np.where(numbers & answer, 2, _MIN_SHARED_BINS)))


class _Groups:
    """Union-find over families. A stored family keeps its name where it can, which saves a write."""

    def __init__(self, stored: set[int]) -> None:
        self.stored = stored
        self.parent: dict[int, int] = {}

    def root(self, family: int) -> int:
        while (parent := self.parent.get(family, family)) != family:
            self.parent[family] = self.parent.get(parent, parent)
            family = parent
        return family

    def join(self, one: int, other: int) -> None:
        one, other = self.root(one), self.root(other)
        if one in self.stored:
            one, other = other, one
        self.parent[one] = other
