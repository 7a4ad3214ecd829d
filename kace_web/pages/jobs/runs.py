"""The page of a run's results and traces, and the export of its traces."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from cards.models import TreeRun
from kace_web.pages.cards.forms import number_in
from kace_web.pages.jobs.progress import panel
from kace_web.rendering.downloads import download
from learner.measuring import reports, trace_exports
from solver.errors import InvalidInput
from solver.models import Run, Trace

PAGE_SIZE = 25
_EXCERPT_LENGTH = 300
_FILTERS = ("outcome", "tier", "domain", "search")
_FORMATS = {"jsonl": (trace_exports.jsonl, "application/x-ndjson"), "csv": (trace_exports.csv, "text/csv")}


def _filtered(request: HttpRequest, run: Run) -> QuerySet[Trace]:
    filters = {name: request.GET.get(name, "") for name in _FILTERS}
    return trace_exports.filtered(run, problem=number_in(request.GET, "problem"), **filters)


def results(request: HttpRequest, run: Run) -> dict[str, Any]:
    """The context of runs/results.html."""
    # Adding 0 stops PostgreSQL from scanning the primary key index through every earlier run's traces.
    keys = _filtered(request, run).order_by(F("pk") + 0).values_list("pk", flat=True)
    # Filters have no index, so fetch all matching ids once instead of running a separate COUNT.
    filtered = any(request.GET.get(name) for name in _FILTERS)
    page = Paginator(list(keys) if filtered else keys, PAGE_SIZE).get_page(request.GET.get("page"))
    traces = (
        Trace.objects.filter(pk__in=list(page))
        .select_related("problem")
        .defer("cards", "problem__text", "problem__solution", "problem__columns")
        .annotate(opening=Left("problem__text", _EXCERPT_LENGTH))
        .order_by("pk")
    )
    report = reports.report(run)
    return {
        "run": run,
        "report": report,
        "blocks": _blocks(report),
        "read": TreeRun.objects.filter(run=run)
        .select_related("tree", "version__tree")
        .defer("version__provenance")
        .first(),
        "page": page,
        "traces": traces,
        "outcomes": trace_exports.OUTCOMES,
    }


def _blocks(report: dict[str, Any]) -> list[tuple[str, dict[str, Any], list[dict[str, Any] | None]]]:
    """The rows of the accuracy table: a domain, its totals, and its totals for each exit tier."""
    cells = {(cell["tier"], cell["domain"]): cell for cell in report["by_block"]}
    return [
        (domain, sums, [cells.get((tier, domain)) for tier in report["by_tier"]])
        for domain, sums in sorted(report["by_domain"].items(), key=lambda item: not item[0])
    ]


@require_safe
def run_detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("job").defer("card_reads"), pk=pk)
    live = panel(run.job) if run.failed or not run.complete else {"job": run.job}
    return render(request, "runs/detail.html", live | results(request, run))


@require_safe
def run_export(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    run, kind = get_object_or_404(Run, pk=pk), request.GET.get("format", "jsonl")
    if kind not in _FORMATS:
        raise InvalidInput(f"Traces are exported as {' or '.join(_FORMATS)}.")
    write, content_type = _FORMATS[kind]
    return download(write(_filtered(request, run)), f"run-{pk}-traces.{kind}", content_type)


urlpatterns = [
    path("runs/<int:pk>/", run_detail, name="run_detail"),
    path("runs/<int:pk>/export/", run_export, name="run_export"),
]
