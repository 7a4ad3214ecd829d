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
from kace_web.pages.review.screen import REASONS, place_grid, reason_in, undo_context, waiting_context
from solver.errors import InvalidInput

PAGE_SIZE = 40
MAX_BULK_SIZE = 1_000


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
        shown.select_related("domain", "batch", "result__domain").in_bulk(),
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
        "at_once": min(len(ids), MAX_BULK_SIZE),
        "reasons": REASONS,
        **undo_context(request, tree),
    }
    return render(request, "review/list.html", context | waiting_context(tree) | place_grid(tree))


def _decide_many(request: HttpRequest, tree: Tree, filters: QueueFilter) -> None:
    actor, data = actor_of(request), request.POST
    if newest := number_in(data, "up_to"):
        # Leave out proposals that arrived after the page was rendered: the reviewer has not seen them.
        ids = list(filters.proposals().filter(pk__lte=newest).values_list("pk", flat=True)[:MAX_BULK_SIZE])
    else:
        ids = [number_in({"id": text}, "id") or 0 for text in data.getlist("id")]
    if not ids:
        raise InvalidInput("Select at least one proposal.")
    placements, reason, sequel = {pk: data.get(f"placement_{pk}", "") for pk in ids}, "", ""
    match "reject" if "common" in data else data.get("decision"):
        case "accept":
            verb, bulk = "Accepted", proposals.accept_many(tree, ids, actor, placements)
        case "reject":
            reason = reason_in(data)
            verb, bulk = "Rejected", proposals.reject_many(tree, ids, actor, reason)
        case "refile":
            place = place_in(data)
            verb, bulk = "Moved", proposals.refile_many(tree, ids, actor, placements, **place._asdict())
            sequel = f" They are now in {place}, and still pending."
        case _:
            raise InvalidInput("The form sent an unknown decision. Reload the page and try again.")
    if bulk.done:
        messages.success(request, f"{verb} {len(bulk.done):,} of {len(ids):,}.{sequel}")
    if bulk.refused:
        first = next(iter(bulk.refused.values()))
        text = f"{len(bulk.refused):,} could not be {verb.lower()}. The first reason: {first}"
        messages.warning(request, f"{text} You wrote: {reason}" if reason and not bulk.done else text)


urlpatterns = [path("trees/<int:pk>/proposals/", review_list, name="review_list")]
