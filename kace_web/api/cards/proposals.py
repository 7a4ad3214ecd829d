"""The review queue: proposals, their checks, and decisions on one or many."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards import proposals
from cards.checks import flagging
from cards.checks.budget import BudgetUsage
from cards.history import MAX_NOTE
from cards.models import AuthorKind, Card, Decision, Proposal, Revision, Tree
from cards.proposals.decisions import BulkDecision, result_of
from kace_web.api.cards import cards
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Reference, Row, find, numbers, text, whole
from solver.engine.text import MAX_NAME
from solver.engine.tree import CARD_TIERS
from solver.errors import InvalidInput
from solver.models import Trace

routes = Routes("Review")

MAX_BULK_SIZE = 1_000


class Flag(s.Serializer):
    """A failed check. It stops autopilot. A person may still accept, unless it is the budget check."""

    check = s.ChoiceField(flagging.Check.values)
    reason = s.CharField()
    is_opinion = s.BooleanField(help_text="The flag is a model's opinion.")
    card = s.IntegerField(source="card_id", allow_null=True)
    proposal = s.IntegerField(source="proposal_id", allow_null=True)


class AcceptedText(Row):
    revision = s.IntegerField(source="number")
    domain = s.CharField(source="domain_name")

    class Meta:
        model = Revision
        fields = ["revision", *cards.TEXT_FIELDS]


class ProposalSerializer(Row):
    domain = s.CharField(source="domain_name")
    round = s.IntegerField(source="batch.round_number", allow_null=True, help_text="The round's number.")
    base_revision = s.IntegerField(
        source="base.number", allow_null=True, help_text="The card revision that it was made against."
    )
    flags = Flag(many=True, help_text="Empty once it is decided.")
    placement = s.CharField(help_text="Changes when the proposal is moved. Send it when you accept.")
    accepted = AcceptedText(source="result", allow_null=True, help_text="The text and place as accepted.")

    class Meta:
        model = Proposal
        fields = [
            *("id", "tree", "state", "action", "card", "base_revision", *cards.TEXT_FIELDS, "size", "flags"),
            *("author", "author_kind", "reason", "traces", "batch", "round", "direct"),
            *(
                "decided_by",
                "decider_kind",
                "decided",
                "rejection",
                "placement",
                "decision",
                "accepted",
                "created",
            ),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Proposal]:
        evidence = Prefetch("traces", Trace.objects.only("pk").order_by("pk"))
        return Proposal.objects.select_related("domain", "batch", "base", "result__domain").prefetch_related(
            evidence
        )

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        """The proposals must all belong to one tree."""
        found = super().load(ids)
        flags = (
            flagging.flags(Proposal.objects.filter(pk__in=ids), BudgetUsage.of(found[0].tree))
            if found
            else {}
        )
        for proposal in found:
            proposal.flags = flags.get(proposal.pk, [])
        return found


class ProposalFilter(cards.PlaceFilter):
    state = s.ChoiceField(Proposal.State.values, required=False)
    action = s.ChoiceField(Proposal.Action.values, required=False)
    author_kind = s.ChoiceField(AuthorKind.values, required=False)
    round = whole(required=False, source="batch__round_number", help_text="The round's number.")
    batch = whole(required=False)
    card = whole(required=False)
    flag = s.ChoiceField(
        ("any", "none", *flagging.Check.values),
        required=False,
        help_text="Pending proposals that fail this check, any check, or none.",
    )


@routes.get("trees/<int:pk>/proposals/", query=ProposalFilter, pages=ProposalSerializer)
def list_proposals(request: Request, pk: int, query: Data) -> Sequence[int]:
    """List a tree's proposals, oldest first."""
    tree, flag = find(Tree, pk), query.pop("flag", None)
    found = tree.proposals.filter(**query)
    if flag:
        failing = flagging.failing(tree, flag if flag in flagging.Check.values else None)
        found = found.filter(~failing if flag == "none" else failing, state=Proposal.State.PENDING)
    return list(found.order_by("pk").values_list("pk", flat=True))


@routes.post("trees/<int:pk>/proposals/", body=cards.NewCard, gives=ProposalSerializer, status=201)
def propose_card(request: Request, pk: int, body: Data) -> Proposal:
    """Put a new card in the queue."""
    return proposals.propose(find(Tree, pk), "add", actor_of(request), **cards.new_card(body))


class ProposedChange(cards.CardEdit):
    action = s.ChoiceField(("deprecate", "restore"), required=False, help_text="Omit it to edit or relocate.")


@routes.post("cards/<int:pk>/proposals/", body=ProposedChange, gives=ProposalSerializer, status=201)
def propose_change(request: Request, pk: int, body: Data) -> Proposal:
    """Put a change to a card in the queue."""
    card = find(Card, pk)
    if "action" in body and cards.text_in(body):
        raise InvalidInput(
            f"A proposal to {body['action']} a card cannot also change its text or place. Send two."
        )
    return proposals.propose(card.tree, actor=actor_of(request), **cards.change_of(card, body))


@routes.get("proposals/<int:pk>/", gives=ProposalSerializer)
def get_proposal(request: Request, pk: int) -> Proposal:
    """Read a proposal, with the checks that it fails."""
    return find(Proposal, pk)


class Acceptance(cards.DraftChanges):
    """Any text or place given here replaces the proposed one."""

    revision = whole(
        required=False, help_text="If the card changed after the proposal was made: its current revision."
    )
    placement = text(200, help_text="The one that you read. If the proposal has moved since, you get 409.")
    in_place_of = Reference(Card, required=False, help_text="The id of a card to deprecate in the same step.")
    reject_same = s.BooleanField(default=False, help_text="Reject the pending proposals that say the same.")


@routes.post("proposals/<int:pk>/accept/", body=Acceptance, gives=ProposalSerializer)
def accept_proposal(request: Request, pk: int, body: Data) -> Proposal:
    """Accept a proposal, as it is or amended."""
    proposal, amended = find(Proposal, pk), cards.text_in(body)
    seen = (
        cards.seen_revision(proposal.card, body["revision"]) if proposal.card and "revision" in body else None
    )
    proposals.accept(
        proposal,
        actor_of(request),
        draft=replace(result_of(proposal, seen), **amended) if amended else None,
        seen=seen,
        placement=body.get("placement"),
        in_place_of=body.get("in_place_of"),
        reject_same=body["reject_same"],
    )
    return proposal


class Rejection(Input):
    reason = text(MAX_NOTE, default="", help_text="It goes into the teacher's next prompt for the block.")


@routes.post("proposals/<int:pk>/reject/", body=Rejection, gives=ProposalSerializer)
def reject_proposal(request: Request, pk: int, body: Data) -> Proposal:
    """Reject a proposal."""
    proposals.reject(proposal := find(Proposal, pk), actor_of(request), body["reason"])
    return proposal


@routes.post("proposals/<int:pk>/undo/", gives=ProposalSerializer)
def undo_decision(request: Request, pk: int) -> Proposal:
    """Undo the decision on a proposal, and everything that was decided together with it.

    Other proposals whose cards have changed since stay accepted. If this one's has, you get 409.
    """
    proposals.undo(proposal := find(Proposal, pk), actor_of(request))
    return proposal


class ProposalIds(Input):
    ids = s.ListField(child=whole(), max_length=MAX_BULK_SIZE)


class BulkRejection(ProposalIds, Rejection):
    pass


class BulkMove(ProposalIds):
    tier = s.ChoiceField(CARD_TIERS)
    domain = s.CharField(max_length=MAX_NAME)


class RefusedProposal(s.Serializer):
    id = s.IntegerField()
    detail = s.CharField()


class BulkDecisionSummary(s.Serializer):
    done = numbers()
    refused = RefusedProposal(many=True)
    decision = s.IntegerField(allow_null=True, help_text="The id by which to undo it.")


class MovedCount(s.Serializer):
    refiled = s.IntegerField(help_text="How many moved. Only pending additions and relocations can.")


def _decided(ids: list[int], bulk: BulkDecision) -> Data:
    done, unknown = set(bulk.done), "This tree has no such proposal."
    left = (pk for pk in dict.fromkeys(ids) if pk not in done)
    return {
        "done": bulk.done,
        "decision": bulk.decision and bulk.decision.pk,
        "refused": [{"id": pk, "detail": bulk.refused.get(pk, unknown)} for pk in left],
    }


@routes.post("trees/<int:pk>/proposals/accept/", body=ProposalIds, gives=BulkDecisionSummary)
def accept_proposals(request: Request, pk: int, body: Data) -> Data:
    """Accept many proposals, oldest first, and say why any could not be."""
    return _decided(body["ids"], proposals.accept_many(find(Tree, pk), body["ids"], actor_of(request)))


@routes.post("trees/<int:pk>/proposals/reject/", body=BulkRejection, gives=BulkDecisionSummary)
def reject_proposals(request: Request, pk: int, body: Data) -> Data:
    """Reject many proposals."""
    ids = body["ids"]
    return _decided(ids, proposals.reject_many(find(Tree, pk), ids, actor_of(request), body["reason"]))


@routes.post("trees/<int:pk>/proposals/refile/", body=BulkMove, gives=MovedCount)
def refile_proposals(request: Request, pk: int, body: Data) -> Data:
    """Move many proposals to another tier and domain. They stay pending."""
    moved = proposals.refile_many(find(Tree, pk), body.pop("ids"), actor_of(request), **body)
    return {"refiled": len(moved.done)}


class DecisionSerializer(Row):
    class Meta:
        model = Decision
        fields = ["id", "tree", "kind", "actor", "actor_kind", "undone_by"]


class DecisionFilter(Paging):
    actor = s.CharField(required=False)


@routes.get("trees/<int:pk>/decisions/", query=DecisionFilter, pages=DecisionSerializer)
def list_decisions(request: Request, pk: int, query: Data) -> QuerySet[Decision]:
    """List the steps that can be named in an undo, newest first."""
    return find(Tree, pk).decisions.filter(**query).order_by("-pk")


class UndoScope(Input):
    only = Reference(Proposal, required=False, help_text="The id of one proposal to undo it for.")


class UndoSummary(s.Serializer):
    undone = numbers(help_text="The ids of the proposals that went back.")
    kept = RefusedProposal(many=True, help_text="Those that stay, because of a later change or the budget.")


@routes.post("decisions/<int:pk>/undo/", body=UndoScope, gives=UndoSummary)
def undo_named_decision(request: Request, pk: int, body: Data) -> Data:
    """Undo one acceptance, rejection or move. If it has been undone already, you get 409."""
    undone = proposals.undo_decision(find(Decision, pk), actor_of(request), **body)
    kept = [{"id": proposal, "detail": reason} for proposal, reason in undone.kept.items()]
    return {"undone": [proposal.pk for proposal in undone.done], "kept": kept}
