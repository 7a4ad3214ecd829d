"""Passes a pending trace's replies from its worker to a page. They are written only while a page asks."""

from datetime import timedelta
from typing import Any

from django.db.models.functions import Now

from solver.models import Claim

SHOW_SECONDS = 0.5
_WATCHED_FOR = timedelta(seconds=5)


def watch(trace_id: int) -> list[dict[str, Any]] | None:
    """What has arrived, or None if no worker is solving the trace."""
    claim = Claim.objects.filter(pk=trace_id)
    if not (found := list(claim.values_list("replies", flat=True))):
        return None
    claim.update(watched=Now())
    return found[0] or []


def watched(worker: str, job_id: int) -> list[int]:
    claims = Claim.objects.filter(worker=worker, job_id=job_id, watched__gt=Now() - _WATCHED_FOR)
    return list(claims.values_list("pk", flat=True))


def show(trace_id: int, replies: list[dict[str, Any]]) -> None:
    Claim.objects.filter(pk=trace_id).update(replies=replies)
