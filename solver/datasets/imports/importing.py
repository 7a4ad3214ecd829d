"""Previews files, or imports all their usable rows atomically."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import eq
from pathlib import Path
from typing import Any
from unicodedata import normalize

from solver.datasets import additions, browsing, editing
from solver.datasets.imports import kinds
from solver.datasets.imports.options import Options, check_file_count, check_rows, check_size
from solver.datasets.imports.parsing import MAX_LISTED, InputFile, Limit, ParsedFile, Skipped
from solver.datasets.progress import UNWATCHED, Report, Watcher, reported, silent
from solver.datasets.store import Added, NewProblem, add_problems
from solver.engine.reading import solver_messages
from solver.engine.text import clean, clean_name
from solver.engine.tree import DEFAULT_TASKS, Prompts, Tree
from solver.errors import InvalidInput
from solver.grading.settings import Grading, check_change, save_change
from solver.models import Dataset
from solver.storage import faults

PROBLEMS_SHOWN = 10
SKIPPED_SHOWN = 200
PREVIEWED_ROWS = 5_000
_PREVIEWED_BYTES = 4_000_000


@dataclass
class Preview:
    files: list[ParsedFile]
    grading: Grading | None = None
    """None if there is an error, here or in every file."""
    error: str = ""
    notes: list[str] = field(default_factory=list)

    def prompt(self, parsed: ParsedFile) -> str:
        """What a new tree for the dataset sends to the solver for the file's first problem."""
        if not self.grading or not parsed.problems:
            return ""
        kind = self.grading.kind
        task = DEFAULT_TASKS[kind.name]
        tree = Tree(task=task, answer_kind=kind, prompts=Prompts.default_for(kind, task))
        return str(solver_messages(tree, (), clean(parsed.problems[0].text))[0]["content"])

    def report(self) -> list[dict[str, Any]]:
        """Each file, as the API and the command's JSON give it."""
        fields = ("text", "answer", "subject", "level", "split")
        return [
            {
                "file": parsed.source.name,
                "column_names": parsed.names,
                "columns": parsed.columns,
                "unused_columns": parsed.unused_columns,
                "answer_kind": self.grading and self.grading.kind.model_dump(mode="json"),
                "prompt": self.prompt(parsed),
                "usable": len(parsed.problems),
                "unusable": parsed.unusable,
                "is_partial": parsed.is_partial,
                "problems": [
                    {name: getattr(problem, name) for name in fields}
                    for problem in parsed.problems[:PROBLEMS_SHOWN]
                ],
                "skipped": [row._asdict() for row in parsed.skipped[:SKIPPED_SHOWN]],
                "notes": self.notes,
                "error": parsed.error or self.error,
            }
            for parsed in self.files
        ]


@dataclass(frozen=True)
class Imported:
    added: Added
    parsed_files: list[ParsedFile]
    notes: list[str]
    updated: int
    """How many stored answers were replaced by the files'."""

    @property
    def skipped(self) -> list[Skipped]:
        return [row for parsed in self.parsed_files for row in parsed.skipped]

    @property
    def unusable(self) -> int:
        return sum(parsed.unusable for parsed in self.parsed_files)

    @property
    def summary(self) -> str:
        counts = {
            "Already there, so not added again": self.added.already_there,
            "Of those, with another answer that was not taken": len(self.added.differing) - self.updated,
            "Answers updated": self.updated,
            "Left out for their level": sum(parsed.other_levels for parsed in self.parsed_files),
            "Rows that cannot be used": self.unusable,
        }
        size = len(self.added.problem_ids)
        notes = "".join(f" {label}: {count:,}." for label, count in counts.items() if count)
        noun = "problem" if size == 1 else "problems"
        return f"Added {size:,} {noun} to {self.added.dataset.name}.{notes}"

    def report(self) -> dict[str, Any]:
        """As the API and the command's JSON give it."""
        added = self.added
        return {
            "dataset": added.dataset.name,
            "summary": self.summary,
            "added": len(added.problem_ids),
            "already_there": added.already_there,
            "differing": len(added.differing),
            "updated": self.updated,
            "answer_kind": added.dataset.kind.model_dump(mode="json"),
            "columns": {parsed.source.name: parsed.columns for parsed in self.parsed_files},
            "unused_columns": {parsed.source.name: parsed.unused_columns for parsed in self.parsed_files},
            "skipped": [row._asdict() for row in self.skipped],
            "unusable": self.unusable,
            "withheld": browsing.withheld(added.dataset).count(),
            "notes": self.notes,
        }


def preview(name: str, sources: Sequence[InputFile], options: Options, rows: int = PREVIEWED_ROWS) -> Preview:
    """Parses the start of each file, `rows` in all. Failures are returned as `error`s, not raised."""
    shares = max(len(sources), 1)
    return _parse(name, sources, options, Limit(rows // shares, _PREVIEWED_BYTES // shares), silent)


def _parse(
    name: str, sources: Sequence[InputFile], options: Options, limit: Limit | None, report: Report
) -> Preview:
    listed = max(MAX_LISTED // max(len(sources), 1), SKIPPED_SHOWN)
    found = Preview([ParsedFile(source, options, report, listed) for source in sources])
    dataset = Dataset.objects.filter(name=" ".join(clean(name).split())).first()
    for parsed in found.files:
        with _noting_errors(parsed):
            parsed.read(limit)
    readable = [parsed for parsed in found.files if not parsed.error]
    with _noting_errors(found):
        guess = kinds.guess_kind([parsed.drafts for parsed in readable])
        kind = kinds.chosen_kind(options, dataset) or guess
        for parsed in readable:
            with _noting_errors(parsed):
                parsed.finish(kind)
        if all(parsed.error for parsed in found.files):
            return found
        answers = (clean(problem.answer) for parsed in readable for problem in parsed.problems)
        exported = max((parsed.exported_kind for parsed in readable), key=len, default={})
        found.grading = kinds.grading_for(kind, answers, options, dataset, exported)
        found.notes = list(_notes(found.files, found.grading, guess, dataset))
    return found


def import_files(
    name: str,
    sources: Sequence[InputFile],
    options: Options,
    *,
    update_answers: bool = False,
    watcher: Watcher = UNWATCHED,
    actor: str,
) -> Imported:
    """With `update_answers`, problems that the dataset already has take the files' answers."""
    name = clean_name(name, "dataset")
    check_file_count(len(sources))
    check_size(sum(map(_size, sources)))
    additions.remove_abandoned()

    def report(step: str, done: int, total: int) -> None:
        faults.check_room()
        watcher.report(step, done, total)

    found = _parse(name, sources, options, None, report)
    grading, files = checked(found), _distinct(found.files)
    check_rows(count := sum(len(parsed.problems) for parsed in files))
    if not count:
        raise InvalidInput(f"No problem has the level {options.levels}. Choose other levels.")
    dataset = Dataset.objects.filter(name=name).first()
    if dataset:
        check_change(dataset, grading)

    def before_showing() -> None:
        watcher.before_showing()
        if dataset:
            save_change(dataset, grading, actor=actor)

    origin = ", ".join(source.name for source in sources)
    added = add_problems(
        name,
        reported(_problems(files), count, "Preparing", report),
        source=origin,
        skipped=[row for parsed in found.files for row in parsed.skipped],
        unusable=sum(parsed.unusable for parsed in found.files),
        settings={"answer_kind": grading.kind.as_json(), "grader": grading.grader, "judge": grading.judge},
        watcher=replace(watcher, report=report, before_showing=before_showing),
        actor=actor,
    )
    updated = editing.update_answers(added, source=origin, actor=actor) if update_answers else 0
    return Imported(added, found.files, found.notes, updated)


def _size(source: InputFile) -> int:
    """A file that cannot be opened is refused when it is read."""
    if isinstance(source.path, Path):
        return source.path.stat().st_size if source.path.is_file() else 0
    with source.path.open("rb") as file:
        return file.seek(0, io.SEEK_END)


def checked(found: Preview) -> Grading:
    """Raises the error that stops the import, if there is one."""
    for parsed in found.files:
        if parsed.error:
            raise InvalidInput(f"{clean(parsed.source.name)}: {parsed.error}")
    if not found.grading:
        raise InvalidInput(found.error)
    return found.grading


@contextmanager
def _noting_errors(target: Preview | ParsedFile) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        target.error = clean(str(error))


def _notes(files: list[ParsedFile], grading: Grading, guess: str, dataset: Dataset | None) -> Iterator[str]:
    for parsed in files:
        if parsed.has_no_header and not parsed.options.no_header:
            yield f"{clean(parsed.source.name)} seems to have no header, so its first row is a problem."
    if not dataset:
        return
    before, kind = dataset.kind, grading.kind
    if before.name != kind.name:
        yield f"The kind of answer of {dataset} changes from {before} to {kind}."
    elif new := kind.labels[len(before.labels) :]:
        yield f"New labels for {dataset}: {', '.join(new[:10])}{', …' if len(new) > 10 else ''}."
    elif kind.name == "math" and guess != "math":
        yield f"The answers look like the kind {guess}, but {dataset} grades them as mathematics."


def _distinct(files: list[ParsedFile]) -> list[ParsedFile]:
    """Without those that hold the same problems as an earlier one."""

    def same(one: ParsedFile, other: ParsedFile) -> bool:
        return len(one.problems) == len(other.problems) and all(map(eq, one.problems, other.problems))

    return [each for place, each in enumerate(files) if not any(same(each, other) for other in files[:place])]


def _problems(files: list[ParsedFile]) -> Iterator[NewProblem]:
    """Variants of a subject, such as `algebra` and `Algebra.`, get their most common spelling."""
    subjects: Counter[str] = Counter()
    for parsed in files if not all(parsed.is_export for parsed in files) else ():
        subjects.update(parsed.subjects)
    usual: dict[str, str] = {}
    spelling = {
        subject: usual.setdefault(normalize("NFKC", subject).casefold().rstrip("."), subject)
        for subject, _ in subjects.most_common()
    }
    for parsed in files:
        for problem in parsed.problems:
            problem.subject = spelling.get(problem.subject, problem.subject)
            yield problem
