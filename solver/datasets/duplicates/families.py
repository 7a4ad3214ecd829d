"""Groups duplicate problems into families, without comparing every pair.

A family is the id that duplicates share. Problems are sorted by keys made from their fingerprints
(locality-sensitive hashing), and only close neighbours under some key are loaded and compared, so the work
is about linear in the number of problems.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.datasets.duplicates.fingerprints import (
    BANDS_WITH_NUMBERS,
    HASH_MULTIPLIER,
    NEIGHBOURS,
    Prints,
    bands,
    stored_near,
)
from solver.datasets.duplicates.normalising import NormalisedProblem, normalise_problem, same_problem
from solver.datasets.progress import Report, silent
from solver.models.problems import Problem

STEP = "Looking for duplicates"
_MIN_SHARED_BINS = 5
_PAIRS_HELD = 1_000_000
_PAIRS_FILTERED_AT_ONCE = 100_000
_PAIRS_LOADED_AT_ONCE = 250

Indices = NDArray[np.intp]
Numbers = NDArray[np.int64]


@dataclass
class FamilyAssignment:
    families: Numbers
    """The family of each new problem, in order."""
    merged: dict[int, int]
    """Maps old family to new, where a new problem duplicates two stored families and so merges them."""
    has_copy: NDArray[np.bool_]
    """For each new problem, whether a stored one has the same normalised text."""


def match(
    problems: Sequence[Sequence[str]],
    new: Prints,
    boilerplate: Set[str],
    including: int | None = None,
    report: Report = silent,
) -> FamilyAssignment:
    """Assigns a family to each new problem, which starts with its text and answer. Writes nothing."""
    count = len(new)
    prints, stored_ids, stored_families, copies = _with_stored(new, including, report)
    groups = _UnionFind(new["whole"], np.concatenate([stored_families, copies[:, 1]]))
    for original, copy in groups.nodes(copies[copies[:, 0] != copies[:, 1]]):
        groups.join(int(copy), int(original))
    has_copy = _is_among(new["whole"], np.sort(copies[:, 0]))
    del copies
    node = groups.nodes(np.concatenate([new["whole"], stored_families])).data
    firsts = np.sort(np.unique(new["whole"], return_index=True)[1])
    texts: dict[int, Sequence[str]] = {}

    @lru_cache(16)
    def normalised(index: int) -> NormalisedProblem:
        text, answer, *_ = problems[index] if index < count else texts[index]
        return normalise_problem(text, answer, boilerplate)

    for pairs in _candidates(prints, count, np.concatenate([firsts, np.arange(count, len(prints))])):
        for start in range(0, len(pairs), _PAIRS_LOADED_AT_ONCE):
            report(STEP, start, len(pairs))
            some = [
                divmod(pair, len(prints)) for pair in pairs[start : start + _PAIRS_LOADED_AT_ONCE].tolist()
            ]
            some = [(one, other) for one, other in some if groups.apart(node[one], node[other])]
            index_of = {int(stored_ids[other - count]): other for _, other in some if other >= count}
            rows = Problem.with_hidden.filter(pk__in=index_of).values_list("pk", "text", "answer")
            texts = {index_of[pk]: row for pk, *row in rows} if index_of else {}
            for one, other in some:
                apart = (other < count or other in texts) and groups.apart(node[one], node[other])
                if apart and same_problem(normalised(one), normalised(other)):
                    groups.join(node[one], node[other])
    return FamilyAssignment(*groups.result(np.asarray(node[:count])), has_copy)


def _with_stored(
    new: Prints, including: int | None, report: Report
) -> tuple[Prints, Numbers, Numbers, Numbers]:
    """The new fingerprints followed by the stored ones that are near, and the ids and families of those.
    Last, the hash and family of each stored copy of a new problem, which needs no comparing."""
    known = {name: _distinct(new[name]) for name in ("whole", "answer", "numbers")}
    nothing = np.empty(0, np.int64)
    prints, ids, families, copies = [new], [nothing], [nothing], [nothing.reshape(0, 2)]
    for page in stored_near(new, including):
        report(STEP, 0, 0)
        is_copy, same_answer, same_numbers = (_is_among(page.prints[name], known[name]) for name in known)
        near = ~is_copy & (same_answer | same_numbers)
        copies.append(np.column_stack([page.prints["whole"][is_copy], page.families[is_copy]]))
        prints.append(page.prints[near])
        ids.append(page.ids[near])
        families.append(page.families[near])
    both = np.concatenate(prints) if any(map(len, ids)) else new
    return both, np.concatenate(ids), np.concatenate(families), np.concatenate(copies)


def _keys(prints: Prints, among: Indices) -> Iterator[NDArray[np.uint64]]:
    """Sort keys. Duplicates have the same answer or numbers, and usually share a band of their MinHash."""
    columns = bands(prints).T
    for first, seconds in (
        ("answer", [prints["numbers"], prints["opening"], *columns]),
        ("numbers", columns[:BANDS_WITH_NUMBERS]),
    ):
        for second in seconds:
            yield prints[first][among].astype(np.uint64) * HASH_MULTIPLIER + second[among]


def _candidates(prints: Prints, count: int, among: Indices) -> Iterator[Indices]:
    """Pairs that may be duplicates, as `one * len(prints) + other`. `one` is new: it is below `count`."""
    # Where many problems share a key, this puts those with equal numbers and similar text side by side.
    among = among[np.lexsort((*bands(prints)[among, :2].T, prints["numbers"][among]))]
    found = np.empty(0, np.intp)
    for key in _keys(prints, among):
        members = np.argsort(key, kind="stable")
        key, members = key[members], among[members]
        for gap in range(1, NEIGHBOURS + 1):
            together, more = np.flatnonzero(key[:-gap] == key[gap:]), []
            for start in range(0, len(together), _PAIRS_FILTERED_AT_ONCE):
                places = together[start : start + _PAIRS_FILTERED_AT_ONCE]
                one, other = np.sort([members[places], members[places + gap]], axis=0)
                keep = (one < count) & _may_be_duplicates(prints, one, other)
                more.append(one[keep] * len(prints) + other[keep])
            if any(map(len, more)):
                found = _distinct(np.concatenate([found, *more]))
            if len(found) > _PAIRS_HELD:
                yield found
                found = np.empty(0, np.intp)
    yield found


def _may_be_duplicates(prints: Prints, one: Indices, other: Indices) -> NDArray[np.bool_]:
    bits, other_bits = prints["number_bits"][one], prints["number_bits"][other]
    common = bits & other_bits
    shared = (prints["sketch"][one] == prints["sketch"][other]).sum(axis=1)
    opening, numbers, answer = (
        prints[key][one] == prints[key][other] for key in ("opening", "numbers", "answer")
    )
    same_data = numbers | (answer & ((common == bits) | (common == other_bits)))
    return same_data & (opening | (shared >= np.where(numbers & answer, 2, _MIN_SHARED_BINS)))


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Sorted. `np.unique` takes several times the memory."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])]


def _is_among(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.bool_]:
    return ordered.searchsorted(values, "right") > ordered.searchsorted(values)


class _UnionFind:
    """Merges families, which it numbers as nodes. A stored family keeps its id if it can, to save a write."""

    def __init__(self, new: Numbers, stored: Numbers) -> None:
        self._families = _distinct(np.concatenate([new, stored]))
        self._is_stored = np.zeros(len(self._families), bool)
        self._is_stored[self.nodes(stored)] = True
        self._parent = np.arange(len(self._families)).data  # single items are read faster from a memoryview

    def nodes(self, families: Numbers) -> Indices:
        return self._families.searchsorted(families)

    def apart(self, one: int, other: int) -> bool:
        return self._root(one) != self._root(other)

    def join(self, one: int, other: int) -> None:
        one, other = self._root(one), self._root(other)
        if self._is_stored[one]:
            one, other = other, one
        self._parent[one] = other

    def result(self, nodes: Indices) -> tuple[Numbers, dict[int, int]]:
        """The families of the nodes, and the stored families that were merged into others."""
        roots = np.asarray(self._parent)
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        now = self._families[roots]
        moved = self._is_stored & (now != self._families)
        return now[nodes], dict(zip(self._families[moved].tolist(), now[moved].tolist(), strict=True))

    def _root(self, node: int) -> int:
        parents = self._parent
        while (parent := parents[node]) != node:
            parents[node], node = parents[parent], parent
        return node
