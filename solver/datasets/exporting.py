"""Exports problems as JSON Lines or CSV that import again as the same problems."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from solver.engine.text import digest
from solver.errors import InvalidInput
from solver.models.problems import Dataset, ProblemQuerySet
from solver.spreadsheets import csv_lines

MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
FIELDS = ("problem", "answer", "solution", "subject", "level", "source_id", "split")
KIND, CHECKSUM = "kace_kind", "kace_checksum"
KEPT_PREFIX = "columns."
_HEADER = (*FIELDS, KIND, CHECKSUM)
CSV_START = next(csv_lines(_HEADER, [])).rstrip()
_BATCH_SIZE = 1_000


def export_lines(dataset: Dataset, problems: ProblemQuerySet, format: str = "jsonl") -> Iterator[str]:
    if format not in MEDIA_TYPES:
        raise InvalidInput(
            f"That export format is not supported. The formats are {' and '.join(MEDIA_TYPES)}."
        )
    rows = _rows(dataset, problems)
    if format == "jsonl":
        return (_json_line(cells, columns) for *cells, columns in rows)
    kept = dataset.additions.values_list("column_names", flat=True)
    extras = list(dict.fromkeys(name for names in kept for name in names))
    header = [*_HEADER, *(KEPT_PREFIX + name for name in extras)]
    lines = csv_lines(header, ([*cells, *map(columns.get, extras)] for *cells, columns in rows))
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    return chain(["\ufeff"], lines)


def checksum(text: str, answer: str, solution: str) -> str:
    """Tells an import that nobody has edited the row. The letter stops a spreadsheet from seeing a number."""
    return "k" + digest([text, answer, solution])[:8]


def _rows(dataset: Dataset, problems: ProblemQuerySet) -> Iterator[tuple[Any, ...]]:
    """Reads in batches, so that a slow or abandoned download does not keep a cursor open."""
    rows, last = problems.order_by("pk").values_list("pk", "text", *FIELDS[1:], "columns"), 0
    settings = {"name": dataset.kind.name, **dataset.answer_kind}
    # Only the first row lists the labels.
    kind, later_kind = json.dumps(settings), json.dumps({k: v for k, v in settings.items() if k != "labels"})
    while batch := list(rows.filter(pk__gt=last)[:_BATCH_SIZE]):
        for _, *cells, columns in batch:
            yield *cells, kind, checksum(*cells[:3]), columns
            kind = later_kind
        last = batch[-1][0]


def _json_line(cells: list[str], columns: dict[str, str]) -> str:
    record = {**dict(zip(_HEADER, cells, strict=True)), "columns": columns}
    # ASCII only, which is safe in any terminal encoding and with readers that split lines at U+2028.
    return json.dumps({name: value for name, value in record.items() if value}) + "\n"
