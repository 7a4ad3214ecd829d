"""Writes CSV with formula-like cells escaped, to prevent formula injection in spreadsheets."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

# Spreadsheets skip leading blanks before they look for a formula.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yields one CSV line per row, starting with the header. None becomes an empty cell."""
    writer = csv.writer(_Echo(), quoting=csv.QUOTE_ALL)
    for row in chain([header], rows):
        yield writer.writerow([_escape_formula("" if cell is None else str(cell)) for cell in row])


def unescape_formula(cell: str) -> str:
    """Removes the apostrophe that `csv_lines` puts before a formula-like cell."""
    return cell[1:] if cell.startswith("'") and _looks_like_formula(cell[1:]) else cell


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if _looks_like_formula(cell) else cell


def _looks_like_formula(cell: str) -> bool:
    # Apostrophes already there get one more, so that reading the cell removes only ours.
    cell = cell.lstrip("'")
    return bool(_FORMULA.match(cell)) and not _PLAIN_NUMBER.fullmatch(cell)


class _Echo:
    """A file-like object that makes `writerow` return the line instead of writing it."""

    def write(self, line: str) -> str:
        return line
