"""Inserts many rows several times faster than `bulk_create`, which builds and checks an object for each."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.db import connection, models

_PARAMETERS = 999  # the least that a supported SQLite allows in a statement


def insert_rows(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], on_conflict: str = ""
) -> int:
    """Rows hold plain values for the fields named. Every other field gets its default. Returns the count."""
    quote = connection.ops.quote_name
    fields = {field.attname: field for field in model._meta.concrete_fields}
    others = [field for name, field in fields.items() if name not in names and not field.primary_key]
    defaults = [field.get_db_prep_save(field.get_default(), connection) for field in others]
    columns = [quote(str(field.column)) for field in (*(fields[name] for name in names), *others)]
    head = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)}) VALUES "
    placeholders = f"({', '.join(['%s'] * len(columns))})"
    step = _PARAMETERS // len(columns)
    added = 0
    with connection.cursor() as cursor:
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            values = list(chain.from_iterable((*row, *defaults) for row in chunk))
            cursor.execute(f"{head}{', '.join([placeholders] * len(chunk))} {on_conflict}", values)
            added += cursor.rowcount
    return added
