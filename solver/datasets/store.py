"""Finding datasets, and the one way in which problems enter them."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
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
_TRIES = 20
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
    """The number of the Addition, unless nothing was new."""
    already_there: int
    """Problems that the dataset had in the same split, and which were not added again."""


def find(name: str) -> Dataset:
    dataset = Dataset.objects.filter(name=" ".join(clean(name).split())).first()
    if dataset is None:
        names = ", ".join(Dataset.objects.order_by("name").values_list("name", flat=True))
        hint = f"The datasets are: {names}." if names else "Import one with `kace dataset import`."
        raise NotFound(f"There is no dataset named “{clean(name)}”. {hint}")
    return dataset


def checked_split(split: str) -> str:
    if split not in _SPLITS:
        raise InvalidInput(f"“{clean(split)}” is not a split. Use train, validation or test.")
    return str(split)


def answer_fault(answer: str) -> str | None:
    if not answer.strip():
        return "the answer is empty"
    if len(answer) > MAX_ANSWER_LENGTH:
        return f"the answer is longer than {MAX_ANSWER_LENGTH:,} characters"
    return None


def fault(problem: NewProblem) -> str | None:
    """Why the problem cannot be stored."""
    if not problem.text.strip().strip("\x00"):
        return "the problem is empty"
    if len(problem.text) > MAX_PROBLEM_LENGTH:
        return f"the problem is longer than {MAX_PROBLEM_LENGTH:,} characters"
    if max(len(problem.subject), len(problem.level)) > MAX_LABEL_LENGTH:
        return f"the subject or the level is longer than {MAX_LABEL_LENGTH} characters"
    return answer_fault(problem.answer)


def add_problems(
    name: str,
    problems: Iterable[NewProblem],
    *,
    split: str = "train",
    source: str = "",
    skipped: Sequence[tuple[str, int, str]] = (),
    actor: str,
) -> Added:
    """Adds all the problems or none, to a dataset that is created if need be.

    Call it outside any transaction: the slow matching comes first, so that the write is short.
    """
    from solver.datasets.duplicates import families, wording  # numpy is too slow to load for `find`

    name, source, problems = clean_name(name, "dataset"), clean(source), list(problems)
    offered = [_row(problem, checked_split(problem.split or split)) for problem in problems]
    if not offered:
        raise InvalidInput("There are no problems to add.")
    column_names = list(dict.fromkeys(clean(column) for each in problems for column in each.columns))
    labels = {
        "subject": list({clean(each.subject) for each in problems} - {""})[:MAX_LABELS],
        "level": list({clean(each.level) for each in problems} - {""})[:MAX_LABELS],
    }
    content = digest([(text, split) for text, _, split, *_ in offered])
    offered_wordings = [wording.wording(text, answer) for text, answer, *_ in offered]
    offered_prints = families.fingerprints(offered_wordings)

    for _ in range(_TRIES):
        number = (Addition.objects.aggregate(last=Max("number"))["last"] or 0) + 1
        matching = families.match(offered_wordings, offered_prints)
        fresh = _not_yet_in(name, offered, content, matching.stored_families)
        if not fresh:
            return Added(find(name), [], None, len(offered))
        addition = Addition(
            number,
            content=content,
            source=source,
            size=len(fresh),
            column_names=column_names,
            labels=labels,
            skipped=list(skipped),
            created_by=actor,
        )
        rows = [(matching.families[index], *offered[index]) for index in fresh]
        try:
            with transaction.atomic():
                addition.save(force_insert=True)
                dataset, _ = Dataset.objects.get_or_create(
                    name=name, defaults={"source": source, "created_by": actor}
                )
                for old, new in matching.merged.items():
                    Problem.objects.filter(family=old).update(family=new)
                ids = _insert(dataset, rows)
                addition.dataset = dataset
                addition.problem_ids = pack(f"<{len(ids)}q", *ids)
                addition.fingerprints = offered_prints[fresh].tobytes()
                addition.save()
        except IntegrityError:
            continue  # Another addition took the number, so its problems must be matched too.
        return Added(dataset, ids, number, len(offered) - len(fresh))
    raise Conflict("Other problems kept arriving while these were checked for duplicates. Try again.")


def _row(problem: NewProblem, split: str) -> Row:
    if cause := fault(problem):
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


def _not_yet_in(name: str, offered: Sequence[Row], content: str, families: set[int]) -> list[int]:
    """Which rows to add: those that the dataset lacks in their split."""
    dataset = Dataset.objects.filter(name=name).first()
    present: Counter[tuple[str, str]] = Counter()
    if dataset:
        # The same file again adds nothing, even though its problems may have changed split since.
        if dataset.additions.filter(content=content).exists():
            return []
        for some in chunks(list(families)):
            stored = Problem.objects.filter(family__in=some).values_list("dataset", "text", "split")
            present.update((text, split) for owner, text, split in stored if owner == dataset.pk)
    fresh = []
    for index, (text, _, split, *_) in enumerate(offered):
        if present[text, split]:
            present[text, split] -= 1
        else:
            fresh.append(index)
    return fresh


def _insert(dataset: Dataset, rows: Sequence[tuple[Any, ...]]) -> list[int]:
    """Inserts rows of a family followed by a `Row`, and returns the new ids in order."""
    last = Problem.objects.aggregate(last=Max("pk"))["last"] or 0
    insert_rows(Problem, ("dataset_id", "family", *_ROW_FIELDS), [(dataset.pk, *row) for row in rows])
    return list(dataset.problems.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True))
