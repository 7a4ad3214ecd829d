"""Dividing a dataset into train, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from decimal import Decimal

from django.db import transaction

from solver.bulk import chunks
from solver.datasets.browsing import column_names, column_value, split_sizes
from solver.datasets.levels import value_test
from solver.errors import InvalidInput
from solver.models import Run, Trace
from solver.models.problems import HELD_OUT, Dataset, Problem, ProblemQuerySet, Split


def split_at_random(
    dataset: Dataset, *, test: str, validation: str = "", seed: int = 0, everything: bool = False
) -> Counter[str]:
    """Holds out training problems, each subject in proportion. Duplicates move together.

    A size is what the split is to have in the end: a count ("200") or a share of the dataset ("0.2", "20%").
    With `everything`, problems that are held out already are drawn again too. Returns the size of each split.
    """
    rows = list(_pool(dataset, everything).in_use().values_list("pk", "split", "family", "subject"))
    have = Counter(split_sizes(dataset))
    total = sum(have[split] for split in Split.values)
    wanted = {}
    for name, size in ((Split.TEST, test), (Split.VALIDATION, validation)):
        wanted[name] = _size(size, total) - (have[name] if size.strip() and not everything else 0)
        if wanted[name] < 0:
            raise InvalidInput(
                f"{dataset.name} has {have[name]:,} {name} problems already. To have fewer, redistribute the "
                "held-out problems too (--all)."
            )
    if sum(wanted.values()) > len(rows) or not (test.strip() or validation.strip()):
        raise InvalidInput(
            f"That holds out {sum(wanted.values()):,} of the {len(rows):,} problems that can be split."
        )
    members: dict[int, list[int]] = defaultdict(list)
    strata: dict[str, list[int]] = defaultdict(list)
    for pk, _, family, subject in rows:
        if family not in members:
            strata[subject].append(family)
        members[family].append(pk)

    # Each subject is spread evenly over one line, so that any stretch of the line is stratified.
    generator, line = random.Random(seed), []
    for families in strata.values():
        generator.shuffle(families)
        offset = generator.random()
        line += [((place + offset) / len(families), family) for place, family in enumerate(families)]
    target: dict[int, str] = {}
    # A problem that a tree has learned from makes a poor test, so those are taken last.
    rounds = Run.objects.filter(options__has_key="training")
    learned = set(
        Trace.objects.filter(run__in=rounds, problem__dataset=dataset).values_list(
            "problem__family", flat=True
        )
    )
    for _, family in sorted(line, key=lambda point: (point[1] in learned, point[0])):
        split = next((each for each in wanted if wanted[each] >= len(members[family])), Split.TRAIN)
        if split in wanted:
            wanted[split] -= len(members[family])
        target.update(dict.fromkeys(members[family], split))
    return _move(dataset, {pk: target[pk] for pk, split, *_ in rows if split != target[pk]})


def split_by_column(
    dataset: Dataset, column: str, *, test: str, validation: str = "", everything: bool = False
) -> Counter[str]:
    """Holds out the problems with these values, such as "2023-2024" or "Geometry, Algebra"."""
    names = column_names(dataset)
    name = next((each for each in names if each.casefold() == column.strip().casefold()), None)
    if name is None:
        raise InvalidInput(f"{dataset.name} has no such column. It has: {', '.join(names)}.")
    if not (test.strip() or validation.strip()):
        raise InvalidInput(f"Name the values of {name} to hold out.")
    pool = _pool(dataset, everything).annotate(value=column_value(name))
    rows = list(pool.values_list("pk", "split", "value"))
    values = sorted({value for *_, value in rows if value})
    target: dict[str, str] = {}
    for split, wanted in ((Split.TEST, test), (Split.VALIDATION, validation)):
        matching = list(filter(value_test(wanted), values)) if wanted.strip() else []
        if wanted.strip() and not matching:
            listing = ", ".join(values[:60]) or "none"
            raise InvalidInput(
                f"No problem that can be split has {name} {wanted}. The values are: {listing}."
            )
        if both := target.keys() & matching:
            raise InvalidInput(f"{name} {min(both)} is named for both test and validation.")
        target.update(dict.fromkeys(matching, split))
    moves = {pk: new for pk, split, value in rows if (new := target.get(value, Split.TRAIN)) != split}
    return _move(dataset, moves)


def _pool(dataset: Dataset, everything: bool) -> ProblemQuerySet:
    problems = Problem.objects.filter(dataset=dataset).order_by("pk")
    return problems if everything else problems.exclude(split__in=HELD_OUT)


def _size(size: str, total: int) -> int:
    size = size.strip() or "0"
    try:
        number = Decimal(size.removesuffix("%")) / (100 if size.endswith("%") else 1)
        if 0 <= number <= 1 and not size.isdigit():
            return round(number * total)
    except ArithmeticError:
        pass
    if size.isascii() and size.isdigit() and len(size) < 10:
        return int(size)
    raise InvalidInput("A size is a count, such as 200, or a share, such as 0.2 or 20%.")


def _move(dataset: Dataset, moves: Mapping[int, str]) -> Counter[str]:
    with transaction.atomic():
        for split in Split.values:
            for ids in chunks([pk for pk, target in moves.items() if target == split]):
                Problem.objects.filter(pk__in=ids).update(split=split)
    return Counter(split_sizes(dataset))
