"""Reads CSV and TSV files, and detects the separator."""

import csv
from collections.abc import Iterator
from itertools import islice

from solver.datasets.exporting import CSV_START
from solver.datasets.imports import options as limits
from solver.datasets.imports.options import Options
from solver.datasets.readers.tables import (
    HEADER_SEARCH_ROWS,
    Table,
    best_header_score,
    grid_rows,
    non_blank_rows,
)
from solver.datasets.readers.text import Text
from solver.errors import InvalidInput
from solver.spreadsheets import unescape_formula

_SEPARATORS = ",\t;|"

csv.field_size_limit(limits.MAX_BYTES)


def delimited_table(text: Text, options: Options) -> Table:
    def separator_score(separator: str) -> tuple[int, int]:
        reader = csv.reader(Text.of(text.head).lines(), delimiter=separator, skipinitialspace=True)
        top = list(islice(non_blank_rows(reader), HEADER_SEARCH_ROWS))
        widths = [len(cells) for _, cells in top if len(cells) > 1]
        return best_header_score(top, options), max(map(widths.count, widths), default=0)

    separator = max(_SEPARATORS, key=separator_score)
    return Table(grid_rows(_records(text, separator), options), semicolons=separator == ";")


def _records(text: Text, separator: str) -> Iterator[list[str]]:
    number = length = 0

    def lines() -> Iterator[str]:
        nonlocal length
        for line in text.lines():
            if (length := length + len(line)) > limits.MAX_ROW_LENGTH:
                raise InvalidInput(
                    f"Row {number + 1} is longer than the limit of {limits.MAX_ROW_LENGTH:,} characters, or "
                    "has a quotation mark that is not closed. Correct that row."
                )
            yield line

    if separator == "\t" and _one_record_a_line(text):
        for line in lines():
            number, length = number + 1, 0
            yield _tab_cells(line)
        return
    # An export's line breaks are exact. Elsewhere, CRLF in a cell is the work of Windows.
    line_break = "\r\n" if text.head.startswith(CSV_START) else "\n"
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            number, length = number + 1, 0
            yield [unescape_formula(cell).replace("\r\n", line_break) for cell in cells]
    except csv.Error as error:
        raise InvalidInput(
            f"Row {number + 1} has a quotation mark that is not closed or not doubled, "
            f"so the rows after it cannot be read ({error}). Correct that row."
        ) from error


def _one_record_a_line(text: Text) -> bool:
    return len({line.count("\t") for line in text.surveyed_lines() if line.strip()}) == 1


def _tab_cells(line: str) -> list[str]:
    """Splits a TSV line. Many programs do not quote TSV, so a cell may start with a literal quote."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True), [])
    except csv.Error:
        return line.rstrip("\r\n").split("\t")
