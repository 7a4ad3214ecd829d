"""Numbers the writes that depend on a duplicate check, and removes what a hidden addition holds."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import DEFAULT_DB_ALIAS, IntegrityError, transaction
from django.db.models import Max, QuerySet
from django.db.models.functions import Now

from solver.bulk import short_writes
from solver.models.problems import Addition, Dataset, Fingerprint, Problem, ProblemChange
from solver.storage import files

_ABANDONED_AFTER = timedelta(minutes=15)
_EMPTIED = {"problem_ids": b"", "skipped": [], "corrections": [], "boilerplate": [], "has_boilerplate": False}


def next_number() -> int:
    return (Addition.with_hidden.aggregate(last=Max("number"))["last"] or 0) + 1


def take_number(number: int, *, problem_ids: Sequence[int] = (), **fields: Any) -> Addition:
    """Raises IntegrityError if another write has taken it since `next_number`."""
    ids = array("q", problem_ids).tobytes()
    return Addition.objects.create(number=number, problem_ids=ids, **{"size": 0, **fields})


def take_any_number(**fields: Any) -> Addition:
    while True:
        number = next_number()
        try:
            with transaction.atomic():
                return take_number(number, **fields)
        except IntegrityError:
            if next_number() == number:
                raise


def remove_hidden(additions: QuerySet[Addition]) -> None:
    """Deletes their problems, in short writes, and a hidden dataset that is then empty."""
    hidden = additions.filter(hidden__isnull=False)
    for number in (numbers := list(hidden.values_list("number", flat=True))):
        # Without its dataset, an import that still runs can neither write more nor show it.
        if not hidden.filter(number=number).update(dataset=None, **_EMPTIED):
            continue
        ids = array("q", Problem.with_hidden.filter(addition=number).values_list("pk", flat=True).iterator())
        for some in short_writes(ids):
            with transaction.atomic():
                # A normal delete would load each problem, to look for what refers to it.
                for model, field in ((ProblemChange, "problem"), (Fingerprint, "pk"), (Problem, "pk")):
                    model._base_manager.filter(**{f"{field}__in": list(some)})._raw_delete(DEFAULT_DB_ALIAS)
        Addition.with_hidden.filter(number=number).update(hidden=None)
    for pk in Dataset.with_hidden.filter(hidden=True).values_list("pk", flat=True):
        with transaction.atomic():
            dataset = Dataset.with_hidden.select_for_update().filter(pk=pk, hidden=True).first()
            left = Problem.with_hidden.filter(dataset=pk, addition__isnull=False)
            if dataset and not (Addition.with_hidden.filter(dataset=pk).exists() or left.exists()):
                dataset.delete()
    if numbers:
        files.shrink_if_much_is_free()


def remove_abandoned() -> None:
    """What a process left hidden when it was killed during an import or an undo."""
    with suppress(IntegrityError):  # a run took up a problem just as it was undone, so that stays hidden
        remove_hidden(Addition.with_hidden.filter(hidden__lt=Now() - _ABANDONED_AFTER))
