"""Deciding a round's proposal to read a tree in another way."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from kace_web.pages.cards.forms import actor_of
from kace_web.rendering.errors import previous_page
from learner.models import MethodProposal
from learner.teaching import method_proposals
from solver.errors import InvalidInput


@require_POST
def method_decide(request: HttpRequest, pk: int) -> HttpResponse:
    proposal, actor = get_object_or_404(MethodProposal, round=pk), actor_of(request)
    match request.POST.get("decision"):
        case "accept":
            method_proposals.accept(proposal, actor)
            done = f"The tree's method is now {proposal.method}. You can undo this on the round's page."
        case "reject":
            method_proposals.reject(proposal, actor, request.POST.get("reason", ""))
            done = f"No round will propose {proposal.method} again. You can undo this on the round's page."
        case "undo":
            method_proposals.undo(proposal, actor, seen=request.POST.get("seen"))
            outdated = method_proposals.why_outdated(proposal)
            done = f"The decision is undone. {outdated or 'The proposal is pending again.'}"
        case _:
            raise InvalidInput("Choose to accept, reject or undo the proposal.")
    messages.success(request, done)
    return redirect(previous_page(request) or reverse("round_detail", args=[pk]))


urlpatterns = [path("rounds/<int:pk>/method/", method_decide, name="method_decide")]
