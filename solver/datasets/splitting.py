"""Splits a dataset into train, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from decimal import Decimal

from solver.bulk import short_writes
from solver.datasets.browsing import column_names, column_value, split_sizes
from solver.datasets.levels import value_matcher
from solver.errors import InvalidInput
from solver.models import Run, Trace
from solver.models.problems import HELD_OUT, Dataset, Problem, ProblemQuerySet, Split


def split_at_random(
    dataset: Dataset, *, test: str, validation: str = "", seed: int = 0, everything: bool = False
) -> Counter[str]:
    """Moves random training problems to test and validation, stratified by subject.

    `test` and `validation` are final sizes: a count ("200") or a fraction of the dataset ("0.2", "20%").
    Duplicates stay in one split. With `everything`, the current problems of each split that is given a size
    are reassigned too. Returns the size of each split.
    """
    sizes = _given(test, validation)
    if not sizes:
        raise InvalidInput("Give a test or validation size.")
    movable = Problem.objects.filter(dataset=dataset, split__in=[Split.TRAIN, *(sizes if everything else ())])
    rows = list(movable.in_use().order_by("pk").values_list("pk", "split", "family", "subject"))
    have = split_sizes(dataset)
    final = {name: _parse_size(size, sum(have.values())) for name, size in sizes.items()}
    wanted = {name: size - (0 if everything else have[name]) for name, size in final.items()}
    for name in wanted:
        if wanted[name] < 0:
            raise InvalidInput(
                f"{dataset.name} has {have[name]:,} {name} problems already. To have fewer, choose to "
                "redistribute all problems, including those already held out."
            )
    if sum(wanted.values()) > len(rows):
        available = sum(have[name] for name in (Split.TRAIN, *sizes))
        raise InvalidInput(
            f"That asks for {sum(final.values()):,} {' and '.join(sizes)} problems, but {dataset.name} "
            f"has only {available:,} to choose from. Give a size that fits."
        )
    members: dict[int, list[int]] = defaultdict(list)
    strata: dict[str, list[int]] = defaultdict(list)
    for pk, _, family, subject in rows:
        if family not in members:
            strata[subject].append(family)
        members[family].append(pk)

    # Each subject's families get evenly spaced positions in [0, 1), so any run of them is stratified.
    generator, positions = random.Random(seed), []
    for families in strata.values():
        generator.shuffle(families)
        offset = generator.random()
        positions += [((place + offset) / len(families), family) for place, family in enumerate(families)]
    target: dict[int, str] = {}
    # A problem that a tree has learned from is a poor test problem, so those are chosen last.
    rounds = Run.objects.filter(options__has_key="training")
    learned = set(
        Trace.objects.filter(run__in=rounds, problem__dataset=dataset).values_list(
            "problem__family", flat=True
        )
    )
    for _, family in sorted(positions, key=lambda point: (point[1] in learned, point[0])):
        split = next((each for each in wanted if wanted[each] >= len(members[family])), Split.TRAIN.value)
        if split in wanted:
            wanted[split] -= len(members[family])
        target.update(dict.fromkeys(members[family], split))
    return _move(dataset, {pk: target[pk] for pk, split, *_ in rows if split != target[pk]})


def split_by_column(
    dataset: Dataset, column: str, *, test: str, validation: str = "", everything: bool = False
) -> Counter[str]:
    """Moves problems to test and validation by a column's values, such as "2023-2024" or "Algebra"."""
    names = column_names(dataset)
    name = next((each for each in names if each.casefold() == column.strip().casefold()), None)
    if name is None:
        raise InvalidInput(f"{dataset.name} has no such column. It has: {', '.join(names)}.")
    if not (given := _given(test, validation)):
        raise InvalidInput(f"Name the values of {name} to hold out.")
    pool = _movable_problems(dataset, everything).annotate(value=column_value(name))
    rows = list(pool.values_list("pk", "split", "value"))
    values = sorted({value for *_, value in rows if value})
    target: dict[str, str] = {}
    for split, wanted in given.items():
        if not (matching := list(filter(value_matcher(wanted), values))):
            listing = ", ".join(values[:60]) or "none"
            raise InvalidInput(
                f"No problem that can be split has {name} {wanted}. The values are: {listing}."
            )
        if both := target.keys() & matching:
            raise InvalidInput(f"{name} {min(both)} is named for both test and validation. Choose one.")
        target.update(dict.fromkeys(matching, split))
    moves = {
        pk: new
        for pk, split, value in rows
        if (new := target.get(value, Split.TRAIN if split in given else split)) != split
    }
    return _move(dataset, moves)


def _given(test: str, validation: str) -> dict[str, str]:
    """A split that is left blank is left as it is."""
    asked = {Split.TEST.value: test.strip(), Split.VALIDATION.value: validation.strip()}
    return {split: text for split, text in asked.items() if text}


def _movable_problems(dataset: Dataset, everything: bool) -> ProblemQuerySet:
    problems = Problem.objects.filter(dataset=dataset).order_by("pk")
    return problems if everything else problems.exclude(split__in=HELD_OUT)


def _parse_size(size: str, total: int) -> int:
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
    # Train comes last, so that a move that is interrupted holds out too much, never too little.
    for split in (*HELD_OUT, Split.TRAIN):
        for ids in short_writes([pk for pk, target in moves.items() if target == split]):
            Problem.objects.filter(pk__in=ids).update(split=split)
    return Counter(split_sizes(dataset))
