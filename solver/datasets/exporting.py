"""Exports problems as JSON Lines or CSV that can be imported again."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from solver.errors import InvalidInput
from solver.models.problems import Dataset, ProblemQuerySet
from solver.spreadsheets import csv_lines

MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
_HEADER = ("problem", "answer", "solution", "subject", "level", "source_id", "split")
_BATCH_SIZE = 1_000


def export_lines(dataset: Dataset, problems: ProblemQuerySet, format: str = "jsonl") -> Iterator[str]:
    if format not in MEDIA_TYPES:
        raise InvalidInput(
            f"That export format is not supported. The formats are {' and '.join(MEDIA_TYPES)}."
        )
    rows = _rows(problems)
    if format == "jsonl":
        return (_json_line(cells, columns) for *cells, columns in rows)
    kept = dataset.additions.values_list("column_names", flat=True)
    extras = list(dict.fromkeys(name for names in kept for name in names))
    header = [*_HEADER, *(f"columns.{name}" for name in extras)]
    lines = csv_lines(header, ([*cells, *map(columns.get, extras)] for *cells, columns in rows))
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    return chain(["\ufeff"], lines)


def _rows(problems: ProblemQuerySet) -> Iterator[tuple[Any, ...]]:
    """Reads in batches, so that a slow or abandoned download does not keep a cursor open."""
    rows, last = problems.order_by("pk").values_list("pk", "text", *_HEADER[1:], "columns"), 0
    while batch := list(rows.filter(pk__gt=last)[:_BATCH_SIZE]):
        yield from (row[1:] for row in batch)
        last = batch[-1][0]


def _json_line(cells: list[str], columns: dict[str, str]) -> str:
    record = {**dict(zip(_HEADER, cells, strict=True)), "columns": columns}
    # ASCII only, which is safe in any terminal encoding and with readers that split lines at U+2028.
    return json.dumps({name: value for name, value in record.items() if value}) + "\n"
