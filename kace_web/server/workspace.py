"""Sets up the data folder and keeps its database migrated."""

import os
import secrets
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime

import django
from django.core.management import call_command, get_commands
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from kace_web.server.home import data_home, secret_key_file
from solver.errors import InvalidInput
from solver.storage import faults, files


def prepare(command: str) -> None:
    home = data_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "setup.lock"):
            _create_secret_key()
            django.setup()
            if command not in get_commands():
                raise InvalidInput(f'There is no command "{command}". `kace --help` lists them.')
            _migrate_if_needed(command)
    except OSError as error:
        raise InvalidInput(
            f"Cannot use the data folder {home}: {error}. Set KACE_HOME to another."
        ) from error
    except DatabaseError as error:
        raise InvalidInput(f"Cannot use the database: {error}\n{faults.cause_of(error)}".strip()) from error


def _create_secret_key() -> None:
    if not os.environ.get("KACE_SECRET_KEY") and not secret_key_file().exists():
        temporary = secret_key_file().with_suffix(".new")
        temporary.touch(mode=0o600)
        temporary.write_text(secrets.token_urlsafe(50))
        temporary.replace(secret_key_file())


def _migrate_if_needed(command: str) -> None:
    executor = MigrationExecutor(connection)
    known, applied = executor.loader.graph.nodes, executor.loader.applied_migrations
    if any(migration not in known for migration in applied):
        raise InvalidInput("This database was written by a newer KACE. Upgrade KACE to open it.")
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    # A shared database may still be in use by older workers, so only these two commands migrate it.
    restoring_to_new = command == "restore" and not applied
    if os.environ.get("DATABASE_URL") and command not in ("serve", "migrate") and not restoring_to_new:
        raise InvalidInput("The database needs migrating. Run `kace migrate` first.")
    if applied and connection.vendor == "sqlite":
        _back_up()
    elif connection.vendor == "sqlite":
        files.compact()  # only a compacted file can give space back to the disk, and a new one takes no time
    if command != "migrate":
        call_command("migrate", verbosity=0, skip_checks=True)


def _back_up() -> None:
    path = data_home() / f"backup-{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite3"
    try:
        with connection.wrap_database_errors, closing(sqlite3.connect(path)) as copy:
            connection.connection.backup(copy)
    except DatabaseError:
        path.unlink(missing_ok=True)
        raise
    print(f"Upgrading the database. The old one is kept at {path}", file=sys.stderr)
