"""The list of jobs, each job's page, and pausing, resuming, capping and cancelling."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from kace_web.accounts.roles import user_of
from kace_web.pages.jobs import comparisons, rounds, runs
from kace_web.pages.jobs.progress import JobCapsForm, panel
from kace_web.pages.launch.views import after_pilot
from kace_web.rendering.errors import form_errors, previous_page
from learner.job_kinds import (
    JOB_KINDS,
    ComparedArms,
    EvaluatedRun,
    FiledCards,
    LearnedRounds,
    MeasuredCards,
    TriedChanges,
    result_of,
)
from learner.measuring import effects
from learner.teaching.task_suggestion import SuggestedTask
from solver.datasets.imports.jobs import ImportResult
from solver.errors import InvalidInput
from solver.grading.regrading import Regraded
from solver.jobs import lifecycle, spend
from solver.jobs.progress import calls_used
from solver.models import Job, Run

ON_A_PAGE = 25


def listed() -> QuerySet[Job]:
    """For jobs/table.html."""
    measured = Run.objects.filter(step="evaluation").only("job", "tally", "failed")
    newest_first = Job.objects.defer("arguments").order_by("-pk")
    return newest_first.prefetch_related(Prefetch("runs", measured, to_attr="measured"))


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    known = {"kind": list(JOB_KINDS), "state": Job.State.values}
    chosen = {name: value for name in known if (value := request.GET.get(name)) in known[name]}
    page = Paginator(listed().filter(**chosen), ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "chosen": chosen, "kinds": JOB_KINDS, "states": Job.State.choices}
    return render(request, "jobs/list.html", context)


def job_detail(request: HttpRequest, pk: int) -> HttpResponse:
    """A POST changes the caps."""
    job, refused = get_object_or_404(Job, pk=pk), {}
    if request.method == "POST":
        if (form := JobCapsForm(job, request.POST)).is_valid():
            with form_errors(form):
                lifecycle.resume(job, form.caps())
                return _back(request, job)
        refused = {"caps_form": form}
    own_runs = job.runs.defer("card_reads", "report", "options").order_by("pk")
    context = {
        **panel(job),
        "calls_used": calls_used(job),
        "savings": spend.savings(job),
        "list_runs": True,
        "run_page": Paginator(own_runs, ON_A_PAGE).get_page(request.GET.get("runs")),
        **_results(request, job),
    }
    return render(request, "jobs/detail.html", context | refused)


def _results(request: HttpRequest, job: Job) -> dict[str, Any]:
    match result_of(job):
        case EvaluatedRun(run, pilot):
            full_launch = after_pilot(request, job) if pilot else ""
            found = runs.results(request, run) if run else {}
            return {"full_launch": full_launch, "list_runs": False, **found}
        case LearnedRounds(learned):
            return rounds.listing(request, learned)
        case ComparedArms() as compared:
            return comparisons.results(job, compared)
        case TriedChanges(trials):
            return {"trials": trials}
        case MeasuredCards(measurement):
            listed = effects.of_measurement(measurement) if measurement else []
            page = Paginator(listed, 2 * ON_A_PAGE).get_page(request.GET.get("page"))
            return {"measurement": measurement, "page": page}
        case FiledCards(tree):
            return {"filed_in": tree}
        case Regraded() as regraded:
            return {"regraded": regraded}
        case SuggestedTask() as suggested:
            return {"suggested": suggested}
        case ImportResult() as imported:
            return {"imported": imported}


@require_POST
def job_control(request: HttpRequest, pk: int) -> HttpResponse:
    job, actor = get_object_or_404(Job, pk=pk), user_of(request).username
    match request.POST.get("action"):
        case "pause":
            then = "It starts again when resumed." if job.kind == Job.IMPORT else "Everything so far is kept."
            lifecycle.pause(job, f"Paused by {actor}. {then}")
        case "resume":
            lifecycle.resume(job)
        case "cancel":
            lifecycle.cancel(job, actor)
        case "retry":
            messages.success(request, f"Failed traces queued again: {lifecycle.retry_failed(job):,}.")
        case _:
            raise InvalidInput("Unknown action. A job can be paused, resumed, cancelled or retried.")
    return _back(request, job)


def _back(request: HttpRequest, job: Job) -> HttpResponse:
    return redirect(previous_page(request) or reverse("job_detail", args=[job.pk]))


urlpatterns = [
    path("jobs/", job_list, name="job_list"),
    path("jobs/<int:pk>/", job_detail, name="job_detail"),
    path("jobs/<int:pk>/control/", job_control, name="job_control"),
]
