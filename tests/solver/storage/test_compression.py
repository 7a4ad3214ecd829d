"""Replies are compressed in the database, and so are those of an earlier release."""

import importlib
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from solver.models import Reply
from solver.storage import compression, files
from tests.launching import evaluate, right_sum, sums

LONG = "We expand the product, and collect its terms. ∑ 数学\n" * 200


def stored_bytes():
    with connection.cursor() as cursor:
        cursor.execute("SELECT sum(length(text) + length(thinking)) FROM solver_reply")
        return cursor.fetchone()[0]


@given(st.text(max_size=400))
@example("(\xb5/\xfd")
@example(LONG)
def test_any_text_comes_back(text):
    assert compression.unpack(compression.pack(text)) == text


def test_a_job_stores_them_compressed_and_reuses_them(worker, model, endpoint):
    model.script, dataset = lambda prompt, body: LONG + right_sum(prompt), sums(3)
    worker.wait(evaluate(dataset, endpoint))
    assert stored_bytes() < len(LONG)
    assert {reply.text[: len(LONG)] for reply in Reply.objects.all()} == {LONG}
    again = worker.wait(evaluate(dataset, endpoint))
    assert (again.calls_paid, again.runs.get().traces.filter(correct=True).count()) == (0, 3)


def test_the_migration_commits_in_batches_and_goes_on_after_an_interruption(transactional_db, monkeypatch):
    migration = importlib.import_module("solver.migrations.0012_compress_replies")
    texts = {f"key{number}": (f"{number} {LONG}", "" if number % 2 else "Hm.") for number in range(7)}
    Reply.objects.bulk_create(Reply(key=key, finish="stop", created=timezone.now()) for key in texts)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("ALTER TABLE solver_reply ALTER text TYPE text, ALTER thinking TYPE text")
        for key, pair in texts.items():
            cursor.execute("UPDATE solver_reply SET text = %s, thinking = %s WHERE key = %s", [*pair, key])
    packed = []

    def pack_until_interrupted(text):
        packed.append(text)
        if len(packed) == 7:
            raise KeyboardInterrupt
        return compression.pack(text)

    monkeypatch.setattr(migration, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(migration, "pack", pack_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        migration.compress(None, connection.schema_editor())
    for _ in range(2):
        migration.compress(None, connection.schema_editor())
    assert len(packed) == 2 * len(texts) + 1
    assert {reply.key: (reply.text, reply.thinking) for reply in Reply.objects.all()} == texts
    assert stored_bytes() < len(LONG)


def test_a_log_that_grew_under_a_reader_is_emptied_once_it_has_gone(transactional_db):
    if connection.vendor != "sqlite":
        pytest.skip("needs SQLite")
    with closing(sqlite3.connect(Path(connection.settings_dict["NAME"]))) as reader:
        reader.executescript("BEGIN; SELECT * FROM solver_reply")
        sums(50)
        files.trim_log(above=0)
        assert files.log_size() > 0
    files.trim_log(above=0)
    assert (files.log_size(), files.pragma("busy_timeout")) == (0, 60_000)
