"""Accepting and rejecting proposals."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet

from cards.actors import AUTOPILOT, Actor
from cards.checks import flagging
from cards.checks.budget import OverBudget
from cards.history import clean_note, locked
from cards.models import AuthorKind, Batch, Card, Proposal, Revision, Tree
from cards.proposals.changesets import ChangeSet, change_set
from cards.proposals.drafts import Draft
from solver.errors import Conflict, InvalidInput

Action, State = Proposal.Action, Proposal.State


@dataclass
class BulkDecision:
    """The ids of the proposals that were decided, and the reason for each that was not."""

    done: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)


def result_of(proposal: Proposal, current: Revision | None) -> Draft:
    """The card that accepting would give. Later changes to fields that the proposal left alone are kept."""
    draft = Draft.of(proposal)
    if proposal.base and current and proposal.base != current:
        return draft.onto(Draft.of(proposal.base), Draft.of(current))
    return draft


def accept(
    proposal: Proposal,
    actor: Actor,
    *,
    draft: Draft | None = None,
    seen: Revision | None = None,
    in_place_of: Card | None = None,
    reject_same: bool = False,
) -> Revision:
    """Accepts the proposal. Pass `draft` if the reviewer changed its text or place.

    If the card has changed since the proposal was made, `seen` must be its current revision. `in_place_of`
    is deprecated in the same step, and `reject_same` rejects the pending proposals that say the same.
    """
    draft = draft.cleaned() if draft else None
    with change_set(proposal.tree_id, actor) as changes:
        fresh = _reload(changes.tree, [proposal.pk]).get()
        if (fresh.state, fresh.decided_by) == (State.ACCEPTED, actor.name):
            done = fresh.revisions.latest("number")
            if draft is None or draft == Draft.of(done):
                return done
        revision = _revision(changes, fresh, draft, seen)
        replaced = [_replacement(changes, in_place_of, revision)] if in_place_of else []
        changes.add(revision, *replaced)
        if reject_same:
            _reject(changes, list(flagging.same_proposals(fresh)), f"Says the same as “{revision.title}”.")
    proposal.refresh_from_db()
    return revision


def accept_many(tree: Tree, proposal_ids: Sequence[int], actor: Actor) -> BulkDecision:
    """Accepts the proposals unedited, oldest first. Skips any that conflicts or is over the budget."""
    bulk = BulkDecision()
    with change_set(tree.pk, actor) as changes:
        proposals = list(_reload(tree, proposal_ids))
        changes.cards([proposal.card_id for proposal in proposals])
        for proposal in proposals:
            try:
                changes.add(_revision(changes, proposal))
                bulk.done.append(proposal.pk)
            except (Conflict, OverBudget) as error:
                bulk.refused[proposal.pk] = str(error)
    return bulk


def reject(proposal: Proposal, actor: Actor, reason: str) -> None:
    with change_set(proposal.tree_id, actor) as changes:
        proposal.refresh_from_db()
        if (proposal.state, proposal.decided_by) != (State.REJECTED, actor.name):
            _require_pending(proposal)
            _reject(changes, [proposal], reason)
    proposal.refresh_from_db()


def reject_many(tree: Tree, proposal_ids: Sequence[int], actor: Actor, reason: str) -> BulkDecision:
    with change_set(tree.pk, actor) as changes:
        proposals = list(tree.proposals.filter(pk__in=proposal_ids))
        pending = [proposal for proposal in proposals if proposal.pending]
        _reject(changes, pending, reason)
    refused = {
        proposal.pk: _already_decided_message(proposal) for proposal in proposals if not proposal.pending
    }
    return BulkDecision([proposal.pk for proposal in pending], refused)


def autopilot(batch: Batch) -> int:
    """Accepts the proposals that pass every check, except for cards that a person wrote or changed."""
    by_hand = Q(proposal__author_kind=AuthorKind.PERSON) | Q(amended=True)
    touched = Revision.objects.filter(by_hand, card=OuterRef("card"))
    allowed = batch.proposals.filter(~Exists(touched), state=State.PENDING, reopened=False)
    allowed = allowed.exclude(card__isnull=False, card__inherited__has_key="edited_by_person")
    accepted = 0
    with locked(batch.tree_id) as tree:
        # A later proposal may make room for an earlier one. Repeating until none passes
        # makes a second call a no-op.
        while count := sum(
            _accept_if_clean(tree, pk) for pk in allowed.order_by("pk").values_list("pk", flat=True)
        ):
            accepted += count
    return accepted


def _accept_if_clean(tree: Tree, pk: int) -> bool:
    changes = ChangeSet(tree, AUTOPILOT)
    if flagging.flags(Proposal.objects.filter(pk=pk), changes.usage)[pk]:
        return False
    changes.add(_revision(changes, _reload(tree, [pk]).get()))
    changes.save(log_each_card=True)
    return True


def _reload(tree: Tree, ids: Sequence[int]) -> QuerySet[Proposal]:
    return tree.proposals.filter(pk__in=ids).select_related("domain", "base__domain").order_by("pk")


def _already_decided_message(proposal: Proposal) -> str:
    return f"{proposal.decided_by} has already {proposal.state} “{proposal.title}”."


def _require_pending(proposal: Proposal) -> None:
    if not proposal.pending:
        raise Conflict(_already_decided_message(proposal))


def _revision(
    changes: ChangeSet, proposal: Proposal, draft: Draft | None = None, seen: Revision | None = None
) -> Revision:
    _require_pending(proposal)
    card = (
        changes.cards([proposal.card_id])[proposal.card_id] if proposal.card_id else Card(tree=changes.tree)
    )
    current = card.current
    if current and current.pk is None:
        raise Conflict(
            f"Another of the selected proposals has just changed card {card.number}. "
            f"Look at revision {current.number} before you decide."
        )
    if current and current != (seen or proposal.base):
        raise Conflict(
            f"{current.accepted_by} changed card {card.number} in the meantime. "
            f"Look at revision {current.number} before you decide."
        )
    active = proposal.action != Action.DEPRECATE
    if current and not current.active and proposal.action not in (Action.ADD, Action.RESTORE):
        raise Conflict(f"Card {card.number} is deprecated now. Restore it first, or reject this proposal.")
    proposed = result_of(proposal, current)
    revision = changes.revision(card, proposal, draft or proposed, active)
    revision.amended = draft not in (None, proposed)
    return revision


def _replacement(changes: ChangeSet, card: Card, successor: Revision) -> Revision:
    old = changes.cards([card.pk]).get(card.pk)
    if old is None or old == successor.card or not successor.active:
        raise InvalidInput("Choose another card of this tree for this one to replace.")
    if not old.latest.active:
        raise Conflict(f"Card {old.number} is already deprecated. Choose another card to replace.")
    return changes.direct(old, Draft.of(old.latest), f"Replaced by “{successor.title}”.", active=False)


def _reject(changes: ChangeSet, proposals: list[Proposal], reason: str) -> None:
    reason = clean_note(reason, "reason")
    rows = Proposal.objects.filter(pk__in=[proposal.pk for proposal in proposals])
    rows.update(state=State.REJECTED, rejection=reason, **changes.decision)
    for proposal in proposals:
        text = f"rejected the proposal to {proposal.action} “{proposal.title[:200]}”"
        text += f": {reason}" if reason else ""
        changes.log("reject", text, proposal=proposal, card_id=proposal.card_id)
