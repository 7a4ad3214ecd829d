"""The dataset list page, and the tabs and actions of one dataset."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from kace_web.accounts.roles import Role, requires, user_of
from kace_web.rendering.downloads import download
from kace_web.rendering.errors import form_errors
from solver.datasets import browsing, splitting, suspects, undoing
from solver.datasets.browsing import MAX_MATCHES
from solver.datasets.exporting import MEDIA_TYPES, export_lines
from solver.grading import regrading
from solver.models.problems import Addition, Dataset, Problem, ProblemQuerySet, Split

PAGE_SIZE = 25
MAX_DUPLICATES = 2_000


class SplitForm(forms.Form):
    column = forms.ChoiceField()
    test = forms.CharField(
        required=False,
        max_length=500,
        help_text="At random: a count (200) or a share (20%). By a column: its values (2023-2024).",
    )
    validation = forms.CharField(
        required=False, max_length=500, help_text="Optional. Written like the test field."
    )
    seed = forms.IntegerField(initial=0, min_value=0, help_text="The same seed gives the same random split.")
    everything = forms.BooleanField(
        label="Also redistribute problems that are held out already",
        required=False,
        help_text="A test problem that returns to train can reach the teacher. A blank split is kept.",
    )

    def __init__(self, dataset: Dataset, data: Any) -> None:
        super().__init__(data)
        choices = [(name, f"By {name}") for name in browsing.column_names(dataset)]
        self.fields["column"] = forms.ChoiceField(
            label="Split", required=False, choices=[("", "At random, each subject in proportion"), *choices]
        )


def dataset_list(request: HttpRequest) -> HttpResponse:
    archived = "archived" in request.GET
    listed = Dataset.objects.filter(archived__isnull=not archived).order_by("name")
    page = Paginator(listed, 100).get_page(request.GET.get("page"))
    contents = browsing.contents()
    rows = [(dataset, contents.get(dataset.pk)) for dataset in page]
    shelf = {"archived": archived, "archived_count": Dataset.objects.exclude(archived=None).count()}
    return render(request, "datasets/list.html", {"page": page, "rows": rows, **shelf})


def dataset_detail(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    found, searching = _filtered(request, dataset), bool(request.GET.get("q"))
    page = _page(request, _first_ids(found, MAX_MATCHES) if searching else found.values_list("pk", flat=True))
    levels = browsing.labels(dataset, "level")
    return render_tab(
        request,
        dataset,
        "problems",
        page=page,
        problems=_problems(page),
        capped=searching and page.paginator.count == MAX_MATCHES,
        filtered=any(request.GET.get(name) for name in ("q", "split", "subject", "level", "show")),
        splits=Split.values,
        subjects=browsing.labels(dataset, "subject"),
        levels=[*levels, "4-5"] if {"4", "5"} <= set(levels) else levels,
    )


def dataset_duplicates(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    found = browsing.withheld(dataset) if request.GET.get("withheld") else browsing.duplicated(dataset)
    page = _page(request, _first_ids(found, MAX_DUPLICATES))
    problems = _problems(page)
    duplicates = browsing.duplicates_of(problems)
    rows = [(each, duplicates[each.pk]) for each in problems]
    return render_tab(
        request, dataset, "duplicates", page=page, rows=rows, capped=page.paginator.count == MAX_DUPLICATES
    )


def dataset_suspects(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    page = _page(request, suspects.suspected(dataset))
    return render_tab(request, dataset, "suspects", page=page, suspects=suspects.describe(list(page)))


def dataset_additions(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    page = _page(request, dataset.additions.defer("problem_ids").order_by("-number"))
    return render_tab(request, dataset, "additions", page=page)


def dataset_skipped(request: HttpRequest, number: int) -> HttpResponse:
    additions = Addition.objects.exclude(dataset=None).defer("problem_ids")
    addition = get_object_or_404(additions, number=number)
    page = Paginator(addition.skipped, 200).get_page(request.GET.get("page"))
    context = {"dataset": addition.dataset, "page": page, "unusable": addition.unusable}
    return render(request, "datasets/skipped.html", context)


@requires(Role.REVIEWER)
def dataset_split(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    form = SplitForm(dataset, request.POST or None)
    if form.is_valid():
        options = dict(form.cleaned_data)
        column, seed = options.pop("column"), options.pop("seed")
        with form_errors(form):
            if column:
                splitting.split_by_column(dataset, column, **options)
            else:
                splitting.split_at_random(dataset, seed=seed, **options)
            messages.success(request, f"Updated the splits of {dataset.name}.")
            return redirect("dataset_detail", pk)
    return render_tab(request, dataset, "split", form=form)


def dataset_export(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    format, problems = request.GET.get("format", "jsonl"), _filtered(request, dataset)
    lines = export_lines(dataset, problems if request.GET.get("show") else problems.in_use(), format)
    return download(lines, f"{dataset.name}.{format}", MEDIA_TYPES[format])


@require_POST
def dataset_delete(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    undoing.delete_dataset(dataset)
    messages.success(request, f"Deleted {dataset.name}.")
    return redirect("dataset_list")


@require_POST
def dataset_undo(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=pk)
    messages.success(request, undoing.undo_import(dataset, number, actor=user_of(request).username))
    return redirect("dataset_additions", pk) if dataset.pk else redirect("dataset_list")


def _filtered(request: HttpRequest, dataset: Dataset) -> ProblemQuerySet:
    query = request.GET
    return browsing.problems_of(
        dataset,
        search=query.get("q", ""),
        split=query.get("split", ""),
        subject=query.get("subject", ""),
        level=query.get("level", ""),
        excluded={"excluded": True, "in use": False}.get(query.get("show", "")),
    )


def _first_ids(problems: ProblemQuerySet, limit: int) -> list[int]:
    """The first `limit` ids. Counting every match of a common word would read the whole dataset."""
    return list(problems.values_list("pk", flat=True)[:limit])


def _page(request: HttpRequest, rows: Any) -> "Page[Any]":
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


def _problems(ids: Sequence[int]) -> list[Problem]:
    """Loads one page of problems. Paginating ids first lets the database skip earlier pages in an index."""
    problems = Problem.objects.filter(pk__in=list(ids)).select_related("dataset")
    return list(problems.defer("solution", "columns").order_by("pk"))


def render_tab(request: HttpRequest, dataset: Dataset, tab: str, **context: Any) -> HttpResponse:
    context |= {"dataset": dataset, "tab": tab, "contents": browsing.contents(dataset)[dataset.pk]}
    if dataset.grader or tab == "grading":
        context["incomplete"] = regrading.incomplete(dataset)
    return render(request, f"datasets/{tab}.html", context)


urlpatterns = [
    path("datasets/", dataset_list, name="dataset_list"),
    path("datasets/<int:pk>/", dataset_detail, name="dataset_detail"),
    path("datasets/<int:pk>/duplicates/", dataset_duplicates, name="dataset_duplicates"),
    path("datasets/<int:pk>/suspected/", dataset_suspects, name="dataset_suspects"),
    path("datasets/<int:pk>/sources/", dataset_additions, name="dataset_additions"),
    path("datasets/<int:pk>/sources/<int:number>/undo/", dataset_undo, name="dataset_undo"),
    path("datasets/<int:pk>/split/", dataset_split, name="dataset_split"),
    path("datasets/<int:pk>/export/", dataset_export, name="dataset_export"),
    path("datasets/<int:pk>/delete/", dataset_delete, name="dataset_delete"),
    path("datasets/skipped/<int:number>/", dataset_skipped, name="dataset_skipped"),
]
