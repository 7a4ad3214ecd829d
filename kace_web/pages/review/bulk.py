"""Proposals as a list, to decide many at once."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from cards import proposals
from cards.checks import flagging
from cards.checks.budget import BudgetUsage
from cards.models import Proposal, Tree
from kace_web.pages.cards.forms import actor_of, number_in, place_in
from kace_web.pages.review.filters import QueueFilter
from kace_web.pages.review.screen import REASONS, place_grid, undo_context, waiting_context
from solver.errors import InvalidInput

PAGE_SIZE = 40
MOST_AT_ONCE = 1_000


def review_list(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    filters, state = QueueFilter(tree, request.GET), request.GET.get("state") or Proposal.State.PENDING
    if state not in Proposal.State.values:
        raise InvalidInput(f"A proposal's state is one of {', '.join(Proposal.State.values)}.")
    if request.method == "POST":
        _decide_many(request, tree, filters)
        return redirect(request.get_full_path())
    ids = list(filters.proposals(state).values_list("pk", flat=True))
    page = Paginator(ids, PAGE_SIZE).get_page(request.GET.get("page"))
    shown = Proposal.objects.filter(pk__in=list(page))
    found, flags = (
        shown.select_related("domain", "batch").in_bulk(),
        flagging.flags(shown, BudgetUsage.of(tree)),
    )
    context = {
        "tree": tree,
        "tab": "review",
        "filters": filters,
        "state": state,
        "states": Proposal.State.choices,
        "page": page,
        "rows": [(found[pk], flags.get(pk, [])) for pk in page],
        "newest": max(ids, default=0),
        "at_once": min(len(ids), MOST_AT_ONCE),
        "reasons": REASONS,
        **undo_context(request, tree),
    }
    return render(request, "review/list.html", context | waiting_context(tree) | place_grid(tree))


def _decide_many(request: HttpRequest, tree: Tree, filters: QueueFilter) -> None:
    actor, data = actor_of(request), request.POST
    if undone := number_in(data, "undo"):
        proposals.undo(get_object_or_404(tree.proposals, pk=undone), actor)
        messages.success(request, "Undone.")
        return
    if newest := number_in(data, "up_to"):
        # What has arrived since the page was drawn has not been seen.
        ids = list(filters.proposals().filter(pk__lte=newest).values_list("pk", flat=True)[:MOST_AT_ONCE])
    else:
        ids = [number_in({"id": text}, "id") or 0 for text in data.getlist("id")]
    if not ids:
        raise InvalidInput("Select at least one proposal.")
    match "reject" if "common" in data else data.get("decision"):
        case "accept":
            verb, outcome = "Accepted", proposals.accept_many(tree, ids, actor)
        case "reject":
            reason = data.get("common") or data.get("reason", "")
            verb, outcome = "Rejected", proposals.reject_many(tree, ids, actor, reason)
        case "refile":
            place = place_in(data)
            moved = proposals.refile_many(tree, ids, actor, **place._asdict())
            rest = " Only new cards and moves can be filed elsewhere." * (moved < len(ids))
            messages.success(request, f"Filed {moved:,} of {len(ids):,} under {place}, still pending.{rest}")
            return
        case _:
            raise InvalidInput("That is not a decision.")
    if outcome.done:
        messages.success(request, f"{verb} {len(outcome.done):,} of {len(ids):,}.")
    if outcome.refused:
        first = next(iter(outcome.refused.values()))
        messages.warning(request, f"{len(outcome.refused):,} could not be {verb.lower()}. The first: {first}")


urlpatterns = [path("trees/<int:pk>/proposals/", review_list, name="review_list")]
