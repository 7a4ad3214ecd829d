"""Whether workers are alive, and whether they can store what they pay for."""

from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import Error, transaction
from django.db.models.functions import Now

from solver.models import Worker
from solver.storage import faults, files

_PROBE_MILLISECONDS = 500


class Health(NamedTuple):
    workers: int
    storage_fault: str


def health() -> Health:
    lease = timedelta(seconds=settings.KACE_LEASE_SECONDS)
    rows = list(Worker.objects.annotate(now=Now()).values_list("now", "heartbeat", "storage_fault"))
    live = [(now - heartbeat, fault) for now, heartbeat, fault in rows if now - heartbeat < lease]
    fault = faults.shortage() or max((fault for _, fault in live), default="")
    if not fault and not any(silence < lease / 3 for silence, _ in live):
        # A worker that cannot write at all cannot say so.
        fault = _fault_of_a_write()
        if fault == faults.LOCKED and not rows:
            fault = ""  # it has held up no worker, so it may be an ordinary write
    return Health(len(live), fault)


def _fault_of_a_write() -> str:
    try:
        with files.waiting_at_most(_PROBE_MILLISECONDS), transaction.atomic():
            Worker.objects.create(pk="probe", heartbeat=Now()).delete()
    except Error as error:
        if cause := faults.cause_of(error):
            return cause
        raise
    return ""
