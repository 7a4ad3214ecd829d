"""Writes new problems, so that they appear together or not at all, and no write takes long.

A few go in one transaction. Many go in several, under a hidden addition that the last one shows.
"""

from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db import DatabaseError, IntegrityError, transaction
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now
from django.utils import timezone

from solver.bulk import chunks, insert_large_rows, short_writes
from solver.datasets.additions import next_number, remove_hidden, take_any_number, take_number
from solver.datasets.duplicates import fingerprints, merging
from solver.datasets.duplicates.families import FamilyAssignment, Indices
from solver.datasets.progress import Watcher
from solver.datasets.search import search_text
from solver.datasets.spool import Spool, by_size
from solver.errors import Conflict
from solver.models.problems import Addition, Dataset, Problem

ROW_FIELDS = ("text", "answer", "split", "solution", "subject", "level", "source_id", "columns")
Row = tuple[str, ...]
"""The values of `ROW_FIELDS` for one problem."""

_ROWS_IN_ONE_WRITE = 2_000
_BYTES_IN_A_WRITE = 6_000_000


class Outdated(Exception):
    """Another write has come in between, so the duplicate check must be repeated. Nothing was added."""


@dataclass
class Writer:
    name: str
    settings: Mapping[str, Any]
    """For the dataset, if it is new."""
    fields: Mapping[str, Any]
    """For the addition."""
    rows: Spool[Row]
    prints: fingerprints.Prints
    assignment: FamilyAssignment
    checked: int
    """The number of the last write that the assignment knows of."""
    watcher: Watcher

    def write(self, indices: Indices) -> tuple[Dataset, int, Sequence[int]]:
        """Returns the dataset, the addition's number, and the ids of the problems."""
        is_small = (
            len(indices) <= _ROWS_IN_ONE_WRITE
            and sum(map(self.rows.size_of, indices)) <= _BYTES_IN_A_WRITE
            and len(self.assignment.merged) <= merging.MERGES_IN_A_WRITE
        )
        return self._at_once(indices) if is_small else self._in_parts(indices)

    def _at_once(self, indices: Indices) -> tuple[Dataset, int, Sequence[int]]:
        number, merged = self.checked + 1, list(self.assignment.merged.items())
        try:
            with transaction.atomic():
                addition = take_number(number, size=len(indices), merged=merged, **self.fields)
                addition.dataset = dataset = self._dataset()
                merging.save_merges(merged)
                ids = self._insert(addition, indices.tolist(), 0)
                addition.problem_ids = array("q", ids).tobytes()
                addition.save(update_fields=["dataset", "problem_ids"])
                self._show(dataset)
        except IntegrityError:
            if next_number() == number:
                raise
            raise Outdated from None
        return dataset, number, ids

    def _in_parts(self, indices: Indices) -> tuple[Dataset, int, Sequence[int]]:
        with transaction.atomic():
            dataset = self._dataset()
            addition = take_any_number(dataset=dataset, size=len(indices), hidden=Now(), **self.fields)
        own, ids = Addition.with_hidden.filter(number=addition.number), array("q")

        def set_hidden(value: Now | None) -> None:
            if not own.filter(dataset=dataset).update(hidden=value):
                raise Conflict(f"{self.name} was deleted meanwhile, or the import stood still. Import again.")

        def review(others: list[int]) -> None:
            same = Problem.with_hidden.filter(family=OuterRef("family"), text=OuterRef("text"))
            twice = Problem.objects.filter(Exists(same.filter(addition=addition.number)))
            for some in chunks(others):
                if dataset.pk in twice.filter(pk__in=some).values_list("dataset", flat=True):
                    raise Outdated

        def finish() -> None:
            set_hidden(None)
            self._show(dataset)

        try:
            for part in short_writes(range(len(indices))):
                for some in by_size(indices[part].tolist(), self.rows.size_of, _BYTES_IN_A_WRITE):
                    self.watcher.report("Storing", len(ids), len(indices))
                    with transaction.atomic():
                        set_hidden(Now())
                        ids.extend(self._insert(addition, some, ids[-1] if ids else 0))
            self.watcher.report("Finishing", len(ids), len(ids))
            merging.settle(self.assignment.merged, self.checked, ids, addition.number, review, finish)
        except BaseException:
            with suppress(DatabaseError):  # it stays hidden, and a later import removes it
                remove_hidden(own)
            raise
        return dataset, addition.number, ids

    def _dataset(self) -> Dataset:
        datasets = Dataset.with_hidden.select_for_update(no_key=True)
        return datasets.get_or_create(name=self.name, defaults={"hidden": True})[0]

    def _show(self, dataset: Dataset) -> None:
        new = Dataset.with_hidden.filter(pk=dataset.pk, hidden=True)
        new.update(hidden=False, created=timezone.now(), **self.settings)
        self.watcher.before_showing()
        dataset.refresh_from_db()

    def _insert(self, addition: Addition, indices: list[int], last_id: int) -> list[int]:
        names = ("dataset_id", "addition", "family", "imported_split", "search_text", *ROW_FIELDS)
        rows = []
        for index, family in zip(indices, self.assignment.families[indices].tolist(), strict=True):
            text, _, split, *_, source_id, _ = row = self.rows[index]
            rows.append(
                (addition.dataset_id, addition.number, family, split, search_text(text, source_id), *row)
            )
        insert_large_rows(Problem, names, rows)
        added = Problem.with_hidden.filter(addition=addition.number, pk__gt=last_id).order_by("pk")
        ids = list(added.values_list("pk", flat=True))
        fingerprints.store(ids, self.prints[indices])
        return ids
