"""Reading datasets: their sizes, and the problems that pass a filter."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, Count, Expression, F, TextField, When, Window
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, RowNumber

from solver.datasets.levels import value_test
from solver.datasets.search import filter_by_search
from solver.datasets.store import checked_split
from solver.engine.text import clean
from solver.models.problems import Dataset, Problem, ProblemQuerySet, Split

# Counting every match of a common word would read the whole dataset.
MAX_MATCHES = 250
_TWINS_SHOWN = 10
_FIELDS = {"subject": "subject", "level": "level", "source id": "source_id"}


@dataclass
class Contents:
    splits: Counter[str] = field(default_factory=Counter)
    """Problems in use."""
    excluded: int = 0

    @property
    def total(self) -> int:
        return self.splits.total() + self.excluded

    @property
    def sizes(self) -> list[tuple[str, int]]:
        return [(split, self.splits[split]) for split in Split.values]


def contents(dataset: Dataset | None = None) -> dict[int, Contents]:
    """For each dataset's id, or only this one's."""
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
    """The dataset's subjects or levels. They are noted as problems are added, and never change."""
    noted = dataset.additions.values_list("labels", flat=True)
    return sorted({label for each in noted for label in each.get(name, ())}, key=_natural)


def column_names(dataset: Dataset) -> list[str]:
    """What the dataset can be split by."""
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
    """In the order imported. `level` may be a range or a list, such as "4-5"."""
    problems = Problem.objects.filter(dataset=dataset).order_by("pk")
    if split:
        problems = problems.filter(split=checked_split(split))
    if subject:
        problems = problems.filter(subject=clean(subject))
    if level:
        problems = problems.filter(level__in=list(filter(value_test(level), labels(dataset, "level"))))
    if excluded is not None:
        problems = problems.filter(excluded=excluded)
    return filter_by_search(problems, search)


def duplicated(dataset: Dataset) -> ProblemQuerySet:
    """The dataset's problems that have a duplicate in any dataset."""
    shared = Problem.objects.values("family").annotate(size=Count("*")).filter(size__gt=1).values("family")
    # Adding 0 hides the dataset's index, or SQLite reads all its rows instead of the few in shared families.
    twins = Problem.objects.filter(family__in=shared).alias(owner=F("dataset_id") + 0)
    return twins.filter(owner=dataset.pk).order_by("pk")


def withheld(dataset: Dataset) -> ProblemQuerySet:
    return duplicated(dataset).withheld()


def twins_of(problems: Sequence[Problem]) -> dict[int, list[Problem]]:
    """For each problem's id, its first few duplicates, those held out first."""
    place = Window(
        RowNumber(), partition_by="family", order_by=[Case(When(split=Split.TRAIN, then=1), default=0), "pk"]
    )
    members: Iterable[Problem] = (
        Problem.objects.filter(family__in={problem.family for problem in problems})
        .annotate(place=place)
        .filter(place__lte=_TWINS_SHOWN + 1)
        .select_related("dataset")
        .defer("solution", "columns")
        .order_by("place")
    )
    return {
        problem.pk: [each for each in members if each.family == problem.family and each != problem][
            :_TWINS_SHOWN
        ]
        for problem in problems
    }


def _natural(label: str) -> tuple[Any, ...]:
    return (0, float(label)) if re.fullmatch(r"\d+(\.\d+)?", label) else (1, label)
