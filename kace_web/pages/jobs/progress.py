"""A job's live progress. A page polls the figures, and redraws the rest when the job reaches a new stage."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe
from django_htmx.http import trigger_client_event

from kace_web.pages.launch.forms import CAPS, CapsForm
from kace_web.rendering.edit_forms import EditForm
from solver.engine.text import digest
from solver.jobs.caps import caps_of
from solver.jobs.progress import progress
from solver.models import Job

_REDRAWS_IN_A_RUN = 5


class JobCapsForm(EditForm, CapsForm):
    """Raising one cap from an old page must not lift another that a colleague has set since."""

    def __init__(self, job: Job, data: QueryDict | None = None) -> None:
        super().__init__(data, initial={name: getattr(job, name) for name in CAPS})


def watched(job: Job) -> dict[str, Any]:
    now = progress(job)
    part = _REDRAWS_IN_A_RUN * now["done"] // (now["total"] or 1)
    stage = digest([job.state, job.phase, job.notice, bool(now["failed"]), part])[:12]
    waiting = job.rounds.order_by("pk").last() if job.state == Job.State.WAITING else None
    return {**now, "job": job, "stage": stage, "waiting_round": waiting, "capped": bool(caps_of(job))}


def panel(job: Job) -> dict[str, Any]:
    """The context of jobs/panel.html."""
    return {"job": job, "now": watched(job), "caps_form": JobCapsForm(job)}


@require_safe
def job_progress(request: HttpRequest, pk: int) -> HttpResponse:
    now = watched(get_object_or_404(Job, pk=pk))
    response = render(request, "jobs/progress.html", {"now": now, "brief": "brief" in request.GET})
    return response if request.GET.get("stage") == now["stage"] else trigger_client_event(response, "stage")


urlpatterns = [path("jobs/<int:pk>/progress/", job_progress, name="job_progress")]
