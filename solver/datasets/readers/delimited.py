"""Reads CSV and TSV files, and detects the separator."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from solver.datasets.exporting import CSV_START
from solver.datasets.imports import options as limits
from solver.datasets.imports.options import Options, check_rows
from solver.datasets.readers.tables import (
    HEADER_SEARCH_ROWS,
    Table,
    best_header_score,
    grid_rows,
    non_blank_rows,
)
from solver.errors import InvalidInput
from solver.spreadsheets import unescape_formula

_SEPARATORS = ",\t;|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

csv.field_size_limit(limits.MAX_BYTES)


def lines(text: str) -> Iterator[str]:
    """Yields lines lazily. Unlike `splitlines`, it splits only at CR and LF, not at U+2028 and the like."""
    return (line[0] for line in _LINE.finditer(text))


def delimited_table(text: str, options: Options) -> Table:
    def separator_score(separator: str) -> tuple[int, int]:
        reader = csv.reader(lines(text[:1_000_000]), delimiter=separator, skipinitialspace=True)
        top = list(islice(non_blank_rows(reader), HEADER_SEARCH_ROWS))
        widths = [len(cells) for _, cells in top if len(cells) > 1]
        return best_header_score(top, options), max(map(widths.count, widths), default=0)

    separator = max(_SEPARATORS, key=separator_score)
    if max(text.count("\n"), text.count("\r")) > limits.MAX_ROWS:
        records = filter(any, csv.reader(lines(text), delimiter=separator))
        check_rows(sum(1 for _ in islice(records, limits.MAX_ROWS + 2)) - 1)
    return Table(grid_rows(_records(text, separator), options), semicolons=separator == ";")


def _records(text: str, separator: str) -> Iterator[list[str]]:
    if separator == "\t" and _one_record_a_line(text):
        yield from map(_tab_cells, lines(text))
        return
    # An export's line breaks are exact. Elsewhere, CRLF in a cell is the work of Windows.
    number, line_break = 0, "\r\n" if text.startswith(CSV_START) else "\n"
    try:
        for cells in csv.reader(lines(text), delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield [unescape_formula(cell).replace("\r\n", line_break) for cell in cells]
    except csv.Error as error:
        raise InvalidInput(
            f"Row {number + 1} has a quotation mark that is not closed or not doubled, "
            f"so the rows after it cannot be read ({error}). Correct that row."
        ) from error


def _one_record_a_line(text: str) -> bool:
    return len({line.count("\t") for line in lines(text) if line.strip()}) == 1


def _tab_cells(line: str) -> list[str]:
    """Splits a TSV line. Many programs do not quote TSV, so a cell may start with a literal quote."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True), [])
    except csv.Error:
        return line.rstrip("\r\n").split("\t")
