"""What a comparison or a reproduction found."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from cards.models import Card, Label, TreeRun
from kace_web.rendering.downloads import download
from learner.job_kinds import COMPARING_KINDS, ComparedArms, compared_arms
from learner.measuring import tables
from solver.errors import InvalidInput
from solver.jobs import lifecycle
from solver.models import Job

CARDS_SHOWN = 30


def results(job: Job, compared: ComparedArms) -> dict[str, Any]:
    """The context of comparisons/results.html."""
    rows = compared.rows
    trees = dict(TreeRun.objects.filter(run__job=job).values_list("run", "tree"))
    for row in rows:
        if row["difference"]:
            row["changed"] = _changed(row["difference"], trees.get(rows[0]["run"]), trees.get(row["run"]))
    drawn = [
        {
            "label": row["arm"],
            "accuracy": row["accuracy"],
            "interval": row["interval"] or row["accuracy_range"],
            **row["for_each_problem"],
        }
        for row in rows
        if row["complete"] and row["traces"]
    ]
    return {
        "arms": rows,
        "label_moves": _label_moves(job),
        "with_charts": True,
        # A comparison's runs are its arms, but a reproduction also has training runs.
        "list_runs": job.runs.count() > len(rows),
        "caveat": compared.caveat,
        "legend": rows and tables.legend(rows),
        "chart": drawn,
        "priced": any(row["cost"] is not None for row in rows),
    }


def _label_moves(job: Job) -> list[tuple[Label, str, str]]:
    """Each label on the first arm's version, with each other arm of its tree and a link to move it there."""
    runs = list(
        TreeRun.objects.filter(run__job=job, version__isnull=False)
        .select_related("run__evaluation")
        .order_by("run")
    )
    if job.state != Job.State.DONE or len(runs) < 2:
        return []
    found = []
    for label in Label.objects.filter(version=runs[0].version_id or 0).select_related("tree"):
        for arm in runs[1:]:
            if arm.tree_id == label.tree_id:
                used = {
                    role: lifecycle.endpoint_for(job, arm.run.role(role))["id"]
                    for role in ("solver", "classifier")
                }
                query = urlencode({"version": arm.version_id, "method": arm.run.method, **used})
                link = f"{reverse('label_move', args=[label.tree_id, label.name])}?{query}"
                found.append((label, arm.run.evaluation.arm, link))
    return found


def _changed(difference: dict[str, Any], base_tree: int | None, tree: int | None) -> list[dict[str, Any]]:
    """The changed cards, those that the flipped problems read first."""
    counted = [
        {
            **card,
            **{way: sum(_was_read(card, flip) for flip in difference[way]) for way in ("gained", "lost")},
        }
        for card in difference["cards"]
    ]
    shown = sorted(counted, key=lambda card: (-card["gained"] - card["lost"], not card["read"]))[:CARDS_SHOWN]
    found = Card.objects.filter(tree__in=[base_tree, tree], number__in=[card["number"] for card in shown])
    keys = {(owner, number): pk for owner, number, pk in found.values_list("tree", "number", "pk")}
    for card in shown:
        card["pk"] = keys.get(((base_tree if card["change"] == "removed" else tree) or 0, card["number"]))
    return shown


def _was_read(card: dict[str, Any], flip: dict[str, Any]) -> bool:
    here = card["change"] != "removed" and card["number"] in flip["cards"]
    return here or card["base_number"] in flip["base_cards"]


@require_safe
def comparison_export(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    compared = compared_arms(get_object_or_404(Job, pk=pk, kind__in=COMPARING_KINDS))
    rows, caveat = compared.rows, compared.caveat
    match request.GET.get("format", "md"):
        case "md":
            return download(tables.markdown(rows, caveat), f"comparison-{pk}.md", "text/markdown")
        case "csv":
            return download(tables.csv(rows), f"comparison-{pk}.csv", "text/csv")
    raise InvalidInput("A comparison is exported as md or csv.")


urlpatterns = [path("jobs/<int:pk>/table/", comparison_export, name="comparison_export")]
