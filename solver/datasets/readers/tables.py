"""The row and table types that all readers return, and header detection for grids of cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from solver.datasets.imports.columns import header_score
from solver.datasets.imports.options import MAX_COLUMNS, Options
from solver.errors import InvalidInput

HEADER_SEARCH_ROWS = 50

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


def find_header(top: Sequence[GridRow], options: Options) -> tuple[tuple[int, int], int]:
    """The score and index of the row most likely to be the header. Titles and notes may come before it."""
    scores = [(header_score(cells, options), sum(not blank(cell) for cell in cells)) for _, cells in top]
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def grid_rows(grid: Iterable[Sequence[Any]], options: Options) -> Iterator[Row]:
    rows = non_blank_rows(grid)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    position = find_header(top, options)[1]
    header = top[position][1]
    if len(header) > MAX_COLUMNS:
        raise InvalidInput(f"There are more columns than the limit of {MAX_COLUMNS:,}. Remove some.")
    names = _names([""] * len(header) if options.no_header else header)
    width = max(index + 1 for index, cell in enumerate(header) if not blank(cell))
    # Workbooks pad all rows to one width. In CSV, extra cells mean that a separator was not quoted.
    for number, cells in chain(top if options.no_header else top[position + 1 :], rows):
        if len(cells) > len(header) and not all(map(blank, cells[width:])):
            yield (
                number,
                f"it has {len(cells)} cells for {len(header)} columns: quote cells that hold a separator",
            )
        elif cells == header and not options.no_header:
            yield number, "it repeats the header"
        else:
            yield number, dict(zip(names, cells, strict=False))


def _names(header: Sequence[Any]) -> list[str]:
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = str(number) if blank(cell) else " ".join(str(cell).split())
        names.append(f"{name} ({number})" if name in names else name)
    return names
