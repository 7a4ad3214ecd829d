"""Saves merges of families in short writes, while others add and correct problems."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from django.db import IntegrityError, transaction
from django.db.models.functions import Now

from solver.bulk import chunks, short_writes
from solver.datasets.additions import next_number, take_number
from solver.datasets.duplicates import families, fingerprints
from solver.datasets.duplicates.boilerplate import stored_boilerplate
from solver.datasets.spool import Spool
from solver.models.problems import Addition, Fingerprint, Problem
from solver.storage.files import one_of_many_writes

MERGES_IN_A_WRITE = 200


def save_merges(merged: Iterable[tuple[int, int]]) -> None:
    for old, new in merged:
        Problem.with_hidden.filter(family=old).update(family=new)


def match_again(problem_ids: Sequence[int]) -> None:
    """After answers changed. Families only grow, since a false match costs less than a leak."""
    ids, rows = _load(problem_ids)
    if not ids:
        return
    boilerplate = stored_boilerplate()
    prints = fingerprints.fingerprints(rows, len(rows), boilerplate)
    for part in short_writes(range(len(ids))):
        with transaction.atomic():
            # Locked, so that no undo removes a problem before its new fingerprint is stored.
            present = Problem.objects.filter(pk__in=[ids[index] for index in part]).order_by("pk")
            kept = set(present.select_for_update(no_key=True).values_list("pk", flat=True))
            Fingerprint.objects.filter(pk__in=kept).delete()
            places = [index for index in part if ids[index] in kept]
            fingerprints.store([ids[index] for index in places], prints[places])
    checked = next_number() - 1
    settle(families.match(rows, prints, boilerplate).merged, checked, ids)


def settle(
    merged: dict[int, int],
    checked: int,
    problem_ids: Sequence[int],
    addition: int | None = None,
    review: Callable[[list[int]], None] = lambda others: None,
    finish: Callable[[], None] = lambda: None,
) -> None:
    """Saves the merges that were found for the problems, which knew of the writes up to number `checked`.

    The problems of later writes are matched too, also with those of the hidden `addition`, and are passed to
    `review`. `finish` runs in the last write, when no other has come in between.
    """
    groups = _Merges(merged.items())
    others: list[int] = []
    while True:
        number = next_number()
        later = Addition.with_hidden.filter(number__gt=checked, number__lt=number).order_by("number")
        changed: list[int] = []
        for their_merges, ids in later.values_list("merged", "problem_ids"):
            groups.add(their_merges)
            changed += array("q", bytes(ids))
        if changed and (rows := _load(changed)[1]):
            boilerplate = stored_boilerplate()
            prints = fingerprints.fingerprints(rows, len(rows), boilerplate)
            groups.add(families.match(rows, prints, boilerplate, addition).merged.items())
        checked, others = number - 1, others + changed
        if not (some := list(islice(groups.unsaved(), MERGES_IN_A_WRITE))):
            review(others)
            others = []
        try:
            with one_of_many_writes() if some else transaction.atomic():
                take_number(number, merged=some, problem_ids=() if some else problem_ids)
                save_merges(some)
                if not some:
                    return finish()
                if addition:  # so that it is not taken for abandoned
                    Addition.with_hidden.filter(number=addition, hidden__isnull=False).update(hidden=Now())
        except IntegrityError:
            if next_number() == number:
                raise
            continue
        checked = number
        groups.saved(some)


def _load(problem_ids: Sequence[int]) -> tuple[list[int], Spool[Sequence[str]]]:
    """Those that still exist, and their texts and answers."""
    ids, rows = [], Spool[Sequence[str]]()
    for some in chunks(sorted(problem_ids), 250):
        for pk, *row in (
            Problem.objects.filter(pk__in=some).order_by("pk").values_list("pk", "text", "answer")
        ):
            ids.append(pk)
            rows.append(row)
    return ids, rows


class _Merges:
    def __init__(self, merges: Iterable[Sequence[int]]) -> None:
        self._parent: dict[int, int] = {}
        self._unsaved: dict[int, None] = {}
        self.add(merges)

    def add(self, merges: Iterable[Sequence[int]]) -> None:
        for old, new in merges:
            one, other = self._root(old), self._root(new)
            if one != other:
                self._parent[one] = other
            # Another write may have moved problems into a family that was already merged here.
            self._unsaved |= {each: None for each in (one, old, new) if each in self._parent}

    def unsaved(self) -> Iterator[tuple[int, int]]:
        return ((old, self._root(old)) for old in self._unsaved)

    def saved(self, merges: Iterable[tuple[int, int]]) -> None:
        for old, _ in merges:
            del self._unsaved[old]

    def _root(self, family: int) -> int:
        while family in self._parent:
            family = self._parent[family]
        return family
