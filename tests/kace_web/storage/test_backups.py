"""Backups and restores, within one kind of database and between the two."""

import gzip
import json
import os
import sqlite3
from contextlib import closing

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection
from django.test import Client

from kace_web.accounts import links, tokens
from kace_web.storage import backup
from kace_web.storage.restore import restore
from solver import endpoints
from solver.datasets.imports import jobs as imports
from solver.datasets.imports import uploads
from solver.datasets.imports.options import Options
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle
from solver.models import Endpoint, Job, Problem
from tests.conftest import ROOT, needs, run_kace
from tests.kace_web import access
from tests.launching import evaluate, right_sum, sums
from tests.servers import PGBOUNCER, Postgres, pgbouncer, postgres_program

# Each of these is stored by SQLite in a form that PostgreSQL's COPY reads.
PORTABLE = {
    "Auto",
    "BigAuto",
    "Binary",
    "Boolean",
    "Char",
    "Date",
    "DateTime",
    "Float",
    "JSON",
    "Text",
    "UUID",
}
THROUGH_A_POOLER = """
from django.db import close_old_connections, connection
from pathlib import Path
from kace_web.storage import backup
cursor = connection.cursor()
cursor.execute("SHOW jit")
print(cursor.fetchone()[0])
close_old_connections()
print(connection.connection)
backup.write(Path({path!r}))
print(Endpoint.objects.create(name="next").pk)
"""


def contents():
    kept = (model for model in backup.all_models() if model not in backup.LEFT_OUT)
    return {model: list(model._base_manager.order_by("pk").values_list()) for model in kept}


def empty_the_workspace():
    call_command("flush", interactive=False, verbosity=0)


def test_every_kind_of_field_is_known_to_pass_between_the_databases():
    fields = [field for model in backup.all_models() for field in model._meta.concrete_fields]
    kinds = {field.get_internal_type().removesuffix("Field") for field in fields if not field.is_relation}
    assert {kind for kind in kinds if not kind.endswith("Integer")} <= PORTABLE
    assert not [field for field in fields if field.related_model in backup.LEFT_OUT]


def test_keys_and_replies_come_back_and_no_secret_is_in_the_file(
    worker, model, endpoint, users, client_for, tmp_path, settings
):
    model.script, path = right_sum, tmp_path / "kace.backup"
    endpoints.save(endpoint, api_key="sk-secret")
    dataset, token = sums(5), tokens.create_token(users["viewer"])
    worker.wait(evaluate(dataset, endpoint))
    session = client_for("admin").session.session_key
    backup.write(path)
    for secret in (settings.SECRET_KEY, "sk-secret", token, session):
        assert secret.encode() not in path.read_bytes()
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InvalidInput, match="exists"):
        backup.write(path)
    with pytest.raises(Conflict, match="not empty"):
        restore(path)

    worker.stop()
    empty_the_workspace()
    links.setup_path()
    assert restore(path).unreadable_secrets == 0
    assert endpoints.connection(Endpoint.objects.get()).api_key == "sk-secret"
    assert Client().get("/api/jobs/", headers={"Authorization": f"Bearer {token}"}).json()["count"] == 1
    again = type(worker)()
    try:
        job = again.wait(evaluate(dataset, endpoint))
    finally:
        again.stop()
    assert (job.state, job.calls_paid, len(model.bodies)) == ("done", 0, 10)


def test_a_running_job_is_paused_and_another_secret_key_is_pointed_out(endpoint, tmp_path, settings):
    endpoints.save(endpoint, api_key="sk-secret")
    evaluate(sums(2), endpoint)
    backup.write(path := tmp_path / "kace.backup")
    empty_the_workspace()
    settings.SECRET_KEY = "another"
    restored = restore(path)
    assert (restored.paused_jobs, Job.objects.get().state) == (1, "paused")
    assert (restored.unreadable_secrets, restored.secret_key_was_in) == (1, "the variable KACE_SECRET_KEY")


@pytest.mark.slow
def test_every_row_survives_a_trip_through_postgresql_behind_pgbouncer(transactional_db, tmp_path):
    needs(postgres_program("initdb"))
    needs(PGBOUNCER)
    access.build_workspace()
    Job.objects.filter(state="running").update(state="paused")
    deleted = Endpoint.objects.create(name="deleted").pk
    Endpoint.objects.filter(pk=deleted).delete()
    before, out, back = contents(), tmp_path / "out", tmp_path / "back"
    backup.write(out)
    with Postgres() as postgres, pgbouncer(postgres) as url:
        environment = {**os.environ, "DATABASE_URL": url, "KACE_HOME": str(tmp_path)}
        done = run_kace("restore", out, env=environment)
        assert done.stdout.startswith("Restored"), done.stderr
        done = run_kace("shell", "-v0", "-c", THROUGH_A_POOLER.format(path=str(back)), env=environment)
        assert done.stdout.split() == ["off", "None", str(deleted + 1)], done.stderr
    empty_the_workspace()
    restore(back)
    assert contents() == before
    assert Endpoint.objects.create(name="next").pk == deleted + 1


def test_the_database_of_the_first_release_is_restored_and_left_unchanged(transactional_db, tmp_path):
    stored = gzip.decompress((ROOT / "tests/fixtures/database-0.1.0.sqlite3.gz").read_bytes())
    (path := tmp_path / "kace.sqlite3").write_bytes(stored)
    restore(path)
    assert endpoints.connection(Endpoint.objects.get()).api_key == "sk-fixture"
    assert Job.objects.get(pk=4).state == "waiting"
    assert path.read_bytes() == stored


def test_a_bad_file_restores_nothing(endpoint, tmp_path):
    backup.write(good := tmp_path / "good")
    with pytest.raises(InvalidInput, match="cannot be written: No such file"):
        backup.write(tmp_path / "missing" / "good")
    empty_the_workspace()
    (tmp_path / "cut").write_bytes(good.read_bytes()[:-9000])
    (tmp_path / "text").write_text(json.dumps({"cards": []}))
    changes = {
        "newer": "INSERT INTO django_migrations VALUES (999, 'cards', '9999_future', '2099-01-01')",
        "orphan": "INSERT INTO kace_web_user_groups (user_id, group_id) VALUES (9, 9)",
    }
    for name, statement in changes.items():
        (tmp_path / name).write_bytes(good.read_bytes())
        with closing(sqlite3.connect(tmp_path / name)) as copy, copy:
            copy.execute(statement)
    causes = {"cut": "damaged", "text": "damaged", "none": "no file", "newer": "newer", "orphan": "refuses"}
    for name, cause in causes.items():
        with pytest.raises(InvalidInput, match=cause):
            restore(tmp_path / name)
    assert not connection.in_atomic_block and not Endpoint.objects.exists()


def test_an_import_that_waited_goes_on_after_a_restore_and_outlives_its_job(transactional_db, tmp_path):
    upload = uploads.stage_files([ContentFile(b'{"problem": "What is 1 + 1?", "answer": "2"}', "sums.jsonl")])
    imports.launch(upload.token, upload.sources, "sums", Options(), update_answers=False, actor="ada")
    backup.write(path := tmp_path / "kace.backup")
    empty_the_workspace()
    restore(path)
    lifecycle.resume(job := Job.objects.get())
    imports.finished(job)
    call_command("job", "delete", str(job.pk))
    call_command("dataset", "archive", "sums")
    assert not Job.objects.exists()
    assert Problem.objects.get().dataset.archived
