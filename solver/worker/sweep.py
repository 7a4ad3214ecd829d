"""Recovers work whose message was lost or whose worker died. No broker redelivers after every crash."""

import logging
import threading

from celery import Celery
from django.db import connection

from solver.jobs import dispatch, runs
from solver.models import Job
from solver.worker.runtime import Runtime

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2


def sweep_until(stopping: threading.Event, runtime: Runtime, app: Celery) -> None:
    """Sends the task again. If the broker is down, or that did not help, runs the task in this process."""
    sent: set[tuple[str, int]] = set()
    last_error = ""
    while not stopping.is_set():
        try:
            sent_before, sent = sent, set()
            for task, job_id in _unattended(runtime):
                if (task, job_id) not in sent_before and dispatch.enqueue(task, job_id):
                    sent.add((task, job_id))
                else:
                    threading.Thread(target=app.tasks[task], args=[job_id], name=task, daemon=True).start()
            last_error = ""
        except Exception as error:
            connection.close()
            if str(error) != last_error:
                last_error = str(error)
                log.warning("Cannot look for lost work, and will keep trying: %s", error)
        stopping.wait(SWEEP_SECONDS)


def _unattended(runtime: Runtime) -> list[tuple[str, int]]:
    """The task and job of each script that no worker runs, and of each job that this one could help solve."""
    running = Job.objects.filter(state=Job.State.RUNNING).order_by("pk")
    unclaimed = running.filter(worker="").values_list("kind", "pk")
    unsolved = running.filter(pk__in=runs.unfinished().values("job")).values_list("pk", flat=True)
    return [
        *((dispatch.script_task(kind), pk) for kind, pk in unclaimed),
        *((dispatch.SOLVE_TASK, pk) for pk in unsolved if not runtime.is_running("solving", pk)),
    ]
