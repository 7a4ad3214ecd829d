"""Launch pages: a form, its live estimate, and the pilot that may go before it."""

from typing import Any
from urllib.parse import urlencode

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from kace_web.accounts.roles import Role, requires, user_of
from kace_web.pages.launch.arms import ComparisonForm, EvaluationForm
from kace_web.pages.launch.forms import LaunchForm
from kace_web.pages.launch.reproductions import ReproductionForm
from kace_web.pages.launch.rounds import RoundForm
from kace_web.rendering.errors import form_errors, is_htmx
from learner.measuring.comparisons import MAX_ARMS
from solver.models import Job


def launch_page(request: HttpRequest, form: LaunchForm, template: str, **context: Any) -> HttpResponse:
    if form.is_bound and is_htmx(request):
        return _estimate(request, form)
    if form.is_valid():
        with form_errors(form):
            actor = user_of(request).username
            pilot = form.has_pilot and request.POST.get("action") == "pilot"
            with transaction.atomic():
                job = form.launch_pilot(actor) if pilot else form.launch(actor)
                # Only launching tells that a colleague has the same job, so it is undone before asking.
                transaction.set_rollback(job.created_by != actor)
            if job.created_by == actor:
                if pilot:
                    request.session["piloted"] = [job.pk, form.address()]
                return redirect("job_detail", job.pk)
            context["same_job"] = Job.objects.get(pk=job.pk)
    return render(request, template, {"form": form, **context})


def _estimate(request: HttpRequest, form: LaunchForm) -> HttpResponse:
    estimate = None
    if form.is_valid():
        with form_errors(form):
            estimate = form.estimate().as_json()
    return render(request, "launching/estimate.html", {"form": form, "estimate": estimate})


def after_pilot(request: HttpRequest, job: Job) -> str:
    """The form that the pilot was launched from. For anyone else, as much of it as the job tells."""
    piloted, address = request.session.get("piloted", (None, ""))
    if piloted == job.pk:
        return address
    arm, selection = job.arguments["arm"], job.arguments["selection"]
    known = {role: used["id"] for role, used in job.endpoints.items()} | {"dataset": selection["dataset"]}
    if job.arguments["pilot"] == "learning":
        return f"{reverse('round_new')}?{urlencode(known | {'tree': arm['tree']})}"
    known |= {"version": arm["version"] or "", "method": arm["method"], "split": selection["split"]}
    return f"{reverse('evaluation_new')}?{urlencode(known)}"


@requires(Role.REVIEWER)
def round_new(request: HttpRequest) -> HttpResponse:
    return launch_page(request, RoundForm(request), "launching/round.html")


@requires(Role.REVIEWER)
def evaluation_new(request: HttpRequest) -> HttpResponse:
    return launch_page(request, EvaluationForm(request), "launching/evaluation.html")


@requires(Role.REVIEWER)
def comparison_new(request: HttpRequest) -> HttpResponse:
    return launch_page(request, ComparisonForm(request), "launching/comparison.html", most_arms=MAX_ARMS)


@requires(Role.REVIEWER)
def reproduction_new(request: HttpRequest) -> HttpResponse:
    return launch_page(request, ReproductionForm(request), "launching/reproduction.html")


urlpatterns = [
    path("rounds/new/", round_new, name="round_new"),
    path("evaluations/new/", evaluation_new, name="evaluation_new"),
    path("comparisons/new/", comparison_new, name="comparison_new"),
    path("reproductions/new/", reproduction_new, name="reproduction_new"),
]
