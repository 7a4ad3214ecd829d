"""Undoing a decision, from the queue or the list, and undoing a round."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from cards import proposals
from cards.models import Decision, Proposal, Tree
from cards.proposals.undoing import Undone
from kace_web.pages.cards.forms import actor_of, number_in
from kace_web.pages.review.queue import render_screen
from kace_web.pages.review.screen import Queue
from kace_web.rendering.errors import is_htmx, previous_page
from learner.teaching import undoing
from solver.errors import Conflict, NotFound

MOST_NAMED = 30


@require_POST
def decision_undo(request: HttpRequest, pk: int) -> HttpResponse:
    """`only` limits it to one proposal. `at` is the proposal that was on the screen."""
    decision = get_object_or_404(Decision, pk=pk)
    tree, actor = decision.tree, actor_of(request)
    only, at = (
        tree.proposals.filter(pk=number_in(request.POST, name) or 0).first() for name in ("only", "at")
    )
    if "only" in request.POST and not only:
        raise NotFound("This tree has no such proposal.")
    try:
        undone = proposals.undo_decision(decision, actor, only=only)
        refusal = _kept(undone)
    except Conflict as error:
        undone, refusal = Undone(), str(error)
    # Show the proposal that the step was about, rather than the cards that it replaced or its rejected twins.
    shown = min(undone.done, key=lambda each: (each != at, each.direct, not each.result_id), default=at)
    summary = _summary(decision, shown, len(undone.done) - 1) if shown and undone.done else ""
    if is_htmx(request):
        queue, status = Queue(request, tree), 200 if undone.done else 409
        following = queue.open([shown.pk]) if shown else queue.after(0)
        return render_screen(request, queue, following, status, undone=summary, refusal=refusal)
    messages.success(request, summary)
    messages.warning(request, refusal)
    return redirect(previous_page(request) or reverse("review", args=[tree.pk]))


def _summary(decision: Decision, proposal: Proposal, others: int) -> str:
    if decision.kind == Decision.Kind.MOVED:
        text = f"Undone. “{proposal.title}” is back in {proposal.block}"
    else:
        text = f"Undone. “{proposal.title}” is no longer {proposal.state}"
    if others:
        text += f", and {others:,} other {pluralize(others, 'change is,changes are')} undone with it"
    return f"{text}."


def _kept(undone: Undone) -> str:
    if not (reasons := list(dict.fromkeys(undone.kept.values()))):
        return ""
    opening = f"{len(undone.kept):,} could not be undone." if undone.done else "Nothing was undone."
    return " ".join([opening, *_first(reasons)])


def _first(names: list[str]) -> list[str]:
    return (
        names if len(names) <= MOST_NAMED else [*names[:MOST_NAMED], f"and {len(names) - MOST_NAMED:,} more"]
    )


@require_POST
def tree_undo_round(request: HttpRequest, pk: int) -> HttpResponse:
    tree, number = get_object_or_404(Tree, pk=pk), number_in(request.POST, "round") or 0
    result = undoing.undo_round(tree, number, actor_of(request))
    if result.method:
        messages.success(request, f"The tree's method is {result.method} again.")
    if result.undone:
        messages.success(request, f"Round {number} is undone. Cards changed back: {len(result.undone):,}.")
    if result.kept:
        cards = tree.cards.filter(number__in=result.kept).order_by("number")
        kept = [f"card {card}, “{title}”" for card, title in cards.values_list("number", "current__title")]
        messages.warning(
            request,
            f"These stay, because they hold changes that are not the round's: {'; '.join(_first(kept))}.",
        )
    if not (result.undone or result.kept or result.method):
        messages.info(request, f"Round {number} has nothing left to undo, so nothing was changed.")
    return redirect(previous_page(request) or reverse("tree_activity", args=[pk]))


urlpatterns = [
    path("decisions/<int:pk>/undo/", decision_undo, name="decision_undo"),
    path("trees/<int:pk>/undo-round/", tree_undo_round, name="tree_undo_round"),
]
