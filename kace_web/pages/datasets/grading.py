"""A dataset's Grading tab: its kind of answer, its judge or webhook, and regrading."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import path

from kace_web.accounts.roles import Role, user_of
from kace_web.pages.answer_kind_form import AnswerKindForm, initial_kind
from kace_web.pages.datasets.browsing import render_tab
from kace_web.pages.launch.forms import CapsForm
from kace_web.rendering.errors import form_errors
from solver.engine.answers.kinds import MAX_LABELS
from solver.engine.text import digest
from solver.errors import Conflict, InvalidInput
from solver.grading import estimates, settings, webhook
from solver.grading.settings import Grading
from solver.models import Dataset, Endpoint


class GradingForm(AnswerKindForm, CapsForm):
    grader = forms.ChoiceField(
        label="Graded by",
        required=False,
        choices=[("", "The kind's own rules"), ("judge", "A judge model"), ("webhook", "A webhook")],
        help_text="Attempts still vote by the kind of answer.",
    )
    judge = forms.ModelChoiceField(
        Endpoint.objects.order_by("name"),
        required=False,
        empty_label=None,
        help_text="Compares each distinct answer with the reference, once.",
    )
    webhook_url = forms.CharField(label="Webhook address", required=False, max_length=500)
    webhook_secret = forms.CharField(
        label="New secret", required=False, max_length=200, help_text="Empty: keep it, or make a random one."
    )
    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def grading(self, dataset: Dataset, is_admin: bool) -> Grading:
        chosen = self.cleaned_data
        if chosen["seen"] != _stamp(dataset):
            raise Conflict(f"The grading was changed to “{Grading.of(dataset)}” since. Reload the page.")
        kind, url = chosen["answer_kind"] or dataset.kind, chosen["webhook_url"]
        match chosen["grader"]:
            case "judge" if chosen["judge"]:
                return Grading(kind, judge=chosen["judge"])
            case "judge":
                raise InvalidInput("Choose the judge's endpoint. An admin can add one.")
            case "webhook" if url := url if is_admin else dataset.webhook_url:
                return Grading(kind, webhook_url=url)
            case "webhook":
                raise InvalidInput("A webhook needs its address, which only an admin may set.")
        return Grading(kind)


def _stamp(dataset: Dataset) -> str:
    return digest(
        [dataset.answer_kind, dataset.judge_id, dataset.webhook_url, dataset.encrypted_webhook_secret]
    )


def _initial(dataset: Dataset) -> dict[str, Any]:
    initial = initial_kind(dataset.kind) | {"grader": dataset.grader, "judge": dataset.judge_id}
    if not dataset.kind.labels and len(labels := settings.labels_in(dataset)) <= MAX_LABELS:
        initial["labels"] = "\n".join(labels)
    return initial | {"webhook_url": dataset.webhook_url, "seen": _stamp(dataset)}


def dataset_grading(request: HttpRequest, pk: int) -> HttpResponse:
    dataset, user = get_object_or_404(Dataset, pk=pk), user_of(request)
    if "count" in request.GET:  # It reads every attempt, so the page asks for it when a judge is chosen.
        count = estimates.distinct_answers(dataset)
        return HttpResponse(f"{count:,} distinct answer{pluralize(count)}")
    is_admin = user.has_role(Role.ADMIN)
    form = GradingForm(request.POST if request.method == "POST" else None, initial=_initial(dataset))
    if form.is_valid():
        with form_errors(form):
            grading = form.grading(dataset, is_admin)
            job = settings.configure(
                dataset,
                grading,
                actor=user.username,
                is_admin=is_admin,
                webhook_secret=form.cleaned_data["webhook_secret"] if grading.webhook_url else "",
                caps=form.caps(),
            )
            if job is None and request.POST.get("action") == "regrade":
                job = settings.regrade_all(dataset, actor=user.username, caps=form.caps())
            if job:
                return redirect("job_detail", job.pk)
            messages.success(request, "Saved.")
            return redirect("dataset_grading", pk)
    context = {"form": form, "grading": Grading.of(dataset), "answers": estimates.answered(dataset).exists()}
    if is_admin and dataset.webhook_url:
        try:
            context["secret"] = webhook.secret_of(dataset)
        except InvalidInput as error:
            messages.warning(request, str(error))
    return render_tab(request, dataset, "grading", **context)


urlpatterns = [path("datasets/<int:pk>/grading/", dataset_grading, name="dataset_grading")]
