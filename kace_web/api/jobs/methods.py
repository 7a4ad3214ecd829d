"""API operations on a round's proposal to read its tree in another way."""

from typing import Any

from rest_framework import serializers as s
from rest_framework.request import Request

from cards.history import MAX_NOTE
from cards.models import Proposal
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, find, text
from kace_web.api.jobs.runs import accuracy_range
from learner.models import MethodProposal, Round
from learner.teaching import method_proposals
from solver.errors import NotFound

routes = Routes("Rounds")


class MeasuredMethod(s.Serializer):
    """Calls, tokens and cost are for each problem."""

    method = s.CharField()
    description = s.CharField()
    run = s.IntegerField()
    problems = s.IntegerField()
    accuracy = s.FloatField(allow_null=True)
    accuracy_range = accuracy_range()
    interval = s.ListField(child=s.FloatField(), allow_null=True)
    calls = s.FloatField()
    input_tokens = s.FloatField()
    output_tokens = s.FloatField()
    cost = s.FloatField(allow_null=True)


class MethodGain(s.Serializer):
    value = s.FloatField()
    low = s.FloatField(help_text="The lower end of the 95% interval.")
    high = s.FloatField()


class ProposedMethod(s.Serializer):
    state = s.ChoiceField(Proposal.State.values)
    decided_by = s.CharField()
    rejection = s.CharField()
    split = s.CharField(help_text="Where the problems came from.")
    current = MeasuredMethod()
    proposed = MeasuredMethod()
    difference = MethodGain()


class MethodRejection(Input):
    reason = text(MAX_NOTE)


def _proposal(pk: int) -> MethodProposal:
    round_ = find(Round, pk)
    if proposal := MethodProposal.objects.filter(round=round_).first():
        return proposal
    raise NotFound(f"{round_} proposed no other method.")


def _described(proposal: MethodProposal) -> dict[str, Any]:
    return vars(proposal) | method_proposals.evidence(proposal)


@routes.get("rounds/<int:pk>/method/", gives=ProposedMethod)
def get_method_proposal(request: Request, pk: int) -> Data:
    """Read the method that a round proposes, with its accuracy and cost beside the tree's own."""
    return _described(_proposal(pk))


@routes.post("rounds/<int:pk>/method/accept/", gives=ProposedMethod)
def accept_method(request: Request, pk: int) -> Data:
    """Give the tree the proposed method."""
    method_proposals.accept(proposal := _proposal(pk), actor_of(request))
    return _described(proposal)


@routes.post("rounds/<int:pk>/method/reject/", body=MethodRejection, gives=ProposedMethod)
def reject_method(request: Request, pk: int, body: Data) -> Data:
    """Reject the proposed method. No later round proposes it again."""
    method_proposals.reject(proposal := _proposal(pk), actor_of(request), body.get("reason", ""))
    return _described(proposal)


@routes.post("rounds/<int:pk>/method/undo/", gives=ProposedMethod)
def undo_method_decision(request: Request, pk: int) -> Data:
    """Undo the decision on the proposed method, which becomes pending again."""
    method_proposals.undo(proposal := _proposal(pk), actor_of(request))
    return _described(proposal)
