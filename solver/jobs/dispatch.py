"""Sends Celery tasks. A message only carries a job's id, so losing or repeating one does no harm."""

import logging
from functools import partial

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

log = logging.getLogger(__name__)

SOLVE_TASK = "kace.solve"


def script_task(kind: str) -> str:
    """The name of the task that runs the script of a kind of job."""
    return f"kace.{kind}"


def enqueue_on_commit(task: str, job_id: int) -> None:
    transaction.on_commit(partial(enqueue, task, job_id))


def enqueue(task: str, job_id: int) -> bool:
    """Returns whether the broker took the message. If not, a worker's sweep starts the work."""
    # Imported by name, since it is above this app and commands that launch nothing should not wait for it.
    app = import_string(settings.KACE_CELERY_APP)
    try:
        app.send_task(task, [job_id], retry=False)
    except Exception as error:
        log.warning(
            "The broker did not take %s for job %s, so a worker will find it: %s", task, job_id, error
        )
        return False
    return True
