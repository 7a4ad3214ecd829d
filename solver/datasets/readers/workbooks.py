"""Reads XLSX, XLS and ODS workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook

from solver.datasets.imports.options import Options, check_rows, check_size
from solver.datasets.readers.tables import (
    HEADER_SEARCH_ROWS,
    Row,
    best_header_score,
    grid_rows,
    non_blank_rows,
)
from solver.errors import InvalidInput

MAX_CELLS = 50_000_000
# A sheet that spans more than this must have a share of its cells filled.
_MAX_SPARSE_CELLS, _MIN_SHARE_FILLED = 2_000_000, 0.02
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')


def workbook_rows(data: bytes, options: Options) -> Iterator[Row]:
    try:
        if data.startswith(b"PK"):
            _check_archive(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet and options.sheet not in book.sheet_names:
            raise InvalidInput(f"It has no sheet “{options.sheet}”, only {', '.join(book.sheet_names)}.")
        names = [options.sheet] if options.sheet else book.sheet_names
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InvalidInput(
            f"It is not a workbook that can be read ({error}). Unpack a ZIP archive, and remove any password."
        ) from error
    scores = {
        name: best_header_score(list(islice(non_blank_rows(grid), HEADER_SEARCH_ROWS)), options)
        for name, grid in sheets.items()
        if grid
    }
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InvalidInput(f"Several sheets may hold the problems: {', '.join(best)}. Name the sheet.")
    return grid_rows(sheets[best[0]] if best else [], options)


def _check_archive(data: bytes) -> None:
    """Refuses oversized sheets. Calamine allocates the full grid, so one distant cell can exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), " once decompressed")
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            rows = columns = filled = 0
            with archive.open(name) as part:
                while chunk := part.read(1 << 22):
                    if cells := _FILLED_CELL.findall(chunk):
                        filled += len(cells)
                        rows = max(rows, int(cells[-1][1]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                        check_rows(rows - 1)
            if rows * columns > max(_MAX_SPARSE_CELLS, filled / _MIN_SHARE_FILLED):
                raise InvalidInput(
                    f"A sheet spans {rows:,} rows and {columns:,} columns, but only {filled:,} cells are "
                    "filled. Delete the stray cells outside the table."
                )
            if rows * columns > MAX_CELLS:
                raise InvalidInput(
                    f"A sheet spans {rows:,} rows and {columns:,} columns, past the limit of {MAX_CELLS:,} "
                    "cells. Save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
