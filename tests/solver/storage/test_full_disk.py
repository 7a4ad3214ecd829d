"""A database that takes no more. No test fills a real disk."""

import os
import resource
import shutil
import sqlite3
from contextlib import contextmanager

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from solver.jobs import lifecycle, replies
from solver.jobs.progress import progress
from solver.models import Job, Reply, Worker
from solver.storage import faults
from tests.conftest import PASSWORD, until
from tests.launching import evaluate, right_sum, sums


@pytest.fixture
def sqlite(transactional_db):
    if connection.vendor != "sqlite":
        pytest.skip("needs SQLite")


@pytest.fixture
def quick_leases(settings):
    settings.KACE_LEASE_SECONDS = 1


@contextmanager
def no_room_for_replies():
    """Small writes still work, as they do on a disk with a few blocks left."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
                "CREATE TRIGGER no_room BEFORE INSERT ON solver_reply EXECUTE FUNCTION no_room()"
            )
            try:
                yield
            finally:
                cursor.execute("DROP FUNCTION no_room CASCADE")
            return
    store = replies.store

    def limited(*arguments):
        with connection.cursor() as cursor:
            (free,) = cursor.execute("PRAGMA freelist_count").fetchone()
            cursor.execute("PRAGMA max_page_count=1")
            cursor.execute("UPDATE solver_job SET title = zeroblob(%s)", [4096 * (free + 10)])
        return store(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replies, "store", limited)
        yield


def test_only_the_calls_in_flight_wait_and_the_job_goes_on(quick_leases, worker, model, endpoint, client_for):
    model.script = right_sum
    with no_room_for_replies():
        job = evaluate(sums(100), endpoint)
        until(lambda: Worker.objects.filter(storage_fault=faults.FULL).exists())
        answer = Client().get("/healthz")
        assert (answer.status_code, answer.json()["detail"]) == (503, faults.FULL)
        assert faults.FULL in client_for("viewer").get(f"/jobs/{job.pk}/").text
        assert progress(Job.objects.get())["calls_a_second"] == 0
        assert 0 < len(model.bodies) <= endpoint.concurrency
    assert worker.wait(job).calls_paid == Reply.objects.count() == len(model.bodies) == 200
    until(lambda: Client().get("/healthz").json()["status"] == "ok")


def test_nothing_is_bought_on_a_nearly_full_disk(sqlite, worker, model, endpoint, client_for, monkeypatch):
    model.script, usage = right_sum, shutil.disk_usage("/")._replace(total=10**11, free=12 * 2**20)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: usage)
        job = evaluate(sums(5), endpoint)
        until(lambda: worker.runtime._resources.calls_in_flight)
        assert "12.0\xa0MB free" in client_for("viewer").get("/").text
        assert Client().get("/healthz").json()["status"] == "cannot store"
        assert lifecycle.pause(job, "Paused.")
        assert (worker.wait(job).state, model.bodies) == ("paused", [])
    lifecycle.resume(job)
    assert worker.wait(job).calls_paid == 10


def test_pages_and_the_api_name_the_cause_when_nothing_can_be_written(endpoint, client_for):
    job, reviewer = evaluate(sums(1), endpoint), client_for("reviewer")
    sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA query_only=1" if sqlite else "SET default_transaction_read_only=on")
    try:
        answers = [
            Client().post("/login/", {"username": "admin", "password": PASSWORD}),
            reviewer.post(f"/api/jobs/{job.pk}/pause/"),
            Client().get("/healthz"),
        ]
        assert [(each.status_code, faults.READ_ONLY in each.text) for each in answers] == [(503, True)] * 3
        assert faults.READ_ONLY in reviewer.get(f"/jobs/{job.pk}/").text
    finally:
        connection.close()


def test_a_long_lock_is_named_once_it_holds_up_a_worker(sqlite):
    Worker.objects.create(pk="held up", heartbeat="2020-01-01T00:00Z")
    other = sqlite3.connect(connection.settings_dict["NAME"])
    other.execute("BEGIN IMMEDIATE")
    assert Client().get("/healthz").json()["detail"] == faults.LOCKED
    other.close()
    healthy = {"status": "no workers", "database": "ok", "broker": "ok", "workers": 0}
    assert Client().get("/healthz").json() == healthy


def test_a_command_prints_the_cause_and_no_traceback(sqlite, kace):
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (1, 1))"
    done = kace("shell", "-v0", "-c", f"{limit}; Dataset.objects.create(name='more')")
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The database's file cannot be written.")


def test_space_freed_inside_a_file_that_cannot_shrink_counts(sqlite, monkeypatch):
    Reply.objects.create(key="old", text=os.urandom(2 * 10**6).hex(), created=timezone.now())
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    usage = shutil.disk_usage("/")._replace(total=10**11, free=faults.RESERVE_BYTES - 10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert faults.shortage()
    Reply.objects.all().delete()
    assert not faults.shortage()
    usage = usage._replace(free=10**6)
    assert faults.shortage()
