"""Parses files into problems, to preview them or to import all usable rows atomically."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from solver.datasets.imports import cells as cell
from solver.datasets.imports import kinds
from solver.datasets.imports.columns import Sample, choose_columns, column_in_row, column_names, split_named
from solver.datasets.imports.options import DECIMAL_MARKS, Options, check_file_count, check_rows, check_size
from solver.datasets.levels import plain_level, value_matcher
from solver.datasets.readers.formats import open_table
from solver.datasets.readers.tables import Row, blank
from solver.datasets.store import Added, NewProblem, add_problems, checked_split, problem_error
from solver.engine.text import clean, clean_name
from solver.errors import InvalidInput
from solver.grading.settings import configure
from solver.models import Dataset

SAMPLE_ROWS = 200
MAX_EXTRA_COLUMNS = 30
_MAX_EXTRA_LENGTH = 100
# In a file with no answer column, a solution this short is taken to be the answer itself.
_MAX_SOLUTION_AS_ANSWER = 40


class InputFile(NamedTuple):
    path: Path
    name: str
    split: str | None = None
    """If None, the file's split column decides, and the default is train."""


class Skipped(NamedTuple):
    file: str
    row: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}: {self.reason}"


@dataclass(eq=False)
class ParsedFile:
    source: InputFile
    names: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    problems: list[NewProblem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    other_levels: int = 0
    error: str = ""


@dataclass(frozen=True)
class Imported:
    added: Added
    parsed_files: list[ParsedFile]

    @property
    def skipped(self) -> list[Skipped]:
        return [row for parsed in self.parsed_files for row in parsed.skipped]

    @property
    def summary(self) -> str:
        counts = {
            "Already there, so not added again": self.added.already_there,
            "Left out for their level": sum(parsed.other_levels for parsed in self.parsed_files),
            "Rows that cannot be used": len(self.skipped),
        }
        size = len(self.added.problem_ids)
        notes = "".join(f" {label}: {count:,}." for label, count in counts.items() if count)
        noun = "problem" if size == 1 else "problems"
        return f"Added {size:,} {noun} to {self.added.dataset.name}.{notes}"


def preview(source: InputFile, options: Options) -> ParsedFile:
    """Parses the file's first rows. A failure is returned in `error`, along with any columns found."""
    parsed = ParsedFile(source)
    try:
        _parse_into(parsed, options, limit=SAMPLE_ROWS)
    except InvalidInput as error:
        parsed.error = clean(str(error))
    return parsed


def import_files(name: str, sources: Sequence[InputFile], options: Options, *, actor: str) -> Imported:
    name = clean_name(name, "dataset")
    check_file_count(len(sources))
    check_size(sum(source.path.stat().st_size for source in sources if source.path.is_file()))
    parsed_files = [ParsedFile(source) for source in sources]
    problems: list[NewProblem] = []
    for parsed in parsed_files:
        try:
            _parse_into(parsed, options, limit=None)
        except InvalidInput as error:
            raise InvalidInput(clean(f"{parsed.source.name}: {error}")) from error
        if all(parsed.problems != earlier.problems for earlier in parsed_files[: parsed_files.index(parsed)]):
            problems += parsed.problems
        check_rows(len(problems))
    if not problems:
        raise InvalidInput(f"No problem has the level {options.levels}. Choose other levels.")
    _unify_subjects(problems)
    origin = ", ".join(source.name for source in sources)
    skipped = [row for parsed in parsed_files for row in parsed.skipped]
    dataset, answers = Dataset.objects.filter(name=name).first(), [problem.answer for problem in problems]
    kind = kinds.chosen_kind(options, dataset) or kinds.guess_kind(answers)
    grading = kinds.grading_for(kind, answers, options, dataset)
    if dataset:
        configure(dataset, grading, actor=actor, is_admin=False)
    settings = {"answer_kind": grading.kind.as_json(), "grader": grading.grader, "judge": grading.judge}
    added = add_problems(name, problems, source=origin, skipped=skipped, settings=settings, actor=actor)
    return Imported(added, parsed_files)


def _parse_into(parsed: ParsedFile, options: Options, limit: int | None) -> None:
    source = parsed.source
    split = source.split and checked_split(source.split)
    table = open_table(source.path, source.name, options)
    rows = _flatten_rows(islice(table.rows, limit))
    top = list(islice(rows, SAMPLE_ROWS))
    sample = [cells for _, cells in top if isinstance(cells, dict)]
    if not sample:
        raise InvalidInput(f"Row {top[0][0]}: {top[0][1]}." if top else "It has no rows of problems.")
    parsed.names = column_names(sample)
    columns = parsed.columns = choose_columns(sample, options)
    if options.levels and "level" not in columns:
        raise InvalidInput("It has no level column to filter by. Choose one, or import all levels.")
    if table.semicolons:
        top += rows
    decimal_comma = _decimal_comma(top if table.semicolons else [], columns, options)
    extras = _extra_columns(sample, columns)
    wanted = value_matcher(options.levels)
    for count, (number, cells) in enumerate(chain(top, rows), 1):
        check_rows(count)
        try:
            problem = _problem_from_row(cells, columns, extras, decimal_comma, split)
        except cell.UnusableRow as cause:
            parsed.skipped.append(Skipped(source.name, number, clean(str(cause))))
            continue
        if options.levels and not wanted(problem.level):
            parsed.other_levels += 1
        else:
            parsed.problems.append(problem)
    if not parsed.problems and not parsed.other_levels:
        causes = "; ".join(f"row {row.row}: {row.reason}" for row in parsed.skipped[:3])
        raise InvalidInput(f"No row can be used ({causes}).")


def _unify_subjects(problems: Sequence[NewProblem]) -> None:
    """Gives variants of a subject, such as `algebra` and `Algebra.`, their most common spelling."""
    usual: dict[str, str] = {}
    spelling = {
        subject: usual.setdefault(normalize("NFKC", subject).casefold().rstrip("."), subject)
        for subject, _ in Counter(problem.subject for problem in problems).most_common()
    }
    for problem in problems:
        problem.subject = spelling[problem.subject]


def _flatten_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return ((number, cell.flattened(cells) if isinstance(cells, dict) else cells) for number, cells in rows)


def _decimal_comma(rows: Sequence[Row], columns: dict[str, str], options: Options) -> bool:
    if options.decimal:
        if options.decimal not in DECIMAL_MARKS:
            raise InvalidInput("The decimal mark must be “point” or “comma”.")
        return options.decimal == "comma"
    column = columns.get("answer", "")
    answers = {number: cell.text_of(row.get(column)) for number, row in rows if isinstance(row, dict)}
    with_comma = {number: text for number, text in answers.items() if cell.COMMA_NUMBER.fullmatch(text)}
    if all(text.endswith(",0") for text in with_comma.values()):
        return bool(with_comma)
    number, text = next(iter(with_comma.items()))
    raise InvalidInput(
        f"Row {number} has the answer “{text}”, which in a file with semicolons may be a decimal or a list. "
        "Set the decimal mark to “comma” or “point”."
    )


def _extra_columns(sample: Sample, columns: dict[str, str]) -> list[str]:
    """The other columns with short values, such as the year. They are stored so users can split by them."""
    others = [
        name
        for name in column_names(sample)
        if name not in columns.values() and len(name) <= _MAX_EXTRA_LENGTH
    ]
    short = [
        name
        for name in others
        if all(len(cell.text_of(row.get(name))) <= _MAX_EXTRA_LENGTH for row in sample)
    ]
    return short[:MAX_EXTRA_COLUMNS]


def _problem_from_row(
    cells: dict[str, Any] | str,
    columns: dict[str, str],
    extras: list[str],
    decimal_comma: bool,
    split: str | None,
) -> NewProblem:
    if isinstance(cells, str):
        raise cell.UnusableRow(cells)
    value = {role: cells.get(column_in_row(column, role, cells)) for role, column in columns.items()}
    text = cell.problem_of(value["problem"])
    if text and (context := cell.problem_of(value.get("context"))) and context not in text:
        text = f"{context} {text}" if "\n" not in context else f"{context}\n\n{text}"
    solution = cell.solution_of(value.get("solution"))
    given = value.get("answer")
    if blank(given) or not cell.text_of(given):
        bare = len(solution) <= _MAX_SOLUTION_AS_ANSWER and "answer" not in columns
        given = cell.marked_answer(solution) or (value.get("solution") if bare else "")
        if solution and blank(given):
            raise cell.UnusableRow("it has no answer, and its solution marks none with \\boxed{} or ####")
    answer = cell.answer_of(given, text, decimal_comma)
    if (
        not solution
        and isinstance(given, str)
        and len(given) > len(answer) + 20
        and cell.marked_answer(given)
    ):
        solution = given.strip()
    named_split = cell.text_of(value.get("split"))
    if not split and named_split and not (split := split_named(named_split)):
        raise cell.UnusableRow(f"its split is “{named_split[:40]}”, not train, validation or test")
    problem = NewProblem(
        text=text,
        answer=answer,
        solution=solution,
        subject=cell.label_of(value.get("subject")),
        level=plain_level(cell.label_of(value.get("level"))),
        source_id=cell.label_of(value.get("id")),
        split=split,
        columns={
            name.removeprefix("columns."): label
            for name in extras
            if 0 < len(label := cell.label_of(cells.get(name))) <= _MAX_EXTRA_LENGTH
        },
    )
    if cause := problem_error(problem):
        raise cell.UnusableRow(cause)
    return problem
