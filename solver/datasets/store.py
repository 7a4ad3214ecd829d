"""Looks up datasets by name, and adds problems. Every new problem goes through `add_problems`."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from struct import pack
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max

from solver.bulk import chunks, insert_rows
from solver.datasets.search import search_text
from solver.engine.text import MAX_PROBLEM_LENGTH, clean, clean_name, digest
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models.problems import Addition, Dataset, Problem, Split

MAX_ANSWER_LENGTH = 2_000
MAX_LABEL_LENGTH = 200
MAX_LABELS = 1_000
_SPLITS = frozenset(Split.values)
_MAX_TRIES = 20
_ROW_FIELDS = (
    "text",
    "answer",
    "split",
    "solution",
    "subject",
    "level",
    "source_id",
    "columns",
    "search_text",
)

Row = tuple[str, ...]
"""The values of `_ROW_FIELDS` for one problem."""


@dataclass(slots=True)
class NewProblem:
    text: str
    answer: str
    solution: str = ""
    subject: str = ""
    level: str = ""
    source_id: str = ""
    split: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Added:
    dataset: Dataset
    problem_ids: list[int]
    addition: int | None
    """The number of the Addition row, or None if no problem was new."""
    already_there: int
    """How many problems were skipped because the dataset already had them in the same split."""


def find(name: str) -> Dataset:
    dataset = Dataset.objects.filter(name=" ".join(clean(name).split())).first()
    if dataset is None:
        names = ", ".join(Dataset.objects.order_by("name").values_list("name", flat=True))
        hint = f"The datasets are: {names}." if names else "Import a dataset first."
        raise NotFound(f"There is no dataset named “{clean(name)}”. {hint}")
    return dataset


def checked_split(split: str) -> str:
    if split not in _SPLITS:
        raise InvalidInput(f"“{clean(split)}” is not a split. Use train, validation or test.")
    return str(split)


def answer_error(answer: str) -> str | None:
    if not answer.strip():
        return "the answer is empty"
    if len(answer) > MAX_ANSWER_LENGTH:
        return f"the answer is longer than {MAX_ANSWER_LENGTH:,} characters"
    return None


def problem_error(problem: NewProblem) -> str | None:
    """Why the problem cannot be stored, or None if it is valid."""
    if not problem.text.strip().strip("\x00"):
        return "the problem is empty"
    if len(problem.text) > MAX_PROBLEM_LENGTH:
        return f"the problem is longer than {MAX_PROBLEM_LENGTH:,} characters"
    if max(len(problem.subject), len(problem.level)) > MAX_LABEL_LENGTH:
        return f"the subject or the level is longer than {MAX_LABEL_LENGTH} characters"
    return answer_error(problem.answer)


def add_problems(
    name: str,
    problems: Iterable[NewProblem],
    *,
    split: str = "train",
    source: str = "",
    skipped: Sequence[tuple[str, int, str]] = (),
    settings: Mapping[str, Any] | None = None,
    actor: str,
) -> Added:
    """Adds the problems atomically, and creates the dataset, with `settings`, if it does not exist.

    Call it outside any transaction: the slow duplicate check runs first, to keep the write short.
    """
    # Imported here, so that callers that only need `find` do not wait for numpy to load.
    from solver.datasets.duplicates import families, normalising

    name, source, problems = clean_name(name, "dataset"), clean(source), list(problems)
    incoming = [_row(problem, checked_split(problem.split or split)) for problem in problems]
    if not incoming:
        raise InvalidInput("There are no problems to add.")
    column_names = list(dict.fromkeys(clean(column) for each in problems for column in each.columns))
    labels = {
        "subject": list({clean(each.subject) for each in problems} - {""})[:MAX_LABELS],
        "level": list({clean(each.level) for each in problems} - {""})[:MAX_LABELS],
    }
    content = digest([(text, split) for text, _, split, *_ in incoming])
    normalised = [normalising.normalise_problem(text, answer) for text, answer, *_ in incoming]
    fingerprints = families.fingerprints(normalised)

    for _ in range(_MAX_TRIES):
        number = (Addition.objects.aggregate(last=Max("number"))["last"] or 0) + 1
        assignment = families.match(normalised, fingerprints)
        new_indices = _new_row_indices(name, incoming, content, assignment.stored_families)
        if not new_indices:
            return Added(find(name), [], None, len(incoming))
        addition = Addition(
            number,
            content=content,
            source=source,
            size=len(new_indices),
            column_names=column_names,
            labels=labels,
            skipped=list(skipped),
            created_by=actor,
        )
        rows = [(assignment.families[index], *incoming[index]) for index in new_indices]
        try:
            with transaction.atomic():
                addition.save(force_insert=True)
                dataset, _ = Dataset.objects.get_or_create(
                    name=name, defaults={"source": source, "created_by": actor, **(settings or {})}
                )
                for old, new in assignment.merged.items():
                    Problem.objects.filter(family=old).update(family=new)
                ids = _insert(dataset, rows)
                addition.dataset = dataset
                addition.problem_ids = pack(f"<{len(ids)}q", *ids)
                addition.fingerprints = fingerprints[new_indices].tobytes()
                addition.save()
        except IntegrityError:
            continue  # A concurrent import took this number. Check against its problems too.
        return Added(dataset, ids, number, len(incoming) - len(new_indices))
    raise Conflict(
        "Nothing was added, because other imports kept interrupting the duplicate check. Try again."
    )


def _row(problem: NewProblem, split: str) -> Row:
    if cause := problem_error(problem):
        raise InvalidInput(f"The problem cannot be added: {cause}.")
    columns = {clean(name): clean(str(value)) for name, value in problem.columns.items()}
    text, source_id = clean(problem.text), clean(problem.source_id)
    details = map(clean, (problem.solution, problem.subject, problem.level))
    return (
        text,
        clean(problem.answer),
        split,
        *details,
        source_id,
        json.dumps(columns),
        search_text(text, source_id),
    )


def _new_row_indices(name: str, incoming: Sequence[Row], content: str, families: set[int]) -> list[int]:
    """The indices of the rows that the dataset does not yet have in the same split."""
    dataset = Dataset.objects.filter(name=name).first()
    present: Counter[tuple[str, str]] = Counter()
    if dataset:
        # Importing the same file again adds nothing, even if its problems have since changed split.
        if dataset.additions.filter(content=content).exists():
            return []
        for some in chunks(list(families)):
            stored = Problem.objects.filter(family__in=some).values_list("dataset", "text", "split")
            present.update((text, split) for owner, text, split in stored if owner == dataset.pk)
    new_indices = []
    for index, (text, _, split, *_) in enumerate(incoming):
        if present[text, split]:
            present[text, split] -= 1
        else:
            new_indices.append(index)
    return new_indices


def _insert(dataset: Dataset, rows: Sequence[tuple[Any, ...]]) -> list[int]:
    """Inserts rows of a family followed by a `Row`, and returns the new ids in order."""
    last = Problem.objects.aggregate(last=Max("pk"))["last"] or 0
    insert_rows(Problem, ("dataset_id", "family", *_ROW_FIELDS), [(dataset.pk, *row) for row in rows])
    return list(dataset.problems.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True))
