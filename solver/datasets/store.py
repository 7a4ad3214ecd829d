"""Looks up datasets by name, and adds problems. Every new problem goes through `add_problems`."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from solver.datasets.additions import next_number
from solver.datasets.progress import UNWATCHED, Watcher, reported
from solver.datasets.spool import Spool
from solver.engine.text import MAX_PROBLEM_LENGTH, clean, clean_name
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models.problems import Dataset, Split

MAX_ANSWER_LENGTH = 2_000
MAX_LABEL_LENGTH = 200
MAX_LABELS = 1_000
_SPLITS = frozenset(Split.values)
_MAX_TRIES = 20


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

    def __reduce__(self) -> tuple[Any, ...]:
        """Several times faster than the default, and an import spools every row."""
        details = self.solution, self.subject, self.level, self.source_id, self.split, self.columns
        return NewProblem, (self.text, self.answer, *details)


@dataclass(frozen=True)
class Added:
    dataset: Dataset
    problem_ids: Sequence[int]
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
    unusable: int = 0,
    settings: Mapping[str, Any] | None = None,
    watcher: Watcher = UNWATCHED,
    actor: str,
) -> Added:
    """Adds the problems atomically, and creates the dataset, with `settings`, if it does not exist.

    Call it outside any transaction: the slow duplicate check runs first, and each write is short.
    """
    # Imported here, so that callers that only need `find` do not wait for numpy to load.
    from solver.datasets import already_stored, writing
    from solver.datasets.duplicates import boilerplate, families, fingerprints

    name, source, report = clean_name(name, "dataset"), clean(source), watcher.report
    rows, fields = _spooled(problems, split)
    if not rows:
        raise InvalidInput("There are no problems to add.")
    shared = boilerplate.shared_sentences(rows)
    ignored = shared | boilerplate.stored_boilerplate()
    prints = fingerprints.fingerprints(reported(rows, len(rows), "Indexing", report), len(rows), ignored)
    fields |= {"source": source, "skipped": list(skipped), "unusable": unusable, "created_by": actor}
    fields |= {"boilerplate": sorted(shared), "has_boilerplate": bool(shared), "job": watcher.job}
    settings = {"source": source, "created_by": actor, **(settings or {})}

    for _ in range(_MAX_TRIES):
        checked = next_number() - 1
        assignment = families.match(rows, prints, ignored, None, report)
        new, differing = already_stored.compare(name, rows, prints, assignment, fields["content"], report)
        if not len(new):
            watcher.before_showing()
            return Added(find(name), [], None, len(rows), differing)
        writer = writing.Writer(name, settings, fields, rows, prints, assignment, checked, watcher)
        try:
            dataset, number, ids = writer.write(new)
        except writing.Outdated:
            continue
        return Added(dataset, ids, number, len(rows) - len(new), differing)
    raise Conflict("Other imports kept interrupting the duplicate check. Try again.")


def _spooled(
    problems: Iterable[NewProblem], default_split: str
) -> tuple[Spool[tuple[str, ...]], dict[str, Any]]:
    """The rows to store, in the order of `writing.ROW_FIELDS`, and what their addition records of them."""
    rows, content = Spool[tuple[str, ...]](), hashlib.sha256()
    names: dict[str, str] = {}
    subjects: set[str] = set()
    levels: set[str] = set()
    for problem in problems:
        split = checked_split(problem.split or default_split)
        if cause := problem_error(problem):
            raise InvalidInput(f"The problem cannot be added: {cause}.")
        columns = {clean(name): clean(str(value)) for name, value in problem.columns.items()}
        text, subject, level = clean(problem.text), clean(problem.subject), clean(problem.level)
        details = clean(problem.solution), subject, level, clean(problem.source_id)
        # The same as `digest` of the list of all these pairs, which earlier additions hold.
        content.update(f'{"," if rows else "["}[{json.dumps(text)},"{split}"]'.encode())
        rows.append((text, clean(problem.answer), split, *details, json.dumps(columns) if columns else "{}"))
        if len(names) < MAX_LABELS:
            names |= columns
        for labels, label in ((subjects, subject), (levels, level)):
            if label and len(labels) < MAX_LABELS:
                labels.add(label)
    content.update(b"]")
    found = {"subject": list(subjects), "level": list(levels)}
    return rows, {"content": content.hexdigest(), "column_names": list(names), "labels": found}
