"""Read-only queries on datasets: sizes, filtered problems and duplicates."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, Count, Expression, F, Q, TextField, When, Window
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, RowNumber

from solver.datasets.levels import value_matcher
from solver.datasets.search import filter_by_search
from solver.datasets.store import checked_split
from solver.engine.text import clean
from solver.models.problems import HELD_OUT, Dataset, Problem, ProblemQuerySet, Split

# Counting every match of a common word would read the whole dataset.
MAX_MATCHES = 250
_DUPLICATES_SHOWN = 10
_FIELDS = {"subject": "subject", "level": "level", "source id": "source_id"}


@dataclass
class Contents:
    splits: Counter[str] = field(default_factory=Counter)
    """The number of problems in each split, not counting excluded ones."""
    excluded: int = 0

    @property
    def total(self) -> int:
        return self.splits.total() + self.excluded

    @property
    def sizes(self) -> list[tuple[str, int]]:
        return [(split, self.splits[split]) for split in Split.values]


def contents(dataset: Dataset | None = None) -> dict[int, Contents]:
    """Problem counts by dataset id: for the given dataset, or for all."""
    problems = dataset.problems.all() if dataset else Problem.objects.all()
    found = {
        pk: Contents() for pk in ([dataset.pk] if dataset else Dataset.objects.values_list("pk", flat=True))
    }
    for pk, split, excluded, size in problems.values_list("dataset", "split", "excluded").annotate(
        size=Count("*")
    ):
        each = found.setdefault(pk, Contents())
        if excluded:
            each.excluded += size
        else:
            each.splits[split] += size
    return found


def split_sizes(dataset: Dataset) -> dict[str, int]:
    return dict(contents(dataset)[dataset.pk].sizes)


def labels(dataset: Dataset, name: str) -> list[str]:
    """The distinct values of "subject" or "level", as recorded when the problems were added."""
    recorded = dataset.additions.values_list("labels", flat=True).distinct()
    return sorted({label for each in recorded for label in each.get(name, ())}, key=_numeric_sort_key)


def column_names(dataset: Dataset) -> list[str]:
    """The names of the columns that the dataset can be split by."""
    kept = dataset.additions.values_list("column_names", flat=True)
    return list(dict.fromkeys([*(name for names in kept for name in names), *_FIELDS]))


def column_value(name: str) -> Expression | F:
    return F(_FIELDS[name]) if name in _FIELDS else Cast(KeyTextTransform(name, "columns"), TextField())


def problems_of(
    dataset: Dataset,
    *,
    search: str = "",
    split: str = "",
    subject: str = "",
    level: str = "",
    excluded: bool | None = None,
) -> ProblemQuerySet:
    """The matching problems, in import order. `level` may be a range or a list, such as "4-5"."""
    problems = Problem.objects.filter(dataset=dataset).order_by("pk")
    if split:
        problems = problems.filter(split=checked_split(split))
    if subject:
        problems = problems.filter(subject=clean(subject))
    if level:
        problems = problems.filter(level__in=list(filter(value_matcher(level), labels(dataset, "level"))))
    if excluded is not None:
        problems = problems.filter(excluded=excluded)
    return filter_by_search(problems, search)


def duplicated(dataset: Dataset) -> ProblemQuerySet:
    """The dataset's problems that have a duplicate in any dataset."""
    shared = Problem.objects.values("family").annotate(size=Count("*")).filter(size__gt=1).values("family")
    # Adding 0 stops SQLite from using the dataset index, which would read all of the dataset's rows.
    duplicates = Problem.objects.filter(family__in=shared).alias(owner=F("dataset_id") + 0)
    return duplicates.filter(owner=dataset.pk).order_by("pk")


def withheld(dataset: Dataset) -> ProblemQuerySet:
    """Training problems with a held-out duplicate: the dataset's own, and those it withholds elsewhere."""
    own = duplicated(dataset).order_by()
    held_out = own.filter(split__in=HELD_OUT).values("family")
    candidates = Problem.objects.filter(family__in=own.values("family")).alias(owner=F("dataset_id") + 0)
    return candidates.filter(Q(owner=dataset.pk) | Q(family__in=held_out)).withheld().order_by("pk")


def duplicates_of(problems: Sequence[Problem]) -> dict[int, list[Problem]]:
    """Maps each problem's id to its first few duplicates, with validation and test problems first."""
    place = Window(
        RowNumber(), partition_by="family", order_by=[Case(When(split=Split.TRAIN, then=1), default=0), "pk"]
    )
    members: Iterable[Problem] = (
        Problem.objects.filter(family__in={problem.family for problem in problems})
        .annotate(place=place)
        .filter(place__lte=_DUPLICATES_SHOWN + 1)
        .select_related("dataset")
        .defer("solution", "columns")
        .order_by("place")
    )
    return {
        problem.pk: [each for each in members if each.family == problem.family and each != problem][
            :_DUPLICATES_SHOWN
        ]
        for problem in problems
    }


def _numeric_sort_key(label: str) -> tuple[Any, ...]:
    return (0, float(label)) if re.fullmatch(r"\d+(\.\d+)?", label) else (1, label)
