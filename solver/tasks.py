"""Celery's part: it carries the id of a job to a worker. Losing or repeating a message does no harm."""

import logging
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from celery import shared_task, signals
from django.db import connection

from solver.worker.runtime import Runtime
from solver.worker.stations import TICK

log = logging.getLogger(__name__)
THREADS = 64
_runtime: Runtime | None = None
_stopping = threading.Event()


@shared_task(name="kace.work_on", ignore_result=True)
def work_on(job_id: int) -> None:
    if _runtime and not _stopping.is_set():
        with suppress(CancelledError):
            _runtime.take(job_id).result()


@signals.worker_ready.connect
def _start(**_: Any) -> None:
    global _runtime
    _runtime = Runtime()
    threading.Thread(target=_sweep, args=[_runtime], name="sweep", daemon=True).start()


@signals.worker_shutting_down.connect
def _stop(**_: Any) -> None:
    # This runs in a signal handler. Celery then waits for the tasks, which end with their shifts.
    if _runtime and not _stopping.is_set():
        _stopping.set()
        threading.Thread(target=_runtime.stop, name="stop").start()


@signals.worker_shutdown.connect
def _wait_for_stop(**_: Any) -> None:
    for thread in threading.enumerate():
        if thread.name == "stop":
            thread.join()


def _sweep(runtime: Runtime) -> None:
    """No broker redelivers after every kind of crash, so new and abandoned work is found in the database."""
    last_error = ""
    while not _stopping.wait(TICK):
        try:
            for job_id in runtime.unattended_jobs()[:THREADS]:
                work_on.apply_async([job_id], expires=30, retry=False)
            last_error = ""
        except Exception as error:
            connection.close()
            if str(error) != last_error:
                log.warning("Cannot look for work, and will keep trying: %s", last_error := str(error))
