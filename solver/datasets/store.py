"""Looks up datasets by name, and adds problems. Every new problem goes through `add_problems`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from struct import pack
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max

from solver.bulk import chunks, insert_rows
from solver.datasets.additions import next_numbers
from solver.datasets.search import search_text
from solver.engine.text import MAX_PROBLEM_LENGTH, clean, clean_name, digest
from solver.errors import InvalidInput, NotFound
from solver.models.problems import Addition, Dataset, Problem, Split

MAX_ANSWER_LENGTH = 2_000
MAX_LABEL_LENGTH = 200
MAX_LABELS = 1_000
_SPLITS = frozenset(Split.values)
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
    """How many problems were skipped because the dataset already had them."""
    differing: dict[int, str]
    """Those of them that were offered with another answer: the stored problem's id, and that answer."""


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
    from solver.datasets.duplicates import boilerplate, families, normalising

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
    shared = boilerplate.shared_sentences([text for text, *_ in incoming])
    ignored = shared | families.stored_boilerplate()
    normalised = [normalising.normalise_problem(text, answer, ignored) for text, answer, *_ in incoming]
    fingerprints = families.fingerprints(normalised)

    numbers = next_numbers()
    while True:
        number = next(numbers)
        assignment = families.match(normalised, fingerprints, ignored)
        new_indices, differing = _compare_with_stored(name, incoming, content, assignment.stored_families)
        if not new_indices:
            return Added(find(name), [], None, len(incoming), differing)
        addition = Addition(
            number,
            content=content,
            source=source,
            size=len(new_indices),
            column_names=column_names,
            labels=labels,
            skipped=list(skipped),
            boilerplate=sorted(shared),
            created_by=actor,
        )
        rows = [(assignment.families[index], *incoming[index]) for index in new_indices]
        try:
            with transaction.atomic():
                addition.save(force_insert=True)
                dataset, _ = Dataset.objects.get_or_create(
                    name=name, defaults={"source": source, "created_by": actor, **(settings or {})}
                )
                assignment.merge()
                ids = _insert(dataset, rows)
                addition.dataset = dataset
                addition.problem_ids = pack(f"<{len(ids)}q", *ids)
                addition.fingerprints = fingerprints[new_indices].tobytes()
                addition.save()
        except IntegrityError:
            continue  # A concurrent import took this number. Check against its problems too.
        return Added(dataset, ids, number, len(incoming) - len(new_indices), differing)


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


def _compare_with_stored(
    name: str, incoming: Sequence[Row], content: str, families: set[int]
) -> tuple[list[int], dict[int, str]]:
    """The indices of the rows that the dataset lacks, and the other answers offered for those that it has.

    It has a row if a problem with that text is in the row's split, or was imported into it and then moved.
    """
    dataset = Dataset.objects.filter(name=name).first()
    if not dataset:
        return list(range(len(incoming))), {}
    same_file = dataset.additions.filter(content=content).exists()
    stored: dict[str, list[tuple[int, str, tuple[str, str]]]] = defaultdict(list)
    fields = ("dataset", "text", "pk", "answer", "split", "imported_split")
    for some in chunks(list(families)):
        for owner, text, pk, answer, split, first in Problem.objects.filter(family__in=some).values_list(
            *fields
        ):
            if owner == dataset.pk:
                stored[text].append((pk, answer, (split, first or Split.TRAIN)))
    unmatched, differing = list(range(len(incoming))), {}
    # Equal answers pair up first, since a file may hold one text twice.
    for same_answer in (True, False):
        indices, unmatched = unmatched, []
        for index in indices:
            text, answer, split, *_ = incoming[index]
            for place, (pk, old, splits) in enumerate(stored.get(text, ())):
                if (same_file or split in splits) and (old == answer or not same_answer):
                    del stored[text][place]
                    if old != answer:
                        differing[pk] = answer
                    break
            else:
                unmatched.append(index)
    return unmatched, differing


def _insert(dataset: Dataset, rows: Sequence[tuple[Any, ...]]) -> list[int]:
    """Inserts rows of a family followed by a `Row`, and returns the new ids in order."""
    last = Problem.objects.aggregate(last=Max("pk"))["last"] or 0
    names, split = ("dataset_id", "imported_split", "family", *_ROW_FIELDS), _ROW_FIELDS.index("split") + 1
    insert_rows(Problem, names, [(dataset.pk, row[split], *row) for row in rows])
    return list(dataset.problems.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True))
