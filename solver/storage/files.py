"""Keeps the database's files small. PostgreSQL looks after its own log and free pages."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.db import connection, transaction

_LONGEST_LOG = 32 * 2**20
_PAGES_AT_ONCE = 2_000
_PAGES_WORTH_A_SHRINK = 250
_INCREMENTAL = 2
# A writer that waits for SQLite's lock tries again at least this often.
_LONGEST_PAUSE = 0.11


def pragma(name: str) -> int:
    with connection.cursor() as cursor:
        return cursor.execute(f"PRAGMA {name}").fetchone()[0]


def log_size() -> int:
    with suppress(FileNotFoundError):
        return Path(f"{connection.settings_dict['NAME']}-wal").stat().st_size
    return 0


@contextmanager
def waiting_at_most(milliseconds: int) -> Iterator[None]:
    """For SQLite's lock."""
    if connection.vendor != "sqlite":
        yield
        return
    usual = pragma("busy_timeout")
    pragma(f"busy_timeout={milliseconds}")
    try:
        yield
    finally:
        pragma(f"busy_timeout={usual}")


@contextmanager
def one_of_many_writes() -> Iterator[None]:
    """A transaction, and then a pause in which other writers get their turn."""
    began = time.monotonic()
    with transaction.atomic():
        yield
    pause_after(began)


def trim_log(above: int = _LONGEST_LOG) -> None:
    """SQLite starts its log again only when nobody is reading, which a busy workspace may never reach."""
    if connection.vendor == "sqlite" and log_size() > above:
        with waiting_at_most(200):  # writers wait while this waits for readers
            pragma("wal_checkpoint(TRUNCATE)")


def shrink() -> None:
    """Gives free pages back to the disk, a few at a time. A file never compacted only reuses them."""
    if connection.vendor == "sqlite" and pragma("auto_vacuum") == _INCREMENTAL:
        for _ in range(0, pragma("freelist_count"), _PAGES_AT_ONCE):
            began = time.monotonic()
            with connection.wrap_database_errors:
                # `execute` would stop after one page.
                connection.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
            pause_after(began)
    trim_log(above=0)


def shrink_if_much_is_free() -> None:
    """After a removal that may have been small."""
    if connection.vendor == "sqlite" and pragma("freelist_count") > _PAGES_WORTH_A_SHRINK:
        transaction.on_commit(shrink)


def compact() -> None:
    """Writes the database anew without its free space. Every other writer waits meanwhile."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute(f"PRAGMA auto_vacuum={_INCREMENTAL}")
            cursor.execute("VACUUM")
        else:
            for table in connection.introspection.django_table_names(only_existing=True):
                cursor.execute(f'VACUUM FULL "{table}"')
    trim_log(above=0)


def pause_after(began: float) -> None:
    if connection.vendor == "sqlite":
        time.sleep(min(time.monotonic() - began, _LONGEST_PAUSE))
