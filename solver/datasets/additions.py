"""Orders the writes that depend on a duplicate check, by numbering them."""

from collections.abc import Iterator

from django.db.models import Max

from solver.errors import Conflict
from solver.models.problems import Addition

_MAX_TRIES = 20


def next_numbers() -> Iterator[int]:
    """The number for each try. Saving an Addition with it fails if another write has come in between."""
    for _ in range(_MAX_TRIES):
        yield (Addition.objects.aggregate(last=Max("number"))["last"] or 0) + 1
    raise Conflict("Other imports kept interrupting the duplicate check. Try again.")
