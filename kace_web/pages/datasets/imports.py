"""The import pages: choose a source, check the preview, confirm."""

from itertools import zip_longest
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from kace_web.accounts.roles import Role, requires, user_of
from kace_web.rendering.errors import form_errors, leave_upload_form
from solver.datasets.imports import hub, importing, jobs, uploads
from solver.datasets.imports.options import (
    ANSWER_FORMS,
    DECIMAL_MARKS,
    JUDGE,
    MAX_BYTES,
    MAX_ROWS,
    NO_COLUMN,
    ROLES,
    Options,
)
from solver.datasets.imports.parsing import InputFile
from solver.datasets.imports.presets import PRESETS, preset_named
from solver.engine.answers.kinds import KIND_LABELS
from solver.engine.text import MAX_NAME
from solver.errors import InvalidInput, NotFound
from solver.models import Dataset, Endpoint, Job, Problem, Split

_LABELS = {
    "context": "Text before the problem",
    "aliases": "Also accepted",
    "id": "Source id",
    "split": "Split column",
}
_RARE_ROLES = ("table", "options", "picture", "aliases", "unit")
_PREVIEWED_ROWS = 2_000
_PREVIEWED_FILES = 10
_SECONDS_BEFORE_THE_PROGRESS_BAR = 2


class HubForm(forms.Form):
    name = forms.CharField(label="Dataset", widget=forms.TextInput({"placeholder": "openai/gsm8k"}))
    config = forms.CharField(
        label="Configuration",
        required=False,
        help_text="Needed if the dataset has several configurations. Use * for all.",
    )
    split = forms.CharField(label="Only this split", required=False)


class _ColumnsField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return super().to_python(",".join(filter(None, value or ()))) or ""


class ImportForm(forms.Form):
    name = forms.CharField(
        label="Dataset",
        required=False,
        widget=forms.TextInput({"list": "dataset-names", "autocomplete": "off"}),
        help_text="If the dataset exists, the problems are added to it.",
    )
    levels = forms.CharField(
        label="Only these levels", required=False, help_text="A level, list or range, such as 4-5."
    )
    sheet = forms.CharField(required=False, help_text="The sheet to read, if the file has several.")
    encoding = forms.CharField(
        required=False, help_text="Set it if letters look wrong, for example to cp1251."
    )
    decimal = forms.ChoiceField(
        label="Decimal mark",
        required=False,
        choices=[("", "Guess"), *((mark, mark) for mark in DECIMAL_MARKS)],
    )
    no_header = forms.BooleanField(label="The file has no header", required=False)
    grader = forms.ChoiceField(
        label="Kind of answer",
        required=False,
        choices=[("", "Guess"), *KIND_LABELS.items(), (JUDGE, "Judged by a model")],
    )
    tolerance = forms.FloatField(required=False, min_value=0)
    decimals = forms.IntegerField(label="Or decimals", required=False, min_value=0)
    judge = forms.ModelChoiceField(
        Endpoint.objects.order_by("name"), required=False, empty_label="Choose one"
    )
    answer_form = forms.ChoiceField(
        required=False,
        choices=[("", "Guess"), *((form, form) for form in ANSWER_FORMS)],
        help_text="How a multiple-choice answer names its option.",
    )

    def __init__(self, data: Any, upload: uploads.Upload) -> None:
        super().__init__(data)
        self.upload = upload
        for role in ROLES:
            label = _LABELS.get(role, role.capitalize())
            self.fields[role] = forms.CharField(label=label, required=False, widget=forms.Select)
        self.fields["options"] = _ColumnsField(required=False, widget=forms.SelectMultiple({"size": 4}))
        for number in range(len(upload.sources)):
            self.fields[f"split_{number}"] = forms.ChoiceField(
                label="Split",
                required=False,
                choices=[("", "As its split column or its name says"), *Split.choices],
            )

    def options(self) -> Options:
        values = self.cleaned_data
        settings: dict[str, Any] = {
            name: values[name]
            for name in ("levels", "sheet", "encoding", "decimal", "no_header", "grader", "answer_form")
            if name in values
        }
        # The fields of other kinds are hidden, and may hold what was typed earlier.
        if values.get("grader") == "number":
            settings |= {name: values.get(name) for name in ("tolerance", "decimals")}
        if values.get("grader") == JUDGE and values.get("judge"):
            settings["judge"] = values["judge"].name
        return Options({role: values.get(role, "") for role in ROLES}, **settings)

    def sources(self) -> list[InputFile]:
        return [
            source._replace(split=self.cleaned_data.get(f"split_{number}") or None)
            for number, source in enumerate(self.upload.sources)
        ]

    def show_guesses(self, found: importing.Preview) -> None:
        parsed_files = found.files
        if found.grading and not self.data.get("grader"):
            kinds = self.fields["grader"].widget
            kinds.choices = [("", f"{KIND_LABELS[found.grading.kind.name]} (guessed)"), *kinds.choices[1:]]
        for number, parsed in enumerate(parsed_files):
            named = f"{(parsed.source.split_in_name or 'train').capitalize()} (guessed)"
            default = "As its split column says" if "split" in parsed.columns else named
            self.fields[f"split_{number}"].widget.choices = [("", default), *Split.choices]
        names = dict.fromkeys(name for parsed in parsed_files for name in parsed.names)
        for role in ROLES:
            guesses = dict.fromkeys(each.columns[role] for each in parsed_files if role in each.columns)
            guess = "Guess" if self.data.get(role) else f"{', '.join(guesses) or 'None'} (guessed)"
            choices = [("", guess), *((name, name[:60]) for name in names), (NO_COLUMN, "None")]
            self.fields[role].widget.choices = choices


@requires(Role.REVIEWER)
def dataset_import(request: HttpRequest) -> HttpResponse:
    source, into = request.POST.get("source"), request.GET.get("name", "")
    hub_form = HubForm(request.POST if source == "hub" else None)
    if source == "files":
        upload = uploads.stage_files(request.FILES.getlist("files"))
        name = into or upload.sources[0].name.partition(".")[0]
        return leave_upload_form(request, _to_preview(upload, name))
    if source == "preset":
        preset = preset_named(request.POST.get("preset", ""))
        return _to_preview(uploads.stage_fetched(preset.fetch), into or preset.name, levels=preset.levels)
    if hub_form.is_valid():
        wanted = hub.HubDataset(**hub_form.cleaned_data)
        with form_errors(hub_form):
            upload = uploads.stage_fetched(lambda folder: hub.fetch(wanted, folder))
            return _to_preview(upload, into or wanted.name.rstrip("/").rpartition("/")[2])
    context = {"hub_form": hub_form, "presets": PRESETS, "into": into, "max_bytes": MAX_BYTES}
    return render(
        request, "datasets/import.html", {**context, "max_mb": MAX_BYTES // 10**6, "max_rows": MAX_ROWS}
    )


@requires(Role.REVIEWER)
def dataset_preview(request: HttpRequest, token: str) -> HttpResponse:
    if done := _already_imported(request, token):
        return done
    upload = uploads.staged(token)
    form = ImportForm(request.POST if request.method == "POST" else request.GET, upload)
    action = request.POST.get("action")
    if form.is_valid() and action in ("import", "update"):
        with form_errors(form):
            job = _launch(request, form, update_answers=action == "update")
            jobs.wait_for(job, _SECONDS_BEFORE_THE_PROGRESS_BAR)
            if error := jobs.result(job).error:
                raise InvalidInput(error)
            return redirect("dataset_imported", token)
    name, sources = form.cleaned_data.get("name", ""), form.sources()[:_PREVIEWED_FILES]
    found = importing.preview(name, sources, form.options(), _PREVIEWED_ROWS)
    parsed_files = found.files
    form.show_guesses(found)
    is_used = {role for parsed in parsed_files for role in parsed.columns}
    rare = [role for role in _RARE_ROLES if role not in is_used and not form.cleaned_data.get(role)]
    files = [
        {
            "name": source.name,
            "split": form[f"split_{number}"],
            "parsed": parsed,
            "prompt": parsed and found.prompt(parsed),
        }
        for number, (source, parsed) in enumerate(zip_longest(upload.sources, parsed_files))
    ]
    context = {
        "form": form,
        "token": token,
        "files": files,
        "columns": [form[role] for role in ROLES if role not in rare],
        "rare_columns": [form[role] for role in rare],
        "preview": found,
        "has_errors": any(parsed.error for parsed in parsed_files),
        "names": Dataset.objects.filter(archived=None).order_by("name").values_list("name", flat=True),
    }
    return render(request, "datasets/preview.html", context)


@require_POST
def dataset_discard(request: HttpRequest, token: str) -> HttpResponse:
    if done := _already_imported(request, token):
        return done
    uploads.discard(uploads.staged(token).token)
    return redirect("dataset_import")


@require_safe
def dataset_imported(request: HttpRequest, token: str) -> HttpResponse:
    """Leads to the import's progress, or once it is done, to what the user should see next."""
    if not (job := jobs.latest_for(token)):
        return redirect("dataset_preview", token)
    if job.state != Job.State.DONE:
        return redirect("job_detail", job.pk)
    result = jobs.result(job)
    if not (dataset := Dataset.objects.filter(pk=result.dataset or 0).first()):
        raise NotFound("The dataset of that import has been deleted since.")
    messages.success(request, " ".join([result.report["summary"], *result.report["notes"]]))
    if withheld := result.report["withheld"]:
        messages.warning(
            request,
            f"Training problems with a validation or test duplicate: {withheld:,}. No teacher will see them.",
        )
    address = reverse("dataset_detail", args=[dataset.pk])
    if result.report["skipped"] and dataset.additions.filter(number=result.addition or 0).exists():
        address = reverse("dataset_skipped", args=[result.addition])
    if result.differing and job.arguments["form"] and user_of(request).has_role(Role.REVIEWER):
        return _offer_update(request, job, dataset, address)
    return redirect(address)


def _launch(request: HttpRequest, form: ImportForm, *, update_answers: bool) -> Job:
    settings = {name: values for name, values in request.POST.lists() if name in form.fields}
    return jobs.launch(
        form.upload.token,
        form.sources(),
        form.cleaned_data["name"],
        form.options(),
        update_answers=update_answers,
        form=urlencode(settings, doseq=True),
        actor=user_of(request).username,
    )


def _already_imported(request: HttpRequest, token: str) -> HttpResponse | None:
    """Leads on if this upload is being imported or already is, as after the browser's Back button."""
    if not (job := jobs.latest_for(token)):
        return None
    if job.unfinished:
        return redirect("job_detail", job.pk)
    result = jobs.result(job)
    if result.differing or not (dataset := Dataset.objects.filter(pk=result.dataset or 0).first()):
        return None
    messages.info(request, f"That upload is already imported into {dataset.name}.")
    return redirect("dataset_detail", dataset.pk)


def _to_preview(upload: uploads.Upload, name: str, levels: str = "") -> HttpResponse:
    splits = {f"split_{number}": each.split for number, each in enumerate(upload.sources) if each.split}
    query = urlencode({"name": name[:MAX_NAME], "levels": levels, **splits})
    return redirect(f"{reverse('dataset_preview', args=[upload.token])}?{query}")


def _offer_update(request: HttpRequest, job: Job, dataset: Dataset, address: str) -> HttpResponse:
    """The upload is kept, and imported once more with the same settings if the user agrees."""
    result = jobs.result(job)
    differing = dict(result.differing)
    context = {
        "dataset": dataset,
        "count": result.report["differing"],
        "rows": [
            (each, differing[each.pk]) for each in Problem.objects.filter(pk__in=differing).order_by("pk")
        ],
        "token": job.arguments["upload"],
        "settings": parse_qsl(job.arguments["form"]),
        "next": address,
    }
    return render(request, "datasets/differing.html", context)


urlpatterns = [
    path("datasets/import/", dataset_import, name="dataset_import"),
    path("datasets/import/<slug:token>/result/", dataset_imported, name="dataset_imported"),
    path("datasets/import/<slug:token>/", dataset_preview, name="dataset_preview"),
    path("datasets/import/<slug:token>/discard/", dataset_discard, name="dataset_discard"),
]
