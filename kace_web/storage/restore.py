"""Fills an empty workspace from a backup, or from the SQLite database of any release up to this one."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import DataError, IntegrityError, connection, models, transaction
from django.db.migrations.loader import MigrationLoader

from kace_web.models import Link, LoginAttempt
from kace_web.storage.backup import ABOUT_TABLE, LEFT_OUT, all_models, columns_of, counters, insert_statement
from solver.bulk import copy_rows
from solver.encryption import cipher
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle
from solver.models import Job
from solver.storage import files
from solver.worker import leases

# Starting KACE fills these, so a workspace that has nothing else is empty.
_REPLACED: tuple[type[models.Model], ...] = (Permission, ContentType, Link, LoginAttempt)
_PAUSED = "Paused by a restore from a backup. Resume it once the workspace that it came from has stopped."


@dataclass(frozen=True)
class Restored:
    rows: int
    paused_jobs: int
    unreadable_secrets: int
    secret_key_was_in: str


def restore(path: Path) -> Restored:
    """All or nothing. The file is not changed."""
    _check_empty()
    try:
        with _opened(path) as source, transaction.atomic():
            _check_empty()
            for model in _REPLACED:
                model._base_manager.all().delete()
            rows = sum(_copy(source, model) for model in all_models() if model not in LEFT_OUT)
            _set_counters(source)
            leases.release_dead_workers()
            # The first workspace may still be running them, and both would pay.
            paused = sum(lifecycle.pause(job, _PAUSED) for job in Job.objects.filter(state=Job.State.RUNNING))
            transaction.on_commit(files.trim_log)
            return Restored(rows, paused, _unreadable_secrets(), _key_place(source))
    except (DataError, IntegrityError) as error:
        raise InvalidInput(
            f"Nothing was restored, as this database refuses a row of {path}: {error}"
        ) from error


def _check_empty() -> None:
    for model in all_models():
        if model not in (*LEFT_OUT, *_REPLACED) and model._base_manager.exists():
            raise Conflict(
                f"This workspace is not empty: it has {model._meta.verbose_name_plural}. "
                "Nothing was changed. Set KACE_HOME to a new folder, or DATABASE_URL to a new database."
            )


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """The backup with today's tables. That of an earlier release is migrated in a copy."""
    if not path.is_file():
        raise InvalidInput(f"There is no file {path}.")
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as source:
        try:
            source.execute("BEGIN")  # so that a database in use is read as it was at one moment
            applied = set(source.execute("SELECT app, name FROM django_migrations"))
            if (verdict := source.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            source.execute("SELECT 1 FROM solver_job LIMIT 1")
        except sqlite3.Error as error:
            raise InvalidInput(
                f"{path} is damaged, or is not a backup of KACE ({error}). Give a file from `kace backup`."
            ) from error
        known = set(MigrationLoader(None).graph.nodes)
        if applied - known:
            raise InvalidInput(f"{path} was written by a newer KACE. Upgrade KACE to restore it.")
        if applied == known:
            yield source
            return
        with tempfile.TemporaryDirectory(prefix="restore-", dir=settings.KACE_HOME) as home:
            with (
                connection.wrap_database_errors,
                closing(sqlite3.connect(Path(home, "kace.sqlite3"))) as copy,
            ):
                source.backup(copy)
            _migrate(home)
            with closing(sqlite3.connect(Path(home, "kace.sqlite3"))) as copy:
                yield copy


def _migrate(home: str) -> None:
    """In another process, since migrations write to the default database."""
    environment = {
        **os.environ,
        "KACE_HOME": home,
        "DATABASE_URL": "",
        "KACE_SECRET_KEY": settings.SECRET_KEY,
        "PYTHONPATH": str(settings.PACKAGE.parent),
    }
    command = [
        sys.executable,
        "-P",
        "-m",
        "django",
        "migrate",
        "--skip-checks",
        "--settings=kace_web.settings",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise InvalidInput(f"Nothing was restored, because the backup cannot be upgraded: {last_line}")


def _copy(source: sqlite3.Connection, model: type[models.Model]) -> int:
    """Values pass as SQLite stores them, which is also how PostgreSQL's COPY reads them."""
    table = model._meta.db_table
    rows = source.execute(f'SELECT {columns_of(model)} FROM "{table}"')
    if connection.vendor == "postgresql":
        copy_rows(model, [field.attname for field in model._meta.concrete_fields], rows)
    else:
        with connection.wrap_database_errors:
            connection.connection.executemany(insert_statement(model), rows)
    return source.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0]


def _set_counters(source: sqlite3.Connection) -> None:
    last_ids = dict(source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"))
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            for table, sequence in counters().items():
                if table in last_ids:
                    cursor.execute("SELECT setval(%s, %s)", [f'"{sequence}"', last_ids[table]])
            return
        for table in last_ids.keys() & {model._meta.db_table for model in all_models()}:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last_ids[table]])


def _unreadable_secrets() -> int:
    count = 0
    for model in all_models():
        for field in model._meta.concrete_fields:
            if field.name.startswith("encrypted_"):
                for secret in filter(None, model._base_manager.values_list(field.name, flat=True)):
                    try:
                        cipher().decrypt(secret)
                    except InvalidToken:
                        count += 1
    return count


def _key_place(source: sqlite3.Connection) -> str:
    if source.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [ABOUT_TABLE]).fetchone():
        return source.execute(f"SELECT secret_key_is_in FROM {ABOUT_TABLE}").fetchone()[0]
    return "the file secret-key beside that database, or the variable KACE_SECRET_KEY"
