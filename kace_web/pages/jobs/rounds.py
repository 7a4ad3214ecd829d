"""Pages for a tree's rounds and learning curve, one round, and its teacher and curator calls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from cards.models import Batch, Proposal, Tree
from cards.proposals.undoing import standing_in_rounds
from kace_web.pages.cards.forms import actor_of, number_in
from kace_web.pages.jobs.progress import panel
from learner.measuring import curves, reports
from learner.models import Consultation, Learning, MethodProposal, Round
from learner.teaching import findings
from solver.engine.policy import method_named
from solver.models import Job

PAGE_SIZE = 25
_RUNS = ("first_pass", "second_pass", "validation")


def _with_runs(rounds: QuerySet[Round]) -> QuerySet[Round]:
    unused = (f"{run}__{name}" for run in _RUNS for name in ("card_reads", "options"))
    return rounds.select_related("tree", "job", *_RUNS).defer(*unused)


def _proposal_counts(rounds: Sequence[Round]) -> dict[int, dict[str, dict[str, int]]]:
    """Counts proposals by round number, phase and state. The state "all" holds the total."""
    counts: dict[int, dict[str, dict[str, int]]] = defaultdict(dict)
    trees = {round_.tree_id for round_ in rounds}
    batches = Batch.objects.filter(tree__in=trees, round_number__in=[round_.number for round_ in rounds])
    sums = {
        pk: counts[number or 0].setdefault(kind, dict.fromkeys(["all", *Proposal.State.values], 0))
        for pk, number, kind in batches.values_list("pk", "round_number", "kind")
    }
    proposals = Proposal.objects.filter(tree__in=trees, state__in=Proposal.State.values, batch__in=sums)
    for state, batch, count in proposals.values_list("state", "batch").annotate(Count("pk")):
        sums[batch][state] = count
        sums[batch]["all"] += count
    return counts


def listing(request: HttpRequest, rounds: QuerySet[Round]) -> dict[str, Any]:
    """The context of rounds/table.html, for rounds of one tree."""
    page = Paginator(_with_runs(rounds).order_by("-number"), PAGE_SIZE).get_page(request.GET.get("page"))
    proposed = _proposal_counts(page)
    undone = Batch.objects.filter(tree__in={round_.tree_id for round_ in page}, undone__isnull=False)
    return {
        "page": page,
        "rounds": [(round_, proposed[round_.number]) for round_ in page],
        "undone_rounds": set(undone.values_list("round_number", flat=True)),
    }


@require_safe
def round_list(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    curve = curves.learning_curve(tree)
    best = next((point for point in curve if point.best), None)
    job = Job.objects.filter(
        pk__in=Learning.objects.filter(tree=tree).values("job"), state__in=Job.UNFINISHED
    ).first()
    context = {
        "tree": tree,
        "tab": "rounds",
        "best": best,
        "off_curve": tree.rounds.filter(validation__isnull=False)
        .exclude(validation__in=[point.run.pk for point in curve])
        .count(),
        "frozen": best and tree.versions.filter(snapshot=best.run.snapshot_id).defer("provenance").first(),
        "chart": [
            {
                "label": each.label,
                "accuracy": each.accuracy,
                "accuracy_range": each.accuracy_range,
                "interval": [each.low, each.high],
                "best": each.best,
            }
            for each in curve
        ],
        **listing(request, tree.rounds.all()),
        **(panel(job) if job else {}),
    }
    return render(request, "rounds/list.html", context)


@require_POST
def round_freeze(request: HttpRequest, pk: int) -> HttpResponse:
    tree, run = get_object_or_404(Tree, pk=pk), number_in(request.POST, "run") or 0
    return redirect("version_detail", curves.freeze_point(tree, run, actor_of(request)).pk)


@require_safe
def round_detail(request: HttpRequest, pk: int) -> HttpResponse:
    round_ = get_object_or_404(_with_runs(Round.objects.all()), pk=pk)
    asked = round_.consultations.defer("prompt", "reply", "drafts").order_by("pk")
    job, order = round_.job, Round.Phase.values
    reached = order.index(round_.phase)
    # These phases have nothing to do in many rounds, and are listed only where they did or may yet.
    did = {
        "methods": round_.notes.get("methods"),
        "check": round_.notes.get("check"),
        "validation": round_.validation,
    }
    may = {
        "methods": method_named(round_.tree.method).is_auto and job.arguments.get("other_methods"),
        "check": job.arguments.get("autopilot"),
    }
    passed = {phase: order.index(phase) < reached for phase in Round.Phase if phase != Round.Phase.DONE}
    phases = [(phase, done) for phase, done in passed.items() if (did if done else may).get(phase, True)]
    context = {
        "round": round_,
        "tree": round_.tree,
        "tab": "rounds",
        "phases": phases,
        "methods": findings.methods_tried(round_),
        "change": MethodProposal.objects.filter(round=round_).first(),
        "routing": findings.routing_summary(round_),
        "check": findings.check_summary(round_),
        "reports": {name: (run := getattr(round_, name)) and reports.report(run) for name in _RUNS},
        "undone": round_.tree.batches.filter(round_number=round_.number, undone__isnull=False).first(),
        "can_undo": standing_in_rounds(round_.tree).filter(batch__round_number=round_.number).exists(),
        "flips": curves.flips(round_),
        "proposed": _proposal_counts([round_])[round_.number],
        "page": Paginator(asked, 2 * PAGE_SIZE).get_page(request.GET.get("page")),
        **(panel(job) if round_.phase != Round.Phase.DONE else {"job": job}),
    }
    return render(request, "rounds/detail.html", context)


@require_safe
def round_consultation(request: HttpRequest, pk: int) -> HttpResponse:
    asked = get_object_or_404(Consultation.objects.select_related("round__tree"), pk=pk)
    context = {"asked": asked, "round": asked.round, "tree": asked.round.tree, "tab": "rounds"}
    return render(request, "rounds/consultation.html", context)


urlpatterns = [
    path("trees/<int:pk>/rounds/", round_list, name="round_list"),
    path("trees/<int:pk>/rounds/freeze/", round_freeze, name="round_freeze"),
    path("rounds/<int:pk>/", round_detail, name="round_detail"),
    path("consultations/<int:pk>/", round_consultation, name="round_consultation"),
]
