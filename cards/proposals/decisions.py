"""Accepting and rejecting."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet

from cards.actors import AUTOPILOT, Actor
from cards.checks import flagging
from cards.checks.budget import OverBudget
from cards.history import clean_note, locked
from cards.models import AuthorKind, Batch, Card, Proposal, Revision, Tree
from cards.proposals.drafts import Draft
from cards.proposals.ledger import Ledger, changing
from solver.errors import Conflict, InvalidInput

Action, State = Proposal.Action, Proposal.State


@dataclass
class BulkDecision:
    """What a decision on many proposals did, and why it left some."""

    done: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)


def result_of(proposal: Proposal, current: Revision | None) -> Draft:
    """The card that accepting would give. What others changed since, and this did not touch, stays."""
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
    """Accepts it, as `draft` if the reviewer changed its text or place.

    If the card has changed since the proposal was made, `seen` must be its current revision. `in_place_of`
    is deprecated in the same step, and `reject_same` rejects the pending proposals that say the same.
    """
    draft = draft.cleaned() if draft else None
    with changing(proposal.tree_id, actor) as ledger:
        fresh = _fresh(ledger.tree, [proposal.pk]).get()
        if (fresh.state, fresh.decided_by) == (State.ACCEPTED, actor.name):
            done = fresh.revisions.latest("number")
            if draft is None or draft == Draft.of(done):
                return done
        revision = _revision(ledger, fresh, draft, seen)
        replaced = [_replacement(ledger, in_place_of, revision)] if in_place_of else []
        ledger.write(revision, *replaced)
        if reject_same:
            _reject(ledger, list(flagging.same_proposals(fresh)), f"Says the same as “{revision.title}”.")
    proposal.refresh_from_db()
    return revision


def accept_many(tree: Tree, proposal_ids: Sequence[int], actor: Actor) -> BulkDecision:
    """Accepts in order all that can be accepted as they are."""
    outcome = BulkDecision()
    with changing(tree.pk, actor) as ledger:
        proposals = list(_fresh(tree, proposal_ids))
        ledger.cards([proposal.card_id for proposal in proposals])
        for proposal in proposals:
            try:
                ledger.write(_revision(ledger, proposal))
                outcome.done.append(proposal.pk)
            except (Conflict, OverBudget) as error:
                outcome.refused[proposal.pk] = str(error)
    return outcome


def reject(proposal: Proposal, actor: Actor, reason: str) -> None:
    with changing(proposal.tree_id, actor) as ledger:
        proposal.refresh_from_db()
        if (proposal.state, proposal.decided_by) != (State.REJECTED, actor.name):
            _require_pending(proposal)
            _reject(ledger, [proposal], reason)
    proposal.refresh_from_db()


def reject_many(tree: Tree, proposal_ids: Sequence[int], actor: Actor, reason: str) -> BulkDecision:
    with changing(tree.pk, actor) as ledger:
        proposals = list(tree.proposals.filter(pk__in=proposal_ids))
        pending = [proposal for proposal in proposals if proposal.pending]
        _reject(ledger, pending, reason)
    refused = {proposal.pk: _decided(proposal) for proposal in proposals if not proposal.pending}
    return BulkDecision([proposal.pk for proposal in pending], refused)


def autopilot(batch: Batch) -> int:
    """Accepts what passes every check, and leaves the rest, and all that a person has touched, pending."""
    by_hand = Q(proposal__author_kind=AuthorKind.PERSON) | Q(amended=True)
    touched = Revision.objects.filter(by_hand, card=OuterRef("card"))
    allowed = batch.proposals.filter(~Exists(touched), state=State.PENDING, reopened=False)
    allowed = allowed.exclude(card__isnull=False, card__inherited__has_key="edited_by_person")
    accepted = 0
    with locked(batch.tree_id) as tree:
        # A later proposal may make room for an earlier one. Going on until none passes leaves
        # nothing for a second call to do.
        while count := sum(
            _accept_if_clean(tree, pk) for pk in allowed.order_by("pk").values_list("pk", flat=True)
        ):
            accepted += count
    return accepted


def _accept_if_clean(tree: Tree, pk: int) -> bool:
    ledger = Ledger(tree, AUTOPILOT)
    if flagging.flags(Proposal.objects.filter(pk=pk), ledger.usage)[pk]:
        return False
    ledger.write(_revision(ledger, _fresh(tree, [pk]).get()))
    ledger.close(itemised=True)
    return True


def _fresh(tree: Tree, ids: Sequence[int]) -> QuerySet[Proposal]:
    return tree.proposals.filter(pk__in=ids).select_related("domain", "base__domain").order_by("pk")


def _decided(proposal: Proposal) -> str:
    return f"{proposal.decided_by} has already {proposal.state} “{proposal.title}”."


def _require_pending(proposal: Proposal) -> None:
    if not proposal.pending:
        raise Conflict(_decided(proposal))


def _revision(
    ledger: Ledger, proposal: Proposal, draft: Draft | None = None, seen: Revision | None = None
) -> Revision:
    _require_pending(proposal)
    card = ledger.cards([proposal.card_id])[proposal.card_id] if proposal.card_id else Card(tree=ledger.tree)
    current = card.current
    if current and (current.pk is None or current != (seen or proposal.base)):
        raise Conflict(
            f"{current.accepted_by} changed card {card.number} in the meantime. "
            f"Look at revision {current.number} before you decide."
        )
    active = proposal.action != Action.DEPRECATE
    if current and not current.active and proposal.action not in (Action.ADD, Action.RESTORE):
        raise Conflict(f"Card {card.number} is deprecated now. Restore it first, or reject this proposal.")
    proposed = result_of(proposal, current)
    revision = ledger.revision(card, proposal, draft or proposed, active)
    revision.amended = draft not in (None, proposed)
    return revision


def _replacement(ledger: Ledger, card: Card, successor: Revision) -> Revision:
    old = ledger.cards([card.pk]).get(card.pk)
    if old is None or old == successor.card or not successor.active:
        raise InvalidInput("Choose another card of this tree for this one to replace.")
    if not old.latest.active:
        raise Conflict(f"Card {old.number} is already deprecated.")
    return ledger.direct(old, Draft.of(old.latest), f"Replaced by “{successor.title}”.", active=False)


def _reject(ledger: Ledger, proposals: list[Proposal], reason: str) -> None:
    reason = clean_note(reason, "reason")
    rows = Proposal.objects.filter(pk__in=[proposal.pk for proposal in proposals])
    rows.update(state=State.REJECTED, rejection=reason, **ledger.decision)
    for proposal in proposals:
        text = f"rejected the proposal to {proposal.action} “{proposal.title[:200]}”"
        text += f": {reason}" if reason else ""
        ledger.log("reject", text, proposal=proposal, card_id=proposal.card_id)
