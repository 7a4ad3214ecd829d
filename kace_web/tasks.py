"""What every worker does beside its jobs: erasing the text of requests when its time is up."""

import threading
from typing import Any

from celery import signals

from kace_web.traffic import retention

_stopping = threading.Event()


@signals.worker_init.connect
def _start(**_: Any) -> None:
    threading.Thread(target=retention.erase_until, args=[_stopping], name="erase", daemon=True).start()


@signals.worker_shutting_down.connect
def _stop(**_: Any) -> None:
    _stopping.set()
