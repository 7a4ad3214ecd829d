"""The job that imports an upload. After a pause or a crash it starts again, with nothing added so far."""

import asyncio
import gc
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from heapq import nsmallest
from typing import TYPE_CHECKING, Any

from django.db import Error
from django.db.models import F
from django.utils import timezone

from solver.datasets import additions
from solver.datasets.imports import importing, uploads
from solver.datasets.imports.options import Options
from solver.datasets.imports.parsing import InputFile
from solver.datasets.progress import Watcher
from solver.engine.llm.calls import Halted
from solver.engine.text import clean_name
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle
from solver.models import Addition, Job
from solver.storage import faults
from solver.worker import leases

if TYPE_CHECKING:
    from solver.worker.script import Script

KIND = Job.IMPORT
_DIFFERENCES_KEPT = 50
_REPORT_SECONDS = 0.5
_POLL_SECONDS = 0.05
# An import may take a few hundred megabytes, so a process does one at a time.
_turn = threading.Lock()


@dataclass(frozen=True)
class ImportResult:
    report: dict[str, Any] = field(default_factory=dict)
    """As `Imported.report` gives it. Empty until the problems are added."""
    dataset: int | None = None
    addition: int | None = None
    differing: list[tuple[int, str]] = field(default_factory=list)
    """The first few stored problems that the files give another answer, which was not taken."""
    error: str = ""


def launch(
    token: str,
    sources: Sequence[InputFile],
    name: str,
    options: Options,
    *,
    update_answers: bool,
    form: str | None = None,
    actor: str,
) -> Job:
    """`form` holds the settings of the page that launches it, as a query string. The upload is then kept for
    as long as that page may need it: after a failure, and while other answers can be taken from it."""
    name = clean_name(name, "dataset")
    arguments = {
        "upload": token,
        "splits": [source.split for source in sources],
        "name": name,
        "options": asdict(options),
        "update_answers": update_answers,
        "form": form,
    }
    title = f"Importing {sources[0].name[:80] if len(sources) == 1 else f'{len(sources)} files'} into {name}"
    return lifecycle.launch(KIND, title, arguments, endpoints={}, actor=actor)


def latest_for(token: str) -> Job | None:
    return Job.objects.filter(kind=KIND, arguments__upload=token).order_by("pk").last()


def wait_for(job: Job, seconds: float = float("inf")) -> None:
    """Until it stops running. While there is no worker, this process does the work."""
    deadline = time.monotonic() + seconds
    while job.state == Job.State.RUNNING and time.monotonic() < deadline:
        if leases.live_workers().exists():
            time.sleep(_POLL_SECONDS)
        else:
            leases.release_dead_workers()
            if leases.claim_script(own := secrets.token_hex(16), job.pk):
                try:
                    with suppress(Halted):
                        _run(job.pk, own, threading.Event())
                finally:
                    leases.release_script(own, job.pk)
        job.refresh_from_db()


def result(job: Job) -> ImportResult:
    return ImportResult(**{name: value for name, value in (job.output or {}).items() if name != "progress"})


def finished(job: Job) -> ImportResult:
    """Waits for the result, and raises the error that stopped it."""
    wait_for(job)
    if (found := result(job)).error:
        raise InvalidInput(found.error)
    if job.state != Job.State.DONE:
        raise Conflict(f"The import is job {job.pk}, which is {job.state}. {job.notice}")
    return found


async def script(script: "Script") -> None:
    stopping = threading.Event()
    try:
        await script.read(_run, script.job.pk, script.worker, stopping)
    except asyncio.CancelledError:
        stopping.set()
        raise


def _run(job_id: int, worker: str, stopping: threading.Event) -> None:
    """Raises Halted unless the job has ended. A full disk pauses it: another try would fill it again."""
    cause = ""
    try:
        return _import(job_id, worker, stopping)
    except Halted:
        pass
    except OSError as error:
        cause = f"The temporary files cannot be written: {error.strerror}. Put that right."
    except (faults.NoRoom, Error) as error:
        if (cause := faults.cause_of(error)) not in (faults.NO_ROOM, faults.FULL):
            raise
    gc.collect()  # the traceback's cycles keep the temporary files open
    if cause:
        lifecycle.pause(Job(pk=job_id), f"{cause} Then resume the import.")
    raise Halted


def _import(job_id: int, worker: str, stopping: threading.Event) -> None:
    job = Job.objects.get(pk=job_id)
    if (earlier := result(job)).report:
        return _finish(job, earlier)
    held = Job.objects.filter(pk=job_id, state=Job.State.RUNNING, worker=worker)
    arguments, step, reported = job.arguments, "", 0.0

    def update(**fields: Any) -> None:
        if stopping.is_set() or not held.update(**fields):
            raise Halted

    def report(phase: str, done: int, total: int) -> None:
        nonlocal step, reported
        if phase != step or time.monotonic() > reported + _REPORT_SECONDS:
            step, reported = phase, time.monotonic()
            update(phase=phase, output={"progress": [done, total]})

    while not _turn.acquire(timeout=_REPORT_SECONDS):
        report("Waiting for another import", 0, 0)
    try:
        update(phase="Starting")
        additions.remove_hidden(Addition.with_hidden.filter(job=job_id))
        staged = uploads.staged(arguments["upload"]).sources
        imported = importing.import_files(
            arguments["name"],
            [each._replace(split=split) for each, split in zip(staged, arguments["splits"], strict=True)],
            Options(**arguments["options"]),
            update_answers=arguments["update_answers"],
            watcher=Watcher(report, lambda: update(worker=F("worker")), job_id),
            actor=job.created_by,
        )
    except InvalidInput as error:
        if arguments["form"] is None:
            uploads.discard(arguments["upload"])
        ended = {"state": Job.State.CANCELLED, "finished": timezone.now(), "phase": ""}
        update(**ended, notice=f"Nothing was imported. {error}", output={"error": str(error)})
        return
    finally:
        _turn.release()
    added = imported.added
    differing = [] if arguments["update_answers"] else nsmallest(_DIFFERENCES_KEPT, added.differing.items())
    found = ImportResult(imported.report(), added.dataset.pk, added.addition, differing)
    # Kept first, since after a crash the upload may be gone.
    Job.objects.filter(pk=job_id).update(output=vars(found))
    _finish(job, found)


def _finish(job: Job, found: ImportResult) -> None:
    if job.arguments["form"] is None or not found.differing:
        uploads.discard(job.arguments["upload"])
    # A pause or cancellation that came after the last write came too late.
    ended = {"state": Job.State.DONE, "finished": timezone.now(), "phase": ""}
    Job.objects.filter(pk=job.pk).update(**ended, notice="")
