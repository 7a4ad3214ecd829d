"""What every worker does beside its jobs: erasing old text of requests, and what imports left behind."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from celery import signals
from django.db import connection

from kace_web.traffic import retention
from solver.datasets import additions
from solver.datasets.imports import uploads

log = logging.getLogger(__name__)

_SECONDS_BETWEEN = 60
_CHORES = {
    "erase the text of old requests": retention.erase_due,
    "remove old uploads": uploads.remove_abandoned,
    "remove what a killed import wrote": additions.remove_abandoned,
}
_stopping = threading.Event()


@signals.worker_init.connect
def _start(**_: Any) -> None:
    # A thread each, so that a long removal keeps no text past its time.
    for name, chore in _CHORES.items():
        threading.Thread(target=_repeat, args=[name, chore], name=name, daemon=True).start()


@signals.worker_shutting_down.connect
def _stop(**_: Any) -> None:
    _stopping.set()


def _repeat(name: str, chore: Callable[[], None]) -> None:
    while True:
        try:
            chore()
        except Exception as error:  # nothing would start this thread again
            log.warning("Cannot %s, and will try again: %r", name, error)
        connection.close()
        if _stopping.wait(_SECONDS_BETWEEN):
            return
