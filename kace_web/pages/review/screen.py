"""What the review screen shows for one proposal."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.db.models import Count, Max, Min, Q
from django.http import HttpRequest, QueryDict
from django.urls import reverse

from cards import presence, proposals
from cards.checks import flagging
from cards.checks.budget import BudgetUsage
from cards.checks.similarity import similar_cards
from cards.models import Proposal, Tree
from cards.proposals import Draft
from cards.proposals.decisions import result_of
from cards.proposals.undoing import titles_of
from kace_web.accounts.roles import Role, user_of
from kace_web.pages.cards.forms import CardForm, actor_of, domain_names
from kace_web.pages.review import lookups
from kace_web.pages.review.filters import QueueFilter
from learner.measuring import effects, trial_results
from learner.teaching import method_proposals, rounds
from solver.engine.reading import Block
from solver.engine.tree import CARD_TIERS

# The teacher reads these in its next prompt for the block.
REASONS = (
    "False",
    "Already covered by another card",
    "Too specific to one problem",
    "Too vague to help",
    "Gives away an answer",
    "The card is better as it is",
)
SAME_SHOWN, TRACES_SHOWN, SKIPS_KEPT = 6, 12, 1000
# More than there are people who review one tree at once.
CANDIDATES = 100


class Queue:
    """The pending proposals that pass the filters, and which of them this person has skipped."""

    def __init__(self, request: HttpRequest, tree: Tree) -> None:
        self.tree, self.session, self.user = tree, request.session, user_of(request)
        self.others: list[str] = []
        self.filter = QueueFilter(tree, request.GET)
        self.pending = self.filter.proposals().values_list("pk", flat=True)

    @property
    def _skipped(self) -> list[int]:
        return self.session.get("skipped", [])

    def skip(self, pk: int) -> None:
        self.session["skipped"] = [*self._skipped, pk][-SKIPS_KEPT:]

    def skipped(self) -> set[int]:
        return set(self.pending.filter(pk__in=self._skipped))

    def forget_skips(self) -> None:
        here = self.skipped()
        self.session["skipped"] = [pk for pk in self._skipped if pk not in here]

    def after(self, pk: int) -> int | None:
        """Opens the next proposal that was not skipped, and if possible that nobody else has open."""
        offered = self.pending.exclude(pk__in=self._skipped)
        candidates = list(offered.filter(pk__gt=pk)[:CANDIDATES])
        if len(candidates) < CANDIDATES:
            candidates += offered.filter(pk__lte=pk)[:CANDIDATES]
        return self.open(candidates)

    def open(self, candidates: Iterable[int]) -> int | None:
        if not self.user.has_role(Role.REVIEWER):
            return next(iter(candidates), None)
        chosen, self.others = presence.enter(self.tree, self.user.username, candidates)
        return chosen

    def url(self, pk: int | None) -> str:
        return reverse("review", args=[self.tree.pk], query=self.filter.chosen | ({"at": pk} if pk else {}))

    def navigation(self, pk: int) -> dict[str, int | None]:
        earlier = Q(pk__lt=pk)
        found = self.pending.aggregate(
            left=Count("pk"),
            before=Count("pk", filter=earlier),
            previous=Max("pk", filter=earlier),
            here=Count("pk", filter=Q(pk=pk)),
            next=Min("pk", filter=Q(pk__gt=pk)),
        )
        return found | {"position": found["before"] + 1 if found["here"] else None}


def presence_note(proposal: Proposal, others: list[str]) -> str:
    if not proposal.pending:
        return f"{proposal.decided_by} has just {proposal.state} this proposal."
    return f"Also on this proposal: {', '.join(others)}." if others else ""


def reason_in(data: QueryDict) -> str:
    """A common reason does not displace what was typed."""
    return ". ".join(filter(None, (data.get("common"), data.get("reason", "").strip())))


def waiting_context(tree: Tree) -> dict[str, Any]:
    """What waits for review: in all, and in the round that has stopped for it."""
    waiting, method_rounds = rounds.waiting_round(tree), method_proposals.pending_rounds(tree.pk)
    by_batch = dict(lookups.pending_by_batch(tree.pk))
    context = {"waiting": waiting, "pending_count": sum(by_batch.values()) + len(method_rounds)}
    if waiting:
        own = sum(by_batch.get(pk, 0) for pk in lookups.batches_of_round(tree.pk, waiting.number))
        context["undecided"] = own + method_rounds.count(waiting.pk)
    return context


def undo_context(request: HttpRequest, tree: Tree) -> dict[str, Any]:
    """The decision that this person's Undo button names."""
    if not (last := proposals.last_decision(tree, actor_of(request))):
        return {}
    return {"last": last, "last_titles": titles_of(last)}


def place_grid(tree: Tree) -> dict[str, Any]:
    return {"tiers": CARD_TIERS, "domain_names": domain_names(tree)}


def screen_context(request: HttpRequest, queue: Queue, pk: int | None) -> dict[str, Any]:
    tree = queue.tree
    context = {
        "tree": tree,
        "tab": "review",
        "queue": queue,
        **undo_context(request, tree),
        **queue.navigation(pk or 0),
        **waiting_context(tree),
    }
    if proposal := next(iter(lookups.proposal(tree.pk, pk or 0)), None):
        context["trials"] = (
            trial_results.up_to_date(proposal.trials.order_by("-pk")) if proposal.tried else []
        )
        context |= _proposal_context(tree, proposal) | _evidence_context(proposal)
        context["presence"] = presence_note(proposal, queue.others)
    return context


def _proposal_context(tree: Tree, proposal: Proposal) -> dict[str, Any]:
    current = proposal.card.current if proposal.card else None
    if accepted := proposal.result:
        before = accepted.card.revisions.filter(number=accepted.number - 1).first()
        draft = Draft.of(accepted)
    else:
        before = current if proposal.pending else proposal.base
        draft = result_of(proposal, before)
    context: dict[str, Any] = {
        "proposal": proposal,
        "current": current,
        "before": Draft.of(before) if before and proposal.action != Proposal.Action.ADD else None,
        "draft": draft,
        "similar": similar_cards(tree, proposal, except_card=proposal.card_id),
        "effect": effects.of_proposal(tree, proposal),
    }
    if not proposal.pending:
        together = proposal.decision.proposals.filter(direct=False).count() if proposal.decision else 0
        return context | {"together": together, "proposed": Draft.of(proposal)}
    usage = BudgetUsage.of(tree)
    deltas = [(current.block, -current.size)] if current and current.active else []
    if proposal.action != Proposal.Action.DEPRECATE:
        deltas.append((Block(draft.tier, draft.domain), len(draft.text)))
    flags = flagging.flags([proposal], usage)[proposal.pk]
    same = flagging.same_proposals(proposal)
    same_count = same.count()
    return context | {
        "flags": flags,
        "size_changes": usage.size_changes(deltas),
        "same": list(same.select_related("domain")[:SAME_SHOWN]) if same_count else [],
        "same_count": same_count,
        "reasons": REASONS if proposal.action != Proposal.Action.ADD else REASONS[:-1],
        **_editor_context(tree, proposal, draft),
        **place_grid(tree),
    }


def _editor_context(tree: Tree, proposal: Proposal, draft: Draft) -> dict[str, Any]:
    """If the proposal was rewritten and accepted, and that was undone, the editor holds the rewrite."""
    amended = proposal.revisions.filter(amended=True).order_by("-number") if proposal.reopened else []
    if not (last := next((each for each in amended if each.text != draft.text), None)):
        return {"form": CardForm(tree, initial=vars(draft))}
    rewrite, typed = (
        replace(draft, title=last.title, use_when=last.use_when, body=last.body),
        QueryDict(mutable=True),
    )
    typed.update(vars(rewrite))
    return {
        "form": CardForm(tree, typed, initial=vars(draft)),
        "rewrite": rewrite,
        "rewriter": last.accepted_by,
    }


def _evidence_context(proposal: Proposal) -> dict[str, Any]:
    ids = lookups.trace_ids(proposal.pk)
    first = lookups.trace(ids[0])[0] if ids else None
    return {"trace": first, "trace_ids": ids[:TRACES_SHOWN], "trace_count": len(ids)}
