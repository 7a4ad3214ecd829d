"""From files to problems: a preview, or an import that adds all usable rows or none."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from solver.datasets.imports import cells as cell
from solver.datasets.imports.columns import Sample, choose_columns, column_names, same_role, split_named
from solver.datasets.imports.options import DECIMAL_MARKS, Options, check_file_count, check_rows, check_size
from solver.datasets.levels import plain_level, value_test
from solver.datasets.readers.formats import open_table
from solver.datasets.readers.tables import Row, blank
from solver.datasets.store import Added, NewProblem, add_problems, checked_split, fault
from solver.engine.text import clean, clean_name
from solver.errors import InvalidInput

SAMPLE = 200
MAX_EXTRA_COLUMNS = 30
_SHORT = 100
_BARE_SOLUTION = 40


class InputFile(NamedTuple):
    path: Path
    name: str
    split: str | None = None
    """None: as the file's split column says, or else train."""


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
    readings: list[ParsedFile]

    @property
    def skipped(self) -> list[Skipped]:
        return [row for reading in self.readings for row in reading.skipped]

    @property
    def summary(self) -> str:
        counts = {
            "Already there, so not added again": self.added.already_there,
            "Left out for their level": sum(reading.other_levels for reading in self.readings),
            "Rows that cannot be used": len(self.skipped),
        }
        size = len(self.added.problem_ids)
        notes = "".join(f" {label}: {count:,}." for label, count in counts.items() if count)
        return f"Added {size:,} problem{'s' * (size != 1)} to {self.added.dataset.name}.{notes}"


def preview(source: InputFile, options: Options) -> ParsedFile:
    """The file's first rows. What would stop an import is in `error`, beside the columns found."""
    reading = ParsedFile(source)
    try:
        _read(reading, options, limit=SAMPLE)
    except InvalidInput as error:
        reading.error = clean(str(error))
    return reading


def import_files(name: str, sources: Sequence[InputFile], options: Options, *, actor: str) -> Imported:
    name = clean_name(name, "dataset")
    check_file_count(len(sources))
    check_size(sum(source.path.stat().st_size for source in sources if source.path.is_file()))
    readings = [ParsedFile(source) for source in sources]
    problems: list[NewProblem] = []
    for reading in readings:
        try:
            _read(reading, options, limit=None)
        except InvalidInput as error:
            raise InvalidInput(clean(f"{reading.source.name}: {error}")) from error
        if all(reading.problems != earlier.problems for earlier in readings[: readings.index(reading)]):
            problems += reading.problems
        check_rows(len(problems))
    if not problems:
        raise InvalidInput(f"No problem has the level {options.levels}.")
    _unify_subjects(problems)
    origin = ", ".join(source.name for source in sources)
    added = add_problems(
        name, problems, source=origin, skipped=[r for e in readings for r in e.skipped], actor=actor
    )
    return Imported(added, readings)


def _read(reading: ParsedFile, options: Options, limit: int | None) -> None:
    source = reading.source
    split = source.split and checked_split(source.split)
    table = open_table(source.path, source.name, options)
    rows = _flat(islice(table.rows, limit))
    top = list(islice(rows, SAMPLE))
    sample = [cells for _, cells in top if isinstance(cells, dict)]
    if not sample:
        raise InvalidInput(f"Row {top[0][0]}: {top[0][1]}." if top else "It has no rows of problems.")
    reading.names = column_names(sample)
    columns = reading.columns = choose_columns(sample, options)
    if options.levels and "level" not in columns:
        raise InvalidInput("It has no level column to choose problems by.")
    if table.semicolons:
        top += rows
    decimal_comma = _decimal_comma(top if table.semicolons else [], columns, options)
    extras = _extra_columns(sample, columns)
    wanted = value_test(options.levels)
    for count, (number, cells) in enumerate(chain(top, rows), 1):
        check_rows(count)
        try:
            problem = _problem(cells, columns, extras, decimal_comma, split)
        except cell.Unusable as cause:
            reading.skipped.append(Skipped(source.name, number, clean(str(cause))))
            continue
        if options.levels and not wanted(problem.level):
            reading.other_levels += 1
        else:
            reading.problems.append(problem)
    if not reading.problems and not reading.other_levels:
        causes = "; ".join(f"row {row.row}: {row.reason}" for row in reading.skipped[:3])
        raise InvalidInput(f"No row can be used ({causes}).")


def _unify_subjects(problems: Sequence[NewProblem]) -> None:
    """`algebra` and `Algebra.` are one subject, spelled as most rows spell it."""
    usual: dict[str, str] = {}
    spelling = {
        subject: usual.setdefault(normalize("NFKC", subject).casefold().rstrip("."), subject)
        for subject, _ in Counter(problem.subject for problem in problems).most_common()
    }
    for problem in problems:
        problem.subject = spelling[problem.subject]


def _flat(rows: Iterable[Row]) -> Iterator[Row]:
    return ((number, cell.flattened(cells) if isinstance(cells, dict) else cells) for number, cells in rows)


def _decimal_comma(rows: Sequence[Row], columns: dict[str, str], options: Options) -> bool:
    if options.decimal:
        if options.decimal not in DECIMAL_MARKS:
            raise InvalidInput("The decimal mark is “point” or “comma”.")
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
    """Short columns, such as the year, are kept to filter and split by."""
    others = [name for name in column_names(sample) if name not in columns.values() and len(name) <= _SHORT]
    short = [name for name in others if all(len(cell.text_of(row.get(name))) <= _SHORT for row in sample)]
    return short[:MAX_EXTRA_COLUMNS]


def _problem(
    cells: dict[str, Any] | str,
    columns: dict[str, str],
    extras: list[str],
    decimal_comma: bool,
    split: str | None,
) -> NewProblem:
    if isinstance(cells, str):
        raise cell.Unusable(cells)
    value = {role: cells.get(same_role(column, role, cells)) for role, column in columns.items()}
    text = cell.problem_of(value["problem"])
    if text and (context := cell.problem_of(value.get("context"))) and context not in text:
        text = f"{context} {text}" if "\n" not in context else f"{context}\n\n{text}"
    solution = cell.solution_of(value.get("solution"))
    given = value.get("answer")
    if blank(given) or not cell.text_of(given):
        bare = len(solution) <= _BARE_SOLUTION and "answer" not in columns
        given = cell.marked_answer(solution) or (value.get("solution") if bare else "")
        if solution and blank(given):
            raise cell.Unusable("it has no answer, and its solution marks none with \\boxed{} or ####")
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
        raise cell.Unusable(f"its split is “{named_split[:40]}”, not train, validation or test")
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
            if 0 < len(label := cell.label_of(cells.get(name))) <= _SHORT
        },
    )
    if cause := fault(problem):
        raise cell.Unusable(cause)
    return problem
