"""Inserts many rows several times faster than `bulk_create`, which builds and checks an object for each."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

T = TypeVar("T")

_PARAMETERS = 999  # the least that a supported SQLite allows in a statement
_STORED_AS_THEY_ARE = (models.CharField, models.TextField, models.IntegerField, models.BooleanField)


def chunks(items: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """The default size stays under every database's limit on the parameters of one query."""
    return (items[start : start + size] for start in range(0, len(items), size))


def insert_rows(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], on_conflict: str = ""
) -> int:
    """Rows hold plain values for the fields named. Every other field gets its default. Returns the count."""
    return sum(cursor.rowcount for cursor in _insert(model, names, rows, on_conflict))


def insert_objects(objects: Sequence[models.Model]) -> None:
    """Saves new objects of one model, and gives them their keys. What they refer to must be saved."""
    if not objects:
        return
    model = type(objects[0])
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    rows = list(zip(*(_column(field, objects) for field in fields), strict=True))
    cursors = _insert(model, [field.attname for field in fields], rows, "RETURNING id")
    # Keys rise in the order of the rows, whatever the order in which they come back.
    keys = sorted(key for cursor in cursors for (key,) in cursor.fetchall())
    for each, key in zip(objects, keys, strict=True):
        each.pk, each._state.adding, each._state.db = key, False, DEFAULT_DB_ALIAS


def _column(field: "models.Field[Any, Any]", objects: Sequence[models.Model]) -> list[Any]:
    if isinstance(field, models.ForeignKey):
        # A related object may have got its key since it was assigned.
        for each in objects:
            if related := field.get_cached_value(each, None):
                vars(each)[field.attname] = related.pk
    if isinstance(field, (*_STORED_AS_THEY_ARE, models.ForeignKey)):
        return [vars(each)[field.attname] for each in objects]
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(field.pre_save(each, True), database) for each in objects]


def _insert(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], ending: str
) -> Iterator[Any]:
    """Gives the cursor after each statement."""
    quote = connection.ops.quote_name
    fields = {field.attname: field for field in model._meta.concrete_fields}
    others = [field for name, field in fields.items() if name not in names and not field.primary_key]
    defaults = [field.get_db_prep_save(field.get_default(), connection) for field in others]
    columns = [quote(str(field.column)) for field in (*(fields[name] for name in names), *others)]
    head = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)}) VALUES "
    placeholders = f"({', '.join(['%s'] * len(columns))})"
    step = _PARAMETERS // len(columns)
    with connection.cursor() as cursor:
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            values = list(chain.from_iterable((*row, *defaults) for row in chunk))
            cursor.execute(f"{head}{', '.join([placeholders] * len(chunk))} {ending}", values)
            yield cursor
