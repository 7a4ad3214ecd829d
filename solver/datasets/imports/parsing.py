"""Parses one file: finds its columns, and reads its rows as problems or lists why they cannot be used."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, Literal, NamedTuple, Protocol

from solver.datasets import exporting
from solver.datasets.imports import cells as cell
from solver.datasets.imports.answers import COMMA_NUMBER
from solver.datasets.imports.choices import answer_form
from solver.datasets.imports.columns import (
    SAMPLE_ROWS,
    Columns,
    Sample,
    choose_columns,
    column_names,
    unused_columns,
)
from solver.datasets.imports.options import DECIMAL_MARKS, NO_COLUMN, Options, check_rows
from solver.datasets.imports.rows import MAX_KEPT_LENGTH, Draft, RowReader, choices_of
from solver.datasets.levels import value_matcher
from solver.datasets.progress import Report, reported, silent
from solver.datasets.readers.formats import open_table
from solver.datasets.readers.tables import Row
from solver.datasets.spool import Spool
from solver.datasets.store import NewProblem, checked_split
from solver.engine.text import clean
from solver.errors import InvalidInput

MAX_KEPT_COLUMNS = 30
MAX_LISTED = 10_000
"""How many of an import's unusable rows are listed. All are counted."""
_BYTES_SAMPLED = 40_000_000
_SUBJECTS_COUNTED = 5_000
_TOO_DEEP = "it is nested too deeply"
_ROWS_FOR_A_LATE_COLUMN = 10
_EXPORTED_ROLES = ("problem", "answer", "solution", "subject", "level", "id", "split")


class Openable(Protocol):
    def open(self, mode: Literal["rb"], /) -> IO[bytes]: ...


class Limit(NamedTuple):
    """How much of a file a preview reads."""

    rows: int
    bytes: int


class InputFile(NamedTuple):
    path: Openable
    name: str
    split: str | None = None
    """If None, the file's split column decides, then `split_in_name`, and the default is train."""
    split_in_name: str | None = None


class Skipped(NamedTuple):
    file: str
    row: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}: {self.reason}"


@dataclass(eq=False)
class ParsedFile:
    """Filled by `read`, then by `finish`. What was found before either fails stays, for the preview."""

    source: InputFile
    options: Options
    report: Report = silent
    max_listed: int = MAX_LISTED
    names: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    rows: int = 0
    is_partial: bool = False
    is_export: bool = False
    drafts: Spool[Draft] = field(default_factory=Spool)
    problems: Spool[NewProblem] = field(default_factory=Spool)
    subjects: Counter[str] = field(default_factory=Counter)
    exported_kind: dict[str, Any] = field(default_factory=dict)
    """The fullest that a row states."""
    unusable: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    other_levels: int = 0
    error: str = ""
    _has_choices: bool = False
    _reader: RowReader = field(init=False)

    @property
    def has_no_header(self) -> bool:
        return self.names[:1] == ["1"] and all(map(str.isdigit, self.names))

    def read(self, limit: Limit | None) -> None:
        source, options = self.source, self.options
        split = source.split and checked_split(source.split)
        rows, has_semicolons = self._spooled_rows(limit)
        if not (sample := _sample(rows)):
            raise InvalidInput(f"Row {rows[0][0]}: {rows[0][1]}." if rows else "It has no rows of problems.")
        columns = self._choose_columns(sample)
        self._reader = RowReader(
            columns,
            kept=_kept_columns(sample, self.unused_columns),
            split=split,
            default_split=source.split_in_name,
            decimal_comma=_decimal_comma(rows if has_semicolons else [], columns, options),
            refuses_pictures=options.columns.get("picture") != NO_COLUMN,
        )
        draft = self._reader.exported_draft if self.is_export else self._reader.draft
        for number, cells in reported(rows, len(rows), "Reading the columns", self.report):
            try:
                if isinstance(cells, str):
                    raise cell.UnusableRow(cells)
                self.drafts.append(read := draft(number, cells))
            except (cell.UnusableRow, RecursionError) as cause:
                self._skip(number, cause)
                continue
            self._has_choices |= bool(read.choices)
            self.exported_kind = max(self.exported_kind, read.exported_kind or {}, key=len)

    def finish(self, kind: str) -> None:
        def drafts(step: str) -> Iterator[Draft]:
            return reported(self.drafts, len(self.drafts), step, self.report)

        with_options = (
            (draft.number, choices, cell.label_of(draft.given))
            for draft in (drafts("Reading the options") if kind == "choice" or self._has_choices else ())
            if (choices := choices_of(draft) if kind == "choice" else draft.choices) and choices.right is None
        )
        form = answer_form(with_options, self.options.answer_form or ("letter" if self.is_export else ""))
        wanted = value_matcher(self.options.levels)
        for draft in drafts("Checking the answers"):
            try:
                problem = self._reader.problem(draft, kind, form)
            except cell.UnusableRow as cause:
                self._skip(draft.number, cause)
                continue
            if self.options.levels and not wanted(problem.level):
                self.other_levels += 1
            else:
                self.problems.append(problem)
                if len(self.subjects) < _SUBJECTS_COUNTED:
                    self.subjects[problem.subject] += 1
        self.drafts = Spool()
        self._keep_first_skipped()
        if not self.problems and not self.other_levels:
            causes = "; ".join(f"row {row.row}: {row.reason}" for row in self.skipped[:3])
            raise InvalidInput(f"No row can be used ({causes}).")

    def _spooled_rows(self, limit: Limit | None) -> tuple[Spool[Row], bool]:
        """And whether the separator is a semicolon."""
        rows, step = Spool[Row](), f"Reading {clean(self.source.name)}"
        try:
            file = self.source.path.open("rb")
        except OSError as error:
            raise InvalidInput(f"It cannot be read: {error.strerror}.") from error
        with file:
            if not file.seekable():  # a pipe, which cannot be read twice
                file = io.BytesIO(file.read())
            size = file.seek(0, io.SEEK_END)
            with open_table(file, self.source.name, self.options, is_preview=bool(limit)) as table:
                for number, cells in table.rows:
                    if limit and (self.rows >= limit.rows or rows.size >= limit.bytes):
                        self.is_partial = True
                        break
                    if not self.rows % 100:
                        self.report(step, file.tell(), size)
                    try:
                        rows.append((number, _flattened(cells) if isinstance(cells, dict) else cells))
                    except RecursionError:
                        rows.append((number, _TOO_DEEP))
                    self.rows += 1
                    check_rows(self.rows)
        return rows, table.semicolons

    def _choose_columns(self, sample: Sample) -> Columns:
        self.names = column_names(sample)
        is_marked = {"problem", "answer", exporting.CHECKSUM} <= set(self.names)
        self.is_export = is_marked and not any(self.options.columns.values())
        if self.is_export:
            roles = zip(_EXPORTED_ROLES, exporting.FIELDS, strict=True)
            columns = {role: [name] for role, name in roles if name in self.names}
        else:
            columns = choose_columns(sample, self.options)
        self.columns = {role: ", ".join(names) for role, names in columns.items()}
        marks = (exporting.KIND, exporting.CHECKSUM)
        self.unused_columns = [name for name in unused_columns(sample, columns) if name not in marks]
        if self.options.levels and "level" not in columns:
            raise InvalidInput("It has no level column to filter by. Choose one, or import all levels.")
        return columns

    def _skip(self, number: int, cause: Exception) -> None:
        reason = _TOO_DEEP if isinstance(cause, RecursionError) else clean(str(cause))
        self.skipped.append(Skipped(self.source.name, number, reason))
        self.unusable += 1
        if len(self.skipped) > 2 * self.max_listed:
            self._keep_first_skipped()

    def _keep_first_skipped(self) -> None:
        self.skipped = sorted(self.skipped)[: self.max_listed]


def _flattened(cells: dict[str, Any]) -> dict[str, Any]:
    """In an export, a cell that looks like JSON is only text."""
    if exporting.CHECKSUM not in cells:
        return cell.flattened(cells)
    kept = cells.pop("columns") if isinstance(cells.get("columns"), dict) else {}
    return cells | {exporting.KEPT_PREFIX + name: value for name, value in kept.items()}


def _sample(rows: Spool[Row]) -> list[dict[str, Any]]:
    """The first rows, and for each column that is empty in those, the first few rows that fill it."""
    sample: list[dict[str, Any]] = []
    filled: Counter[str] = Counter()
    seen_enough: set[str] = set()
    size = 0
    for index, (_, cells) in enumerate(rows):
        if size > _BYTES_SAMPLED:
            break
        if isinstance(cells, str):
            continue
        rare = [name for name in cells.keys() - seen_enough if cells[name] not in (None, "", [])]
        # The second limit is for files whose every row has names of its own.
        if len(sample) < SAMPLE_ROWS or (rare and len(sample) < 3 * SAMPLE_ROWS):
            sample.append(cells)
            size += rows.size_of(index)
            filled.update(rare)
            seen_enough.update(name for name in rare if filled[name] == _ROWS_FOR_A_LATE_COLUMN)
    return sample


def _decimal_comma(rows: Iterable[Row], columns: Columns, options: Options) -> bool:
    if options.decimal:
        if options.decimal not in DECIMAL_MARKS:
            raise InvalidInput("The decimal mark must be “point” or “comma”.")
        return options.decimal == "comma"
    (column,) = columns.get("answer", [""])
    answers = ((number, cell.text_of(row.get(column))) for number, row in rows if isinstance(row, dict))
    with_comma = ((number, text) for number, text in answers if COMMA_NUMBER.fullmatch(text))
    if not (first := next(with_comma, None)):
        return False
    number, text = first
    if text.endswith(",0") and all(other.endswith(",0") for _, other in with_comma):
        return True
    raise InvalidInput(
        f"Row {number} has the answer “{text}”, which in a file with semicolons may be a decimal or a list. "
        "Set the decimal mark to “comma” or “point”."
    )


def _kept_columns(sample: Sample, unused: list[str]) -> list[str]:
    """The other columns with short values, such as the year. They are stored so users can split by them."""
    short = [
        name
        for name in unused
        if len(name) <= MAX_KEPT_LENGTH
        and all(len(cell.text_of(row.get(name))) <= MAX_KEPT_LENGTH for row in sample[:SAMPLE_ROWS])
    ]
    return short[:MAX_KEPT_COLUMNS]
