import io

import pyarrow as pa
import pyarrow.parquet as pq
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from solver.datasets.imports import jobs, uploads
from solver.datasets.imports.options import Options
from solver.jobs import lifecycle
from solver.models import Dataset, Job, Problem, UploadPart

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
