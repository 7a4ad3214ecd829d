"""Bulk writes in plain SQL, several times faster than `bulk_create`, which prepares an object per row."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

from solver.storage.files import pause_after

T = TypeVar("T")

_MAX_PARAMETERS = 999  # the lowest limit on parameters per statement among supported SQLite versions
_MIN_ROWS_FOR_COPY = 100
_WRITE_SECONDS = 0.25
_NEED_NO_CONVERSION = (models.CharField, models.TextField, models.IntegerField, models.BooleanField)


def chunks(items: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """Splits `items` into slices. The default size fits every database's limit on query parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def short_writes(items: Sequence[T], most: int = 5_000) -> Iterator[Sequence[T]]:
    """Slices of `items`, each for one transaction, sized by how long the caller took over the last."""
    start, size = 0, min(250, most)
    while start < len(items):
        began = time.monotonic()
        yield items[start : start + size]
        start, took = start + size, max(time.monotonic() - began, 0.001)
        size = max(10, min(int(size * _WRITE_SECONDS / took), 4 * size, most))
        if start < len(items):
            pause_after(began)


def insert_rows(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], on_conflict: str = ""
) -> int:
    """Inserts rows of database-ready values for the named fields, and returns how many were inserted.

    Other fields get their defaults. `on_conflict` is an SQL clause, such as "ON CONFLICT DO NOTHING".
    """
    if connection.vendor == "postgresql" and len(rows) >= _MIN_ROWS_FOR_COPY and not on_conflict:
        copy_rows(model, names, rows)
        return len(rows)
    return sum(cursor.rowcount for cursor in _insert(model, names, rows, on_conflict))


def insert_large_rows(model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Call it in a transaction. SQLite keeps the last values of each distinct statement in memory, so
    there the rows go one at a time."""
    if connection.vendor == "postgresql":
        return copy_rows(model, names, rows)
    target, defaults = _target_and_defaults(model, names)
    placeholders = ", ".join(["%s"] * (len(names) + len(defaults)))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {target} VALUES ({placeholders})", [(*row, *defaults) for row in rows]
        )


def insert_objects(objects: Sequence[models.Model]) -> None:
    """Inserts new objects of one model and sets their primary keys. Related objects must be saved first."""
    if not objects:
        return
    model = type(objects[0])
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    rows = list(zip(*(_column_values(field, objects) for field in fields), strict=True))
    names = [field.attname for field in fields]
    if connection.vendor == "postgresql" and len(rows) >= _MIN_ROWS_FOR_COPY:
        keys = _new_ids(model, len(rows))
        copy_rows(model, ["id", *names], [(key, *row) for key, row in zip(keys, rows, strict=True)])
    else:
        # Ids are assigned in row order, but RETURNING may list them in any order.
        cursors = _insert(model, names, rows, "RETURNING id")
        keys = sorted(key for cursor in cursors for (key,) in cursor.fetchall())
    for each, key in zip(objects, keys, strict=True):
        each.pk, each._state.adding, each._state.db = key, False, DEFAULT_DB_ALIAS


def update_objects(objects: Sequence[models.Model], names: Sequence[str]) -> None:
    """Saves the named fields of objects of one model."""
    if not objects:
        return
    meta, quote = objects[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if field.name in names]
    columns, table = [quote(str(field.column)) for field in fields], quote(meta.db_table)
    values = [*(_column_values(field, objects) for field in fields), [each.pk for each in objects]]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # One statement, since each of many is parsed and planned anew.
            arrays = ", ".join(f"%s::{field.cast_db_type(connection)}[]" for field in (*fields, meta.pk))
            assignments = ", ".join(f"{column} = new.{column}" for column in columns)
            rows = f"unnest({arrays}) AS new ({', '.join(columns)}, id)"
            cursor.execute(f"UPDATE {table} SET {assignments} FROM {rows} WHERE {table}.id = new.id", values)
        else:
            assignments = ", ".join(f"{column} = %s" for column in columns)
            cursor.executemany(
                f"UPDATE {table} SET {assignments} WHERE id = %s", list(zip(*values, strict=True))
            )


def _new_ids(model: type[models.Model], count: int) -> list[int]:
    """From PostgreSQL's sequence, since COPY returns none."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)",
            [model._meta.db_table, count],
        )
        return sorted(key for (key,) in cursor.fetchall())


def _column_values(field: "models.Field[Any, Any]", objects: Sequence[models.Model]) -> list[Any]:
    if isinstance(field, models.ForeignKey):
        # The related object may have been saved, and so got its id, after it was assigned.
        for each in objects:
            if related := field.get_cached_value(each, None):
                vars(each)[field.attname] = related.pk
    if isinstance(field, (*_NEED_NO_CONVERSION, models.ForeignKey)):
        return [vars(each)[field.attname] for each in objects]
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(field.pre_save(each, True), database) for each in objects]


def _insert(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], suffix: str
) -> Iterator[Any]:
    """Runs multi-row INSERT statements that end in `suffix`, and yields the cursor after each."""
    target, defaults = _target_and_defaults(model, names)
    width = len(names) + len(defaults)
    placeholders = f"({', '.join(['%s'] * width)})"
    with connection.cursor() as cursor:
        for chunk in chunks(rows, _MAX_PARAMETERS // width):
            values = list(chain.from_iterable((*row, *defaults) for row in chunk))
            all_placeholders = ", ".join([placeholders] * len(chunk))
            cursor.execute(f"INSERT INTO {target} VALUES {all_placeholders} {suffix}", values)
            yield cursor


def copy_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inserts with PostgreSQL's COPY, which is faster than INSERT for many rows."""
    target, defaults = _target_and_defaults(model, names)
    # Django does not convert the driver's errors from COPY to its own, such as IntegrityError.
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(f"COPY {target} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row((*row, *defaults))


def _target_and_defaults(model: type[models.Model], names: Sequence[str]) -> tuple[str, list[Any]]:
    """The SQL `table (columns)`, named fields first, and the default values of the remaining fields."""
    quote = connection.ops.quote_name
    fields = {field.attname: field for field in model._meta.concrete_fields}
    others = [field for name, field in fields.items() if name not in names and not field.primary_key]
    defaults = [field.get_db_prep_save(field.get_default(), connection) for field in others]
    columns = [quote(str(field.column)) for field in (*(fields[name] for name in names), *others)]
    return f"{quote(model._meta.db_table)} ({', '.join(columns)})", defaults
