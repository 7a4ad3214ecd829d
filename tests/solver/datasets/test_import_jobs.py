import io
import shutil
import threading
import weakref

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.urls import reverse

from kace_web import tasks
from solver.datasets import writing
from solver.datasets.imports import jobs, uploads
from solver.datasets.imports.options import Options
from solver.jobs import lifecycle
from solver.models import Addition, Dataset, Job, Problem, Upload, UploadPart
from solver.storage import faults, files

CSV = b"problem,answer\nOne?,1\nTwo?,2\nThree?,\n"


def launch(content=CSV):
    upload = uploads.stage_files([SimpleUploadedFile("a", content)])
    return jobs.launch(upload.token, upload.sources, "set", Options(), update_answers=False, actor="ada")


def test_a_worker_imports_from_the_database(worker, monkeypatch):
    monkeypatch.setattr(uploads, "_PART", 100)
    pq.write_table(pa.table({"problem": ["One?", "Two?"], "answer": [1, 2]}), file := io.BytesIO())
    result = jobs.finished(launch(file.getvalue()))
    assert result.report["summary"] == "Added 2 problems to set."
    assert list(Problem.objects.order_by("pk").values_list("answer", flat=True)) == ["1", "2"]
    refused = worker.wait(launch(b"{"))
    assert refused.state == "cancelled" and refused.notice.startswith("Nothing was imported. a: ")
    assert not UploadPart.objects.exists()


def test_a_pause_at_the_last_moment_adds_nothing_until_it_is_resumed(db, monkeypatch):
    job, add_problems = launch(), jobs.importing.add_problems

    def paused_first(*arguments, watcher, **options):
        lifecycle.pause(job, "Paused.")
        return add_problems(
            *arguments, watcher=jobs.Watcher(before_showing=watcher.before_showing), **options
        )

    monkeypatch.setattr(jobs.importing, "add_problems", paused_first)
    monkeypatch.setattr(jobs.importing, "reported", lambda items, *_: items)
    jobs.wait_for(job)
    assert job.state == "paused" and not Dataset.with_hidden.exists()
    monkeypatch.undo()
    lifecycle.resume(job)
    assert jobs.finished(job).report["added"] == 2


def test_a_long_import_shows_its_progress_and_then_its_result(client_for, monkeypatch):
    monkeypatch.setattr("kace_web.pages.datasets.imports._SECONDS_BEFORE_THE_PROGRESS_BAR", 0)
    client, file = client_for("reviewer"), SimpleUploadedFile("a.csv", CSV)
    preview = client.post(reverse("dataset_import"), {"source": "files", "files": file}).url
    for _ in range(2):
        page = client.post(preview, {"name": "set", "action": "import"}, follow=True)
    job = Job.objects.get()
    assert page.redirect_chain[-1][0] == reverse("job_detail", args=[job.pk])
    Job.objects.update(phase="Storing", output={"progress": [1, 4]})
    assert '<progress value="1" max="4"' in client.get(reverse("job_progress", args=[job.pk])).text
    jobs.wait_for(job)
    assert "Added 2 problems to set." in client.get(reverse("job_detail", args=[job.pk])).text
    result = client.get(reverse("dataset_imported", args=[job.arguments["upload"]]), follow=True)
    assert "The answer is empty" in result.text


def test_a_refused_import_is_shown_as_failed(client_for):
    jobs.wait_for(job := launch(b"{"))
    client = client_for("viewer")
    for address in (reverse("job_list"), reverse("job_detail", args=[job.pk])):
        page = client.get(address).text
        assert "state-failed" in page and "state-cancelled" not in page


def test_a_crash_after_the_upload_is_discarded_keeps_the_result(db, monkeypatch):
    job, discard = launch(), uploads.discard

    def killed(token):
        discard(token)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(uploads, "discard", killed)
        jobs.wait_for(job)
    assert jobs.finished(job).report["added"] == 2


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL does not tell its free space")
def test_an_import_leaves_the_disks_reserve_and_gives_back_what_it_wrote(transactional_db, monkeypatch):
    files.compact()
    rows = "".join(f"Take {n}: {f'word{n} ' * 500}?,{n}\n" for n in range(600))
    job = launch(f"problem,answer\n{rows}".encode())
    pages, usage, insert = files.pragma("page_count"), shutil.disk_usage("/"), writing.Writer._insert
    temporary = []

    def filling(writer, *arguments):
        temporary.append(weakref.ref(writer.rows))
        patch.setattr(shutil, "disk_usage", lambda path: usage._replace(total=10**11, free=10**6))
        return insert(writer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(writing, "_ROWS_IN_ONE_WRITE", 10)
        patch.setattr(writing.Writer, "_insert", filling)
        jobs.wait_for(job)
        assert (job.state, job.notice) == ("paused", f"{faults.NO_ROOM} Then resume the import.")
        assert not Problem.with_hidden.exists() and temporary[0]() is None
        assert files.pragma("page_count") < pages + 20
        almost = usage._replace(total=10**11, free=faults.RESERVE_BYTES + 10**6)
        patch.setattr(shutil, "disk_usage", lambda path: almost)
        with pytest.raises(faults.NoRoom):
            launch(rows.encode())
    lifecycle.resume(job)
    assert jobs.finished(job).report["added"] == 600
    assert files.pragma("freelist_count") == 0


def test_a_worker_removes_old_uploads_and_what_a_killed_import_wrote(transactional_db, monkeypatch):
    jobs.finished(launch())
    Dataset.objects.update(hidden=True)
    Addition.objects.update(hidden="2020-01-01T00:00Z")
    old, new = (uploads.stage_files([SimpleUploadedFile("a", CSV)]) for _ in range(2))
    Upload.objects.filter(pk=old.token).update(created="2020-01-01T00:00Z")
    monkeypatch.setattr(tasks, "_stopping", threading.Event())
    tasks._stop()
    others = set(threading.enumerate())
    tasks._start()
    for thread in set(threading.enumerate()) - others:
        thread.join()
    assert list(UploadPart.objects.values_list("upload", flat=True)) == [new.token]
    assert not Problem.with_hidden.exists() and not Dataset.with_hidden.exists()
