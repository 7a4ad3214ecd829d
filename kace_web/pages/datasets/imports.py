"""The import pages: choose a source, check the preview, confirm."""

from itertools import zip_longest
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from kace_web.accounts.roles import Role, requires, user_of
from kace_web.rendering.errors import form_errors, leave_upload_form
from solver.datasets import browsing
from solver.datasets.imports import hub, importing, uploads
from solver.datasets.imports.options import DECIMAL_MARKS, MAX_BYTES, MAX_ROWS, NO_COLUMN, ROLES, Options
from solver.datasets.imports.presets import PRESETS, preset_named
from solver.engine.text import MAX_NAME
from solver.models import Dataset, Split

_LABELS = {"context": "Text before the problem", "id": "Source id", "split": "Split column"}
_PREVIEWED_FILES = 10
_IMPORTS_REMEMBERED = 20


class HubForm(forms.Form):
    name = forms.CharField(label="Dataset", widget=forms.TextInput({"placeholder": "openai/gsm8k"}))
    config = forms.CharField(
        label="Configuration",
        required=False,
        help_text="Needed if the dataset has several configurations. Use * for all.",
    )
    split = forms.CharField(label="Only this split", required=False)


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

    def __init__(self, data: Any, upload: uploads.Upload) -> None:
        super().__init__(data)
        self.upload = upload
        for role in ROLES:
            label = _LABELS.get(role, role.capitalize())
            self.fields[role] = forms.CharField(label=label, required=False, widget=forms.Select)
        for number in range(len(upload.sources)):
            self.fields[f"split_{number}"] = forms.ChoiceField(
                label="Split",
                required=False,
                choices=[("", "Train, or as its split column says"), *Split.choices],
            )

    def options(self) -> Options:
        values = self.cleaned_data
        settings = {
            name: values[name]
            for name in ("levels", "sheet", "encoding", "decimal", "no_header")
            if name in values
        }
        return Options({role: values.get(role, "") for role in ROLES}, **settings)

    def sources(self) -> list[importing.InputFile]:
        return [
            source._replace(split=self.cleaned_data.get(f"split_{number}") or None)
            for number, source in enumerate(self.upload.sources)
        ]

    def set_column_choices(self, parsed_files: list[importing.ParsedFile]) -> None:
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
        return _to_preview(uploads.stage(preset.fetch), into or preset.name, levels=preset.levels)
    if hub_form.is_valid():
        wanted = hub.HubDataset(**hub_form.cleaned_data)
        with form_errors(hub_form):
            upload = uploads.stage(lambda folder: hub.fetch(wanted, folder))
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
    if form.is_valid() and request.POST.get("action") == "import":
        with form_errors(form):
            imported = importing.import_files(
                form.cleaned_data["name"], form.sources(), form.options(), actor=user_of(request).username
            )
            upload.discard()
            recent = [*request.session.get("imported", []), (token, imported.added.dataset.pk)]
            request.session["imported"] = recent[-_IMPORTS_REMEMBERED:]
            return _report(request, imported)
    parsed_files = [importing.preview(source, form.options()) for source in form.sources()[:_PREVIEWED_FILES]]
    form.set_column_choices(parsed_files)
    files = [
        {"name": source.name, "split": form[f"split_{number}"], "parsed": parsed}
        for number, (source, parsed) in enumerate(zip_longest(upload.sources, parsed_files))
    ]
    context = {
        "form": form,
        "token": token,
        "files": files,
        "columns": [form[role] for role in ROLES],
        "has_errors": any(parsed.error for parsed in parsed_files),
        "sample": importing.SAMPLE_ROWS,
        "names": Dataset.objects.order_by("name").values_list("name", flat=True),
    }
    return render(request, "datasets/preview.html", context)


@require_POST
def dataset_discard(request: HttpRequest, token: str) -> HttpResponse:
    if done := _already_imported(request, token):
        return done
    uploads.staged(token).discard()
    return redirect("dataset_import")


def _already_imported(request: HttpRequest, token: str) -> HttpResponse | None:
    """Redirects to the dataset if this upload was already imported, as after the browser's Back button."""
    pk = dict(request.session.get("imported", [])).get(token, 0)
    if not (dataset := Dataset.objects.filter(pk=pk).first()):
        return None
    messages.info(request, f"That upload is already imported into {dataset.name}.")
    return redirect("dataset_detail", pk)


def _to_preview(upload: uploads.Upload, name: str, levels: str = "") -> HttpResponse:
    splits = {f"split_{number}": each.split for number, each in enumerate(upload.sources) if each.split}
    query = urlencode({"name": name[:MAX_NAME], "levels": levels, **splits})
    return redirect(f"{reverse('dataset_preview', args=[upload.token])}?{query}")


def _report(request: HttpRequest, imported: importing.Imported) -> HttpResponse:
    added = imported.added
    messages.success(request, imported.summary)
    if withheld := browsing.withheld(added.dataset).count():
        messages.warning(
            request,
            f"Training problems with a validation or test duplicate: {withheld:,}. No teacher will see them.",
        )
    if added.addition and imported.skipped:
        return redirect("dataset_skipped", added.addition)
    return redirect("dataset_detail", added.dataset.pk)


urlpatterns = [
    path("datasets/import/", dataset_import, name="dataset_import"),
    path("datasets/import/<slug:token>/", dataset_preview, name="dataset_preview"),
    path("datasets/import/<slug:token>/discard/", dataset_discard, name="dataset_discard"),
]
