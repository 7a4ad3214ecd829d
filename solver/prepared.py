"""Queries whose SQL is compiled once. Django takes several times longer to compile one than to run it.

Use this only where a profile shows the need, as for the queries behind each decision in the review queue.
Not for `Problem.objects`, whose SQL changes while an import is hidden.
"""

from collections.abc import Callable
from copy import copy
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet

P = ParamSpec("P")
Row = TypeVar("Row")

_FIRST_MARKER = 2_000_000_000  # is no constant in any query, and fits every integer column but a small one


def prepared(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """Makes a function that builds a query into one that returns its rows.

    `build` is called with markers in place of its integers and strings, so it may only pass those on to
    filters, and not on a small integer's column. It may branch on its other arguments, and on their number.
    """

    @lru_cache(maxsize=32)
    def compiled(vendor: str, *markers: Any) -> tuple[QuerySet[Any, Row], Any, str, tuple[Any, ...]]:
        template = build(*markers)  # type: ignore[call-arg]
        compiler = template.all().query.get_compiler(DEFAULT_DB_ALIAS, elide_empty=False)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda _: converters
        return template, compiler, sql, tuple(parameters)

    @wraps(build)
    def rows(*arguments: Any) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        markers = [_marker(place, value) for place, value in enumerate(arguments)]
        template, shared, sql, parameters = compiled(connection.vendor, *markers)
        values = {
            marker: value for marker, value in zip(markers, arguments, strict=True) if marker is not value
        }
        compiler, query = copy(shared), template.all()
        compiler.connection = connection  # each thread has its own
        compiler.as_sql = lambda: (sql, tuple(values.get(each, each) for each in parameters))
        query.query.get_compiler = lambda *_, **__: compiler  # type: ignore[method-assign]
        return list(query)

    return rows  # type: ignore[return-value]


def _marker(place: int, value: object) -> object:
    """A number too large for the database is left to Django, which finds no row for it."""
    if type(value) is int and abs(value) < 2**63:
        return _FIRST_MARKER + place
    return f"marker {place}" if isinstance(value, str) else value
