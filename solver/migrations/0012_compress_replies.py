"""Compresses the stored replies, in many short transactions. If it is interrupted, it goes on from there."""

from typing import Any

from django.apps.registry import Apps
from django.db import migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from solver.storage.compression import CompressedTextField, pack
from solver.storage.files import one_of_many_writes

ROWS_AT_ONCE = 200


def compress(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    with schema_editor.connection.cursor() as cursor:
        if schema_editor.connection.vendor == "sqlite":
            # A text column keeps bytes as they are, and changing its type would copy the table under one lock.
            fill(cursor, "rowid", 0, "typeof(text) = 'text'", "text = %s, thinking = %s")
            return
        cursor.execute("SELECT pg_typeof((SELECT text FROM solver_reply LIMIT 1))::text")
        if cursor.fetchone() == ("bytea",):
            return
        cursor.execute(
            "ALTER TABLE solver_reply ADD IF NOT EXISTS new_text bytea, ADD IF NOT EXISTS new_thinking bytea"
        )
        fill(
            cursor,
            "key",
            "",
            "new_text IS NULL",
            "new_text = %s, new_thinking = %s, text = '', thinking = ''",
        )
        with transaction.atomic():
            for name in ("text", "thinking"):
                cursor.execute(f"ALTER TABLE solver_reply DROP {name}")
                cursor.execute(f"ALTER TABLE solver_reply RENAME new_{name} TO {name}")
            cursor.execute("ALTER TABLE solver_reply ALTER text SET NOT NULL, ALTER thinking SET NOT NULL")


def fill(cursor: Any, order: str, last: object, undone: str, assignments: str) -> None:
    select = f"SELECT text, thinking, {order} FROM solver_reply WHERE {order} > %s AND {undone}"
    while True:
        cursor.execute(f"{select} ORDER BY {order} LIMIT {ROWS_AT_ONCE}", [last])
        if not (rows := [(pack(text), pack(thinking), place) for text, thinking, place in cursor.fetchall()]):
            return
        with one_of_many_writes():
            cursor.executemany(f"UPDATE solver_reply SET {assignments} WHERE {order} = %s", rows)
        last = rows[-1][-1]


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("solver", "0011_worker_storage_fault")]

    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.RunPython(compress)],
            state_operations=[
                migrations.AlterField("reply", "text", CompressedTextField()),
                migrations.AlterField("reply", "thinking", CompressedTextField(blank=True)),
            ],
        )
    ]
