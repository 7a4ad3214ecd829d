"""The Celery task that solves a job's runs, and the start and stop of the runtime that tasks run on."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

from celery import shared_task, signals
from celery.worker import WorkController

from solver.jobs.dispatch import SOLVE_TASK
from solver.models import Job
from solver.worker.runtime import Runtime
from solver.worker.sweep import sweep_until

_runtime: Runtime | None = None
_stopping = threading.Event()


@shared_task(name=SOLVE_TASK)
def solve(job_id: int) -> None:
    """Solves the job's pending traces, together with the other workers that got this task."""
    run_on_event_loop(lambda runtime: runtime.solve(job_id))


def run_on_event_loop(start: Callable[[Runtime], Future[None]]) -> None:
    """All tasks of a process share one event loop, since a task for each call is several times slower."""
    if _runtime and not _stopping.is_set():
        # A message may outlive its job, as when a database is restored.
        with suppress(CancelledError, Job.DoesNotExist):
            start(_runtime).result()


@signals.worker_init.connect
def _start(sender: WorkController, **_: Any) -> None:
    # Before Celery connects, so that the sweep starts jobs while the broker is down.
    global _runtime
    _runtime = Runtime()
    threading.Thread(
        target=sweep_until, args=[_stopping, _runtime, sender.app], name="sweep", daemon=True
    ).start()


@signals.worker_shutting_down.connect
def _stop(**_: Any) -> None:
    # This runs in a signal handler. Celery then waits for the tasks, which end with their calls.
    if _runtime and not _stopping.is_set():
        _stopping.set()
        threading.Thread(target=_runtime.stop, name="stop").start()


@signals.worker_shutdown.connect
def _wait_for_stop(**_: Any) -> None:
    for thread in threading.enumerate():
        if thread.name == "stop":
            thread.join()
