"""The row and table types that all readers return, and header detection for grids of cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from solver.datasets.imports.column_names import header_score
from solver.datasets.imports.options import MAX_COLUMNS, NO_COLUMN, Options
from solver.errors import InvalidInput

HEADER_SEARCH_ROWS = 50
_NUMBER = re.compile(r"[-+$]?[\d.,/ ]+%?")
_SENTENCE = re.compile(r"[?？。=$\\]|(\S+\s+){5}|.{60}", re.S)

Row = tuple[int, dict[str, Any] | str]
"""The row's 1-based number in the file, and either its cells or an error message."""
GridRow = tuple[int, Sequence[Any]]


@dataclass
class Table:
    rows: Iterator[Row]
    semicolons: bool = False
    """Whether the separator is ";", which spreadsheets use in locales with a decimal comma."""


def blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def non_blank_rows(grid: Iterable[Sequence[Any]]) -> Iterator[GridRow]:
    return ((number, cells) for number, cells in enumerate(grid, 1) if not all(map(blank, cells)))


def best_header_score(top: Sequence[GridRow], options: Options) -> int:
    return max((header_score(cells, options) for _, cells in top), default=0)


def grid_rows(grid: Iterable[Sequence[Any]], options: Options) -> Iterator[Row]:
    rows = non_blank_rows(grid)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    position = _first_table_row(top, options)
    header = top[position][1]
    if len(header) > MAX_COLUMNS:
        raise InvalidInput(f"There are more columns than the limit of {MAX_COLUMNS:,}. Remove some.")
    no_header = options.no_header or _is_data(header, top[position + 1 :], options)
    names, width = _names([""] * len(header) if no_header else header), _width(header)
    if not no_header and header_score(header, options) < 2:
        above = (number for number, cells in top[:position] if _filled(cells) > 1)
        yield from ((number, "it is above the header") for number in above)
    # Workbooks pad all rows to one width. In CSV, extra cells mean that a separator was not quoted.
    for number, cells in chain(top if no_header else top[position + 1 :], rows):
        if len(cells) > len(header) and not all(map(blank, cells[width:])):
            yield (
                number,
                f"it has {len(cells)} cells for {len(header)} columns: quote cells that hold a separator",
            )
        elif cells == header and not no_header:
            yield number, "it repeats the header"
        else:
            yield number, dict(zip(names, cells, strict=False))


def _first_table_row(top: Sequence[GridRow], options: Options) -> int:
    """Titles and notes may come before the table, and a note beside a row may make that row the widest."""
    grid = [cells for _, cells in top]
    scores = [header_score(cells, options) for cells in grid]
    if 2 in scores:
        return max(range(len(grid)), key=lambda index: (scores[index], _filled(grid[index])))
    widths = Counter(_width(cells) for cells in grid if _filled(cells) > 1)
    usual = min(widths, key=lambda width: (-widths[width], width), default=1)
    wide = [index for index, cells in enumerate(grid) if _filled(cells) > 1 and _width(cells) >= usual]
    named = (index for index, cells in enumerate(grid) if scores[index] and _filled(cells) > 1)
    return next((index for index in named if _could_be_names(grid[index])), wide[0] if wide else 0)


def _is_data(first: Sequence[Any], below: Sequence[GridRow], options: Options) -> bool:
    """Whether the table's first row is a problem like the others, so that there is no header."""
    chosen = ",".join(name for name in options.columns.values() if name != NO_COLUMN)
    if re.search(r"[^\d, ]", chosen) or header_score(first, Options()) == 2 or _could_be_names(first):
        return False
    texts = [str(cell) for cell in first if not blank(cell)]
    if texts == [str(number) for number in range(len(texts))]:  # as pandas names columns
        return False
    for index, cell in enumerate(first):
        column = [cells[index] for _, cells in below if index < len(cells)]
        if len(column) > 2 and all(map(_is_number, column)) and re.search(r"^[^\W\d]{3}", str(cell)):
            return False
    return True


def _could_be_names(cells: Sequence[Any]) -> bool:
    return not any(_is_number(cell) or _SENTENCE.search(str(cell)) for cell in cells if not blank(cell))


def _is_number(cell: Any) -> bool:
    return bool(_NUMBER.fullmatch(str(cell)))


def _filled(cells: Sequence[Any]) -> int:
    return sum(not blank(cell) for cell in cells)


def _width(cells: Sequence[Any]) -> int:
    return max(index + 1 for index, cell in enumerate(cells) if not blank(cell))


def _names(header: Sequence[Any]) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = str(number) if blank(cell) else " ".join(str(cell).split())
        names.append(f"{name} ({number})" if name in names else name)
    return names
