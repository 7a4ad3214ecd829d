"""Writes a backup: one SQLite file with the tables of every model, whichever database it comes from."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.sessions.models import Session
from django.db import connection, connections, models, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from kace_web.server.home import secret_key_file
from solver.errors import InvalidInput
from solver.models import Claim, Lease, Worker

# Whoever read a session's key could log in with it. The others end with their process.
LEFT_OUT: tuple[type[models.Model], ...] = (Session, Claim, Lease, Worker)
ABOUT_TABLE = "kace_backup"
_ALIAS = "backup"


def all_models() -> list[type[models.Model]]:
    return [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]


def columns_of(model: type[models.Model]) -> str:
    return ", ".join(f'"{field.column}"' for field in model._meta.concrete_fields)


def insert_statement(model: type[models.Model]) -> str:
    """For SQLite's own driver."""
    marks = ", ".join("?" * len(model._meta.concrete_fields))
    return f'INSERT INTO "{model._meta.db_table}" ({columns_of(model)}) VALUES ({marks})'


def counters() -> dict[str, str]:
    """The PostgreSQL sequence of each table. No id may be used twice: a reply's key holds its endpoint's."""
    with connection.cursor() as cursor:
        tables = (model._meta.db_table for model in all_models())
        found = (each for table in tables for each in connection.introspection.get_sequences(cursor, table))
        return {each["table"]: each["name"] for each in found}


def where_the_key_is() -> str:
    if os.environ.get("KACE_SECRET_KEY"):
        return "the variable KACE_SECRET_KEY"
    return f"the file {secret_key_file()}"


def write(path: Path) -> None:
    """The workspace as it was at one moment. It blocks no writer, and leaves no partial file."""
    if path.exists():
        raise InvalidInput(f"{path} exists, and is left as it is. Give the backup another name.")
    try:
        with tempfile.TemporaryDirectory(prefix=".kace-backup-", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            if connection.vendor == "sqlite":
                connection.ensure_connection()
                connection.connection.execute("VACUUM INTO ?", [str(draft)])
            else:
                _copy_from_postgresql(draft)
            _finish(draft)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.rename(path)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"{path} cannot be written: {cause}. Choose another place.") from error


def _finish(draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as copy, copy:
        copy.execute("PRAGMA secure_delete=ON")
        for model in LEFT_OUT:
            copy.execute(f'DELETE FROM "{model._meta.db_table}"')
        about = version("kace"), timezone.now().isoformat(timespec="seconds"), where_the_key_is()
        copy.execute(f"DROP TABLE IF EXISTS {ABOUT_TABLE}")
        copy.execute(f"CREATE TABLE {ABOUT_TABLE} (version, created, secret_key_is_in)")
        copy.execute(f"INSERT INTO {ABOUT_TABLE} VALUES (?, ?, ?)", about)


def _copy_from_postgresql(draft: Path) -> None:
    settings = {**connection.settings_dict, "NAME": draft, "OPTIONS": {}, "CONN_MAX_AGE": 0}
    target = connections[_ALIAS] = DatabaseWrapper(settings, _ALIAS)
    tables: list[Any] = [*all_models(), MigrationRecorder.Migration]
    try:
        with target.schema_editor() as editor:
            for model in tables:
                if not model._meta.auto_created:
                    editor.create_model(model)
        copy = target.connection
        copy.executescript("PRAGMA foreign_keys=OFF; PRAGMA journal_mode=OFF; BEGIN")
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            for model in tables:
                with closing(_rows_for_sqlite(model, target)) as rows:  # type: ignore[type-var]
                    copy.executemany(insert_statement(model), rows)
            for table, sequence in counters().items():
                cursor.execute(f'SELECT last_value FROM "{sequence}" WHERE is_called')
                for (last,) in cursor.fetchall():
                    copy.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
                    copy.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, last])
        copy.commit()
    finally:
        target.close()
        del connections[_ALIAS]


def _rows_for_sqlite(model: type[models.Model], target: DatabaseWrapper) -> Iterator[list[Any]]:
    """One row at a time, since a row may be large. JSON and compressed texts pass as they are stored."""
    converted = [
        (index, field)
        for index, field in enumerate(model._meta.concrete_fields)
        if isinstance(field, models.DateField | models.UUIDField)
    ]
    select = f'SELECT {columns_of(model)} FROM "{model._meta.db_table}"'
    with connection.wrap_database_errors, connection.cursor() as cursor:
        for row in map(list, cursor.stream(select)):
            for index, field in converted:
                row[index] = field.get_db_prep_value(row[index], target)
            yield row
