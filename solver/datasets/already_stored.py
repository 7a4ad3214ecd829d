"""Finds which of the offered problems a dataset already has."""

from collections import defaultdict, deque

import numpy as np

from solver.datasets.duplicates.families import FamilyAssignment, Indices
from solver.datasets.duplicates.fingerprints import Prints
from solver.datasets.progress import Report
from solver.datasets.spool import Spool
from solver.datasets.writing import Row
from solver.models.problems import Dataset, Problem, Split

_AT_ONCE = 500

_Stored = dict[int, deque[tuple[int, str, tuple[str, str]]]]
"""By the hash of a text: the id, answer, and present and first split of each problem that has it."""


def compare(
    name: str, rows: Spool[Row], prints: Prints, assignment: FamilyAssignment, content: str, report: Report
) -> tuple[Indices, dict[int, str]]:
    """The indices of the rows that the dataset lacks, and the other answers offered for those that it has.

    It has a row if a problem with that text is in the row's split, or was imported into it and then moved.
    """
    is_new, differing = np.ones(len(rows), bool), {}
    copies = np.flatnonzero(assignment.has_copy)
    if not (len(copies) and (dataset := Dataset.objects.filter(name=name).first())):
        return np.flatnonzero(is_new), {}
    same_file = dataset.additions.filter(content=content).exists()
    copies = copies[np.argsort(prints["whole"][copies], kind="stable")]
    hashes, start = prints["whole"][copies], 0
    while start < len(copies):
        report("Comparing with the dataset", start, len(copies))
        end = int(hashes.searchsorted(hashes[start : start + _AT_ONCE][-1], "right"))
        stored = _stored(dataset, set(hashes[start:end].tolist()))
        # Equal answers pair up first, since a file may hold one text twice.
        for same_answer in (True, False):
            for index in (some := copies[start:end])[is_new[some]].tolist():
                text, answer, split, *_ = rows[index]
                for place, (pk, old, splits) in enumerate(stored.get(hash(text), ())):
                    if (same_file or split in splits) and (old == answer or not same_answer):
                        del stored[hash(text)][place]
                        is_new[index] = False
                        if old != answer:
                            differing[pk] = answer
                        break
        start = end
    return np.flatnonzero(is_new), differing


def _stored(dataset: Dataset, hashes: set[int]) -> _Stored:
    stored: _Stored = defaultdict(deque)
    copies = Problem.objects.filter(fingerprint__whole__in=hashes).order_by("split", "pk")
    fields = ("dataset", "text", "pk", "answer", "split", "imported_split")
    for owner, text, pk, answer, split, first in copies.values_list(*fields).iterator(100):
        if owner == dataset.pk:
            stored[hash(text)].append((pk, answer, (split, first or Split.TRAIN)))
    return stored
