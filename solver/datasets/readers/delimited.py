"""CSV and TSV, with whichever separator the header uses."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from solver.datasets.imports import options as limits
from solver.datasets.imports.options import Options, check_rows
from solver.datasets.readers.tables import HEADER_SEARCH, Table, filled, find_header, grid_rows
from solver.errors import InvalidInput
from solver.spreadsheets import unguarded

_SEPARATORS = ",\t;|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

csv.field_size_limit(limits.MAX_BYTES)


def lines(text: str) -> Iterator[str]:
    """Unlike `splitlines`, this makes no copy of the whole, and leaves U+2028 and its kin in the text."""
    return (line[0] for line in _LINE.finditer(text))


def delimited_table(text: str, options: Options) -> Table:
    def likeness(separator: str) -> tuple[int, int]:
        reader = csv.reader(lines(text[:1_000_000]), delimiter=separator, skipinitialspace=True)
        top = list(islice(filled(reader), HEADER_SEARCH))
        widths = [len(cells) for _, cells in top if len(cells) > 1]
        return find_header(top, options)[0][0], max(map(widths.count, widths), default=0)

    separator = max(_SEPARATORS, key=likeness)
    if max(text.count("\n"), text.count("\r")) > limits.MAX_ROWS:
        records = filter(any, csv.reader(lines(text), delimiter=separator))
        check_rows(sum(1 for _ in islice(records, limits.MAX_ROWS + 2)) - 1)
    return Table(grid_rows(_records(text, separator), options), semicolons=separator == ";")


def _records(text: str, separator: str) -> Iterator[list[str]]:
    if separator == "\t" and _one_record_a_line(text):
        yield from map(_tab_cells, lines(text))
        return
    number = 0
    try:
        for cells in csv.reader(lines(text), delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield [unguarded(cell).replace("\r\n", "\n") for cell in cells]
    except csv.Error as error:
        raise InvalidInput(
            f"Row {number + 1} has a quotation mark that is not closed or not doubled, "
            f"so the rows after it cannot be told apart ({error})."
        ) from error


def _one_record_a_line(text: str) -> bool:
    return len({line.count("\t") for line in lines(text) if line.strip()}) == 1


def _tab_cells(line: str) -> list[str]:
    """Many programs write TSV with no quoting, so a cell may simply start with a quotation mark."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True), [])
    except csv.Error:
        return line.rstrip("\r\n").split("\t")
