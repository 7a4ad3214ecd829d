"""The review screen's own queries. They run after every decision, so each is compiled only once."""

from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery

from cards.models import Batch, Proposal
from learner.models import Round, Trial
from solver.models import Trace
from solver.prepared import prepared


@prepared
def proposal(tree_id: int, pk: int) -> QuerySet[Any]:
    """With `tried`, whether it has a trial, and `round_id`."""
    own_round = Round.objects.filter(tree=tree_id, number=OuterRef("batch__round_number"))
    found = Proposal.objects.filter(tree=tree_id, pk=pk).select_related("domain", "batch")
    return found.annotate(
        tried=Exists(Trial.objects.filter(proposal=OuterRef("pk"))), round_id=Subquery(own_round.values("pk"))
    )


@prepared
def pending_by_batch(tree_id: int) -> QuerySet[Proposal, Any]:
    pending = Proposal.objects.filter(tree=tree_id, state=Proposal.State.PENDING)
    return pending.values_list("batch").annotate(Count("pk"))


@prepared
def batches_of_round(tree_id: int, number: int) -> QuerySet[Batch, int]:
    return Batch.objects.filter(tree=tree_id, round_number=number).values_list("pk", flat=True)


@prepared
def trace_ids(proposal_id: int) -> QuerySet[Any, int]:
    links = Proposal.traces.through.objects.filter(proposal=proposal_id)
    return links.order_by("trace_id").values_list("trace", flat=True)


@prepared
def trace(pk: int) -> QuerySet[Trace]:
    return Trace.objects.select_related("problem__dataset", "diagnosis").filter(pk=pk)
