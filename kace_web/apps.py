from typing import Any

from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


class WebConfig(AppConfig):
    name = "kace_web"

    def ready(self) -> None:
        connection_created.connect(_set_up_postgresql)


def _set_up_postgresql(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor != "postgresql":
        return
    # Compiling a query takes longer than any of ours takes to run. PgBouncer refuses this as an option.
    with connection.wrap_database_errors:
        found = connection.connection.execute("SELECT pg_backend_pid(), set_config('jit', 'off', false)")
    if found.fetchone()[0] != connection.connection.info.backend_pid:
        # A pooler is in between. It has 20 connections by default, so idle web threads must not hold any.
        connection.close_at = 0
