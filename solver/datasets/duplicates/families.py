"""Groups duplicate problems into families, without comparing every pair.

A family is the id that duplicates share. A fingerprint is a fixed-size set of hashes of one problem.
Problems are sorted by keys made from their fingerprints (locality-sensitive hashing), and only close
neighbours under some key are loaded and compared, so the work is about linear in the number of problems.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from hashlib import blake2b
from zlib import crc32

import numpy as np
from django.db import IntegrityError, transaction
from numpy.typing import NDArray

from solver.bulk import chunks
from solver.datasets.additions import next_numbers
from solver.datasets.duplicates.normalising import (
    SHINGLE_SIZE,
    NormalisedProblem,
    normalise_problem,
    same_problem,
)
from solver.models.problems import Addition, Problem

_BINS = 16
_OPENING_BYTES = 60
_NEIGHBOURS = 4
_MIN_SHARED_BINS = 5
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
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
class FamilyAssignment:
    families: list[int]
    """The family of each new problem, in order."""
    merged: dict[int, int]
    """Maps old family to new, where a new problem duplicates two stored families and so merges them."""
    stored_families: set[int]
    """Stored families that a new problem may belong to."""

    def merge(self) -> None:
        for old, new in self.merged.items():
            Problem.objects.filter(family=old).update(family=new)


def fingerprints(problems: Sequence[NormalisedProblem]) -> NDArray[np.void]:
    prints = np.zeros(len(problems), FINGERPRINT)
    prints["exact"] = [_exact_hash(each) for each in problems]
    prints["answer"] = [crc32(each.answer) for each in problems]
    prints["opening"] = [crc32(each.text[:_OPENING_BYTES]) for each in problems]
    hashes = [[crc32(number.encode()) for number in each.numbers] for each in problems]
    prints["numbers"] = [sum(value * value >> 16 for value in each) & 0xFFFFFFFF for each in hashes]
    prints["number_bits"] = [sum({1 << value % 61 for value in each}) for each in hashes]
    if problems:
        prints["sketch"] = np.concatenate([_sketches(some) for some in chunks(problems, 1000)])
    return prints


def match(
    problems: Sequence[NormalisedProblem], new: NDArray[np.void], boilerplate: Set[str]
) -> FamilyAssignment:
    """Assigns a family to each new problem, given their fingerprints. Does not write to the database."""
    stored_ids, stored = _stored_fingerprints()
    prints, count = np.concatenate([new, stored]), len(new)
    _, firsts, inverse = np.unique(prints["exact"], return_index=True, return_inverse=True)
    first = firsts[inverse]
    copies = np.flatnonzero((first < count) & (first != np.arange(len(prints))))
    pairs = _candidates(prints, count, np.setdiff1d(np.arange(len(prints)), copies, assume_unique=True))

    wanted = np.union1d(copies, pairs.ravel())
    position = {int(stored_ids[index - count]): int(index) for index in wanted[wanted >= count]}
    to_compare = set(pairs.ravel().tolist())
    normalised = dict(enumerate(problems))
    family = dict(enumerate(new["exact"].tolist()))
    stored_families = set()
    for ids in chunks(list(position)):
        for pk, known, text, answer in Problem.objects.filter(pk__in=ids).values_list(
            "pk", "family", "text", "answer"
        ):
            family[position[pk]] = known
            stored_families.add(known)
            if position[pk] in to_compare:
                normalised[position[pk]] = normalise_problem(text, answer, boilerplate)

    groups = _UnionFind(stored_families)
    for copy, original in zip(copies.tolist(), first[copies].tolist(), strict=True):
        if copy >= count and copy in family:
            groups.join(family[copy], family[original])
    for one, other in pairs.tolist():
        apart = other in normalised and groups.root(family[one]) != groups.root(family[other])
        if apart and same_problem(normalised[one], normalised[other]):
            groups.join(family[one], family[other])
    return FamilyAssignment(
        families=[groups.root(family[index]) for index in range(count)],
        merged={old: groups.root(old) for old in stored_families if groups.root(old) != old},
        stored_families=stored_families,
    )


def stored_boilerplate() -> set[str]:
    lists = Addition.objects.exclude(dataset=None).values_list("boilerplate", flat=True)
    return {sentence for each in lists for sentence in each}


def match_again(problem_ids: Sequence[int]) -> None:
    """After answers changed. Families only grow, since a false match costs less than a leak."""
    for number in next_numbers():
        boilerplate, problems = stored_boilerplate(), Problem.objects.order_by("pk")
        rows = [
            row
            for ids in chunks(sorted(problem_ids))
            for row in problems.filter(pk__in=ids).values_list("pk", "dataset", "text", "answer")
        ]
        if not rows:
            return
        normalised = [normalise_problem(text, answer, boilerplate) for *_, text, answer in rows]
        prints = fingerprints(normalised)
        assignment = match(normalised, prints, boilerplate)
        try:
            with transaction.atomic():
                Addition.objects.create(number=number, size=0)
                assignment.merge()
                _replace_fingerprints({row[1] for row in rows}, np.array([row[0] for row in rows]), prints)
        except IntegrityError:
            continue
        return


def _replace_fingerprints(datasets: set[int], ids: NDArray[np.int64], prints: NDArray[np.void]) -> None:
    """`ids` are sorted."""
    for addition in Addition.objects.filter(dataset__in=datasets).only("problem_ids"):
        stored_ids = np.frombuffer(addition.problem_ids, "<i8")
        if (places := np.flatnonzero(np.isin(stored_ids, ids))).size:
            stored = np.frombuffer(addition.fingerprints, FINGERPRINT).copy()
            stored[places] = prints[np.searchsorted(ids, stored_ids[places])]
            Addition.objects.filter(pk=addition.pk).update(fingerprints=stored.tobytes())


def _exact_hash(problem: NormalisedProblem) -> int:
    """A 52-bit hash. It may become a family id in the API, so it must fit in a JavaScript number."""
    return int.from_bytes(blake2b(problem.whole, digest_size=7).digest()) >> 4


def _sketches(problems: Sequence[NormalisedProblem]) -> NDArray[np.uint16]:
    """One-permutation MinHash over each text's five-byte shingles."""
    texts = [each.text.ljust(SHINGLE_SIZE) for each in problems]
    data = np.frombuffer(b"".join(texts), np.uint8)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    size = len(data) - SHINGLE_SIZE + 1
    hashes = np.zeros(size, np.uint64)
    for offset in range(SHINGLE_SIZE):
        hashes += data[offset : offset + size]
        hashes *= _HASH_MULTIPLIER
    inside = owner[:size] == owner[SHINGLE_SIZE - 1 :]
    hashes = (hashes[inside] >> np.uint64(32)).astype(np.uint32)
    smallest = np.full(len(texts) * _BINS, 0xFFFFFFFF, np.uint32)
    np.minimum.at(smallest, owner[:size][inside] * _BINS + (hashes >> 28), hashes)
    return smallest.astype(np.uint16).reshape(-1, _BINS)


def _stored_fingerprints() -> tuple[NDArray[np.int64], NDArray[np.void]]:
    rows = list(Addition.objects.exclude(dataset=None).values_list("problem_ids", "fingerprints"))
    ids = np.frombuffer(b"".join(row[0] for row in rows), "<i8")
    return ids, np.frombuffer(b"".join(row[1] for row in rows), FINGERPRINT)


def _keys(prints: NDArray[np.void]) -> Iterator[NDArray[np.uint64]]:
    """Sort keys. Duplicates have the same answer or numbers, and usually share a band of their MinHash."""
    answer, numbers = prints["answer"].astype(np.uint64), prints["numbers"].astype(np.uint64)
    bands = np.ascontiguousarray(prints["sketch"]).view("<u4").T
    yield answer * _HASH_MULTIPLIER + numbers
    yield answer * _HASH_MULTIPLIER + prints["opening"]
    for band in bands:
        yield answer * _HASH_MULTIPLIER + band
    for band in bands[:4]:
        yield numbers * _HASH_MULTIPLIER + band


def _candidates(prints: NDArray[np.void], count: int, among: Indices) -> Indices:
    """Index pairs that may be duplicates. The first of each pair is a new problem (index below `count`)."""
    new = among[among < count]
    near = np.isin(prints["answer"], prints["answer"][new]) | np.isin(
        prints["numbers"], prints["numbers"][new]
    )
    among = among[near[among]]
    # Where many problems share a key, this puts those with equal numbers and similar text side by side.
    among = among[np.lexsort((*prints["sketch"][among, :4].T, prints["numbers"][among]))]
    found = [np.empty(0, np.intp)]
    for key in _keys(prints[among]):
        order = np.argsort(key, kind="stable")
        key, members = key[order], among[order]
        for gap in range(1, _NEIGHBOURS + 1):
            together = np.flatnonzero(key[:-gap] == key[gap:])
            one, other = np.sort([members[together], members[together + gap]], axis=0)
            keep = (one < count) & _may_be_duplicates(prints, one, other)
            found.append(one[keep] * len(prints) + other[keep])
    return np.column_stack(np.divmod(np.unique(np.concatenate(found)), len(prints)))


def _may_be_duplicates(prints: NDArray[np.void], one: Indices, other: Indices) -> NDArray[np.bool_]:
    bits, other_bits = prints["number_bits"][one], prints["number_bits"][other]
    common = bits & other_bits
    shared = (prints["sketch"][one] == prints["sketch"][other]).sum(axis=1)
    opening, numbers, answer = (
        prints[key][one] == prints[key][other] for key in ("opening", "numbers", "answer")
    )
    same_data = numbers | (answer & ((common == bits) | (common == other_bits)))
    return same_data & (opening | (shared >= np.where(numbers & answer, 2, _MIN_SHARED_BINS)))


class _UnionFind:
    """Merges families. A stored family keeps its id where possible, which saves an UPDATE."""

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
