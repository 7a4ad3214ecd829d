"""The problems that imported cards were learned on. They may be a whole dataset, so they are kept packed."""

import base64
import hashlib
import zlib
from array import array
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, compress, pairwise
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict

from cards.models import Batch, LearnedOn
from solver.bulk import chunks
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.models import Dataset, Problem

MAX_IN_A_QUERY = 10_000


class DatasetPart(BaseModel):
    """Names many problems in a few bytes, by their places in their dataset."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    dataset: str
    problems: int
    among_first: int
    digest: str
    """Of the texts of that many problems, which tells whether another workspace has the same."""
    places: str
    """A byte for each of them, 1 if it is meant, in zlib and base64."""


@dataclass(frozen=True)
class Prepared:
    """What is slow to find, so that it is done before the tree is locked."""

    packed: bytes
    additions: set[int]

    @classmethod
    def of(cls, ids: Collection[int]) -> "Prepared":
        steps = array("q", (after - before for before, after in pairwise([0, *sorted(ids)])))
        numbers = {number for (number,) in values(ids, "addition") if number}
        return cls(zlib.compress(steps.tobytes()) if ids else b"", numbers)

    def save(self, batch: Batch) -> None:
        if self.packed:
            LearnedOn.objects.create(batch=batch, packed_ids=self.packed).additions.add(*self.additions)


def ids_in(stored: LearnedOn) -> set[int]:
    return set(accumulate(array("q", zlib.decompress(stored.packed_ids))))


def in_parts(ids: Iterable[int], size: int = MAX_IN_A_QUERY) -> Iterator[QuerySet[Problem]]:
    """Queries for the problems, in order of id."""
    return (Problem.objects.filter(pk__in=some).order_by("pk") for some in chunks(sorted(ids), size))


def values(ids: Iterable[int], *fields: str) -> Iterator[tuple[Any, ...]]:
    return (row for some in in_parts(ids) for row in some.values_list(*fields))


def held_out(ids: Collection[int]) -> set[int]:
    """Those that are held out, or have a duplicate that is."""
    problems = Problem.objects.filter(pk__in=ids) if len(ids) <= MAX_IN_A_QUERY else Problem.objects.all()
    return set(problems.held_out().values_list("pk", flat=True)).intersection(ids)


def as_parts(stored: LearnedOn, ids: set[int]) -> list[DatasetPart]:
    parts = []
    for dataset in Dataset.objects.filter(pk__in=stored.additions.values("dataset")).order_by("name"):
        own, hashes = _in_order(dataset.name)
        places = bytes(pk in ids for pk in own).rstrip(b"\0")
        parts.append(
            DatasetPart(
                dataset=dataset.name,
                problems=places.count(1),
                among_first=len(places),
                digest=hashlib.sha256(hashes[: len(places)]).hexdigest(),
                places=base64.b64encode(zlib.compress(places, 9)).decode(),
            )
        )
    return parts


def local_ids(part: DatasetPart) -> tuple[set[int], bool]:
    """The problems here, and whether they are exactly those meant.

    If the dataset of that name differs, any of its problems may be one of them, so all are taken.
    """
    own, hashes = _in_order(part.dataset)
    if hashlib.sha256(hashes[: part.among_first]).hexdigest() != part.digest:
        return set(own), False
    try:
        places = zlib.decompressobj().decompress(base64.b64decode(part.places), len(own) + 1)
    except (ValueError, zlib.error):
        raise InvalidInput("The provenance is damaged: an import's problems cannot be read.") from None
    ids = set(compress(own, places))
    return ids, len(ids) == part.problems


def _in_order(dataset: str) -> tuple["array[int]", "array[int]"]:
    """Its problems' ids, and the hashes of their texts."""
    ids, hashes = array("q"), array("q")
    problems = Problem.objects.filter(dataset__name=clean(dataset)).order_by("pk")
    for pk, text_hash in problems.values_list("pk", "fingerprint__whole").iterator():
        ids.append(pk)
        hashes.append(text_hash)
    return ids, hashes
