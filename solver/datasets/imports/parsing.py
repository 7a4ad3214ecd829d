"""Parses one file: finds its columns, and reads its rows as problems or lists why they cannot be used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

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
from solver.datasets.readers.formats import open_table
from solver.datasets.readers.tables import Row
from solver.datasets.store import NewProblem, checked_split
from solver.engine.text import clean
from solver.errors import InvalidInput

MAX_KEPT_COLUMNS = 30
_ROWS_FOR_A_LATE_COLUMN = 10
_EXPORTED_ROLES = ("problem", "answer", "solution", "subject", "level", "id", "split")


class InputFile(NamedTuple):
    path: Path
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
    names: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    rows: int = 0
    is_partial: bool = False
    is_export: bool = False
    drafts: list[Draft] = field(default_factory=list)
    problems: list[NewProblem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    other_levels: int = 0
    error: str = ""
    _reader: RowReader = field(init=False)

    @property
    def has_no_header(self) -> bool:
        return self.names[:1] == ["1"] and all(map(str.isdigit, self.names))

    def read(self, limit: int | None) -> None:
        source, options = self.source, self.options
        split = source.split and checked_split(source.split)
        table = open_table(source.path, source.name, options)
        rows: list[Row] = []
        for number, cells in islice(table.rows, limit):
            rows.append((number, _flattened(cells) if isinstance(cells, dict) else cells))
            check_rows(len(rows))
        self.rows, self.is_partial = len(rows), len(rows) == limit and next(table.rows, None) is not None
        if not (sample := _sample(rows)):
            raise InvalidInput(f"Row {rows[0][0]}: {rows[0][1]}." if rows else "It has no rows of problems.")
        columns = self._choose_columns(sample)
        self._reader = RowReader(
            columns,
            kept=_kept_columns(sample, self.unused_columns),
            split=split,
            default_split=source.split_in_name,
            decimal_comma=_decimal_comma(rows if table.semicolons else [], columns, options),
            refuses_pictures=options.columns.get("picture") != NO_COLUMN,
        )
        draft = self._reader.exported_draft if self.is_export else self._reader.draft
        for number, cells in rows:
            try:
                if isinstance(cells, str):
                    raise cell.UnusableRow(cells)
                self.drafts.append(draft(number, cells))
            except cell.UnusableRow as cause:
                self._skip(number, cause)

    def finish(self, kind: str) -> None:
        with_options = [
            (draft.number, choices, cell.label_of(draft.given))
            for draft in self.drafts
            if (choices := choices_of(draft) if kind == "choice" else draft.choices) and choices.right is None
        ]
        form = answer_form(with_options, self.options.answer_form or ("letter" if self.is_export else ""))
        wanted = value_matcher(self.options.levels)
        for draft in self.drafts:
            try:
                problem = self._reader.problem(draft, kind, form)
            except cell.UnusableRow as cause:
                self._skip(draft.number, cause)
                continue
            if self.options.levels and not wanted(problem.level):
                self.other_levels += 1
            else:
                self.problems.append(problem)
        self.skipped.sort()
        if not self.problems and not self.other_levels:
            causes = "; ".join(f"row {row.row}: {row.reason}" for row in self.skipped[:3])
            raise InvalidInput(f"No row can be used ({causes}).")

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

    def _skip(self, number: int, cause: cell.UnusableRow) -> None:
        self.skipped.append(Skipped(self.source.name, number, clean(str(cause))))


def _flattened(cells: dict[str, Any]) -> dict[str, Any]:
    """In an export, a cell that looks like JSON is only text."""
    if exporting.CHECKSUM not in cells:
        return cell.flattened(cells)
    kept = cells.pop("columns") if isinstance(cells.get("columns"), dict) else {}
    return cells | {exporting.KEPT_PREFIX + name: value for name, value in kept.items()}


def _sample(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """The first rows, and for each column that is empty in those, the first few rows that fill it."""
    sample: list[dict[str, Any]] = []
    filled: Counter[str] = Counter()
    seen_enough: set[str] = set()
    for _, cells in rows:
        if isinstance(cells, str):
            continue
        rare = [name for name in cells.keys() - seen_enough if cells[name] not in (None, "", [])]
        # The second limit is for files whose every row has names of its own.
        if len(sample) < SAMPLE_ROWS or (rare and len(sample) < 3 * SAMPLE_ROWS):
            sample.append(cells)
            filled.update(rare)
            seen_enough.update(name for name in rare if filled[name] == _ROWS_FOR_A_LATE_COLUMN)
    return sample


def _decimal_comma(rows: Sequence[Row], columns: Columns, options: Options) -> bool:
    if options.decimal:
        if options.decimal not in DECIMAL_MARKS:
            raise InvalidInput("The decimal mark must be “point” or “comma”.")
        return options.decimal == "comma"
    (column,) = columns.get("answer", [""])
    answers = {number: cell.text_of(row.get(column)) for number, row in rows if isinstance(row, dict)}
    with_comma = {number: text for number, text in answers.items() if COMMA_NUMBER.fullmatch(text)}
    if all(text.endswith(",0") for text in with_comma.values()):
        return bool(with_comma)
    number, text = next(iter(with_comma.items()))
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
