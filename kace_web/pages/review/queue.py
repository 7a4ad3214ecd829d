"""The review queue: shows one proposal at a time, and takes the decision on it."""

import heapq
from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import replace_url

from cards import presence, proposals
from cards.checks.budget import BudgetUsage
from cards.checks.similarity import overlap
from cards.models import Card, Proposal, Revision, Tree
from cards.proposals import Draft
from cards.proposals.decisions import result_of
from kace_web.pages.cards.forms import CardForm, actor_of, number_in, place_in, revision_in
from kace_web.pages.review.screen import Queue, presence_note, reason_in, screen_context
from kace_web.rendering.errors import is_htmx
from kace_web.rendering.evidence import reply_text
from learner.models import Round
from learner.teaching import rounds
from solver.engine.reading import Block
from solver.engine.text import clean
from solver.engine.tree import ANY_DOMAIN
from solver.errors import Conflict, InvalidInput
from solver.models import Attempt, Trace
from solver.prepared import prepared
from solver.text_search import containing

REPLACEABLE_SHOWN = 30


def render_screen(
    request: HttpRequest, queue: Queue, pk: int | None, status: int = 200, **more: Any
) -> HttpResponse:
    context = screen_context(request, queue, pk) | more
    if not is_htmx(request):
        return render(request, "review/queue.html", context, status=status)
    return replace_url(render(request, "review/update.html", context, status=status), queue.url(pk))


@require_safe
@vary_on_headers("HX-Request")
def review(request: HttpRequest, pk: int) -> HttpResponse:
    queue = Queue(request, get_object_or_404(Tree, pk=pk))
    if "skipped" in request.GET:
        queue.forget_skips()
    at = number_in(request.GET, "at")
    known = at and queue.tree.proposals.filter(pk=at).exists()
    return render_screen(request, queue, queue.open([at]) if at and known else queue.after(0))


@require_safe
def proposal_detail(request: HttpRequest, pk: int) -> HttpResponse:
    queue = Queue(request, get_object_or_404(Proposal, pk=pk).tree)
    return render_screen(request, queue, queue.open([pk]))


@prepared
def _with_tree(pk: int) -> QuerySet[Proposal]:
    return Proposal.objects.select_related("tree").filter(pk=pk)


@require_POST
def proposal_decide(request: HttpRequest, pk: int) -> HttpResponse:
    """Responds with the next proposal. On an error, shows this one again with the message and typed text."""
    if not (proposal := next(iter(_with_tree(pk)), None)):
        raise Http404
    tree, decision = proposal.tree, request.POST.get("decision", "")
    try:
        _decide(request, proposal, decision)
    except InvalidInput as error:
        queue, status = Queue(request, tree), 409 if isinstance(error, Conflict) else 400
        typed = _typed(request, Proposal.objects.get(pk=pk), decision)
        return render_screen(
            request, queue, queue.open([pk]), status, refusal=str(error), refused=decision, **typed
        )
    queue = Queue(request, tree)
    if decision == "skip":
        queue.skip(pk)
    following = queue.open([pk]) if decision == "refile" else queue.after(pk)
    if is_htmx(request):
        return render_screen(request, queue, following)
    return redirect(queue.url(following))


def _typed(request: HttpRequest, proposal: Proposal, decision: str) -> dict[str, Any]:
    """What was typed for a refused decision. An edit is laid over the proposal, or its card, as it is now."""
    if decision != "edit":
        return {"typed_reason": request.POST.get("reason", "")}
    current = proposal.card.current if proposal.card else None
    saved_to_card = current and current.active and not proposal.pending
    now = Draft.today(current) if current and saved_to_card else result_of(proposal, current)
    return {"form": CardForm(proposal.tree, request.POST, initial=vars(now))}


def _decide(request: HttpRequest, proposal: Proposal, decision: str) -> None:
    actor, data = actor_of(request), request.POST
    seen, placement = revision_in(data, "seen", proposal.card_id), data.get("placement", "")
    accept = partial(proposals.accept, proposal, actor, seen=seen, placement=placement)
    match decision:
        case "accept" | "keep":
            accept(reject_same=decision == "keep")
        case "edit":
            accept(draft=CardForm(proposal.tree, data, initial=vars(result_of(proposal, seen))).draft())
        case "move":
            accept(draft=replace(result_of(proposal, seen), **place_in(data)._asdict()))
        case "refile":
            place, placements = place_in(data)._asdict(), {proposal.pk: placement}
            if refused := proposals.refile_many(
                proposal.tree, [proposal.pk], actor, placements, **place
            ).refused:
                raise Conflict(refused[proposal.pk])
        case "replace":
            if not (card := Card.objects.filter(pk=number_in(data, "card") or 0).first()):
                raise InvalidInput("Choose the card that this one replaces.")
            accept(in_place_of=card)
        case "reject":
            proposals.reject(proposal, actor, reason_in(data))
        case "skip":
            pass
        case _:
            raise InvalidInput("The form sent an unknown decision. Reload the page and try again.")


@require_POST
def proposal_presence(request: HttpRequest, pk: int) -> HttpResponse:
    """An open page calls this every few seconds, and shows the text."""
    proposal = get_object_or_404(Proposal, pk=pk)
    _, others = presence.enter(proposal.tree, actor_of(request).name, [pk])
    return HttpResponse(presence_note(proposal, others), content_type="text/plain; charset=utf-8")


@require_safe
def proposal_replaceable(request: HttpRequest, pk: int) -> HttpResponse:
    """The cards that share a block with the proposal, the most similar first; or those found by a search."""
    proposal = get_object_or_404(Proposal, pk=pk)
    usage, bits = BudgetUsage.of(proposal.tree), int.from_bytes(proposal.word_bits)
    active = Revision.objects.filter(current_of__tree=proposal.tree, active=True).exclude(
        card=proposal.card_id or 0
    )
    words = clean(request.GET.get("q", "")).strip()[:200]
    blocks = set(usage.showing(proposal.block))
    rows = active.filter(containing("title", words)).values_list(
        "pk", "card", "tier", "domain__name", "word_bits"
    )
    scores = {
        pk: (card == proposal.same_card_id, overlap(bits, int.from_bytes(other)))
        for pk, card, tier, domain, other in rows
        if words
        or card == proposal.same_card_id
        or blocks.intersection(usage.showing(Block(tier, domain or ANY_DOMAIN)))
    }
    best = heapq.nlargest(REPLACEABLE_SHOWN, scores, scores.__getitem__)
    found = Revision.objects.select_related("card", "domain").in_bulk(best)
    own = [(proposal.block, proposal.size)]
    if proposal.base and proposal.base.active:
        own.append((proposal.base.block, -proposal.base.size))
    cards = [(found[pk], not usage.exceeded([*own, (found[pk].block, -found[pk].size)])) for pk in best]
    return render(request, "review/replaceable.html", {"cards": cards, "more": len(scores) - len(cards)})


@require_safe
def trace_evidence(request: HttpRequest, pk: int) -> HttpResponse:
    trace = get_object_or_404(Trace.objects.select_related("problem__dataset"), pk=pk)
    return render(request, "parts/trace_evidence.html", {"trace": trace})


@require_safe
def attempt_text(request: HttpRequest, pk: int) -> HttpResponse:
    attempt = get_object_or_404(Attempt.objects.select_related("reply"), pk=pk)
    return render(request, "review/attempt_text.html", {"text": reply_text(attempt)})


@require_POST
def round_continue(request: HttpRequest, pk: int) -> HttpResponse:
    waiting = get_object_or_404(Round, pk=pk)
    # A page left open at the review of ADD must not end the review of REFINE.
    waiting.phase = request.POST.get("phase", waiting.phase)
    rounds.continue_round(waiting, actor_of(request).name)
    messages.success(request, f"{waiting} is continuing.")
    return redirect("round_detail", pk)


urlpatterns = [
    path("trees/<int:pk>/review/", review, name="review"),
    path("proposals/<int:pk>/", proposal_detail, name="proposal_detail"),
    path("proposals/<int:pk>/decide/", proposal_decide, name="proposal_decide"),
    path("proposals/<int:pk>/presence/", proposal_presence, name="proposal_presence"),
    path("proposals/<int:pk>/replaceable/", proposal_replaceable, name="proposal_replaceable"),
    path("traces/<int:pk>/evidence/", trace_evidence, name="trace_evidence"),
    path("attempts/<int:pk>/text/", attempt_text, name="attempt_text"),
    path("rounds/<int:pk>/continue/", round_continue, name="round_continue"),
]
