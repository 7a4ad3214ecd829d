"""Direct edits: proposals that a person makes and accepts in one step, without the queue."""

from collections.abc import Iterable
from dataclasses import replace

from cards import provenance
from cards.actors import Actor
from cards.history import clean_note, locked
from cards.models import Card, Decision, Proposal, Revision, Tree
from cards.proposals.changesets import ChangeSet, change_set, content
from cards.proposals.decisions import accept
from cards.proposals.drafts import Draft
from cards.proposals.proposing import propose
from solver.errors import Conflict, InvalidInput


def apply(
    tree: Tree,
    action: str,
    actor: Actor,
    *,
    draft: Draft | None = None,
    card: Card | None = None,
    base: Revision | None = None,
    reason: str = "",
    trace_ids: Iterable[int] = (),
    origin_key: str | None = None,
) -> Revision:
    """Proposes a change and accepts it at once. Raises Conflict if the card has changed since `base`."""
    reason = clean_note(reason, "reason")
    with locked(tree.pk) as tree:
        if card and base and (done := _already_done(card, base, actor, action, draft)):
            return done
        proposal = propose(
            tree, action, actor,
            draft=draft, card=card, base=base, reason=reason, trace_ids=trace_ids, origin_key=origin_key,
        )  # fmt: skip
        proposal.direct = True
        proposal.save(update_fields=["direct"])
        revision = accept(proposal, actor)
    if card:
        card.refresh_from_db()
    return revision


def relocate(card: Card, actor: Actor, *, tier: str, domain: str, base: Revision | None = None) -> Revision:
    draft = replace(Draft.of(base or card.latest), tier=tier, domain=domain)
    return apply(card.tree, Proposal.Action.RELOCATE, actor, draft=draft, card=card, base=base)


def revert(revision: Revision, actor: Actor, *, base: Revision | None = None) -> Revision:
    """Reverts the card to an earlier revision, by writing a new one."""
    with change_set(revision.card.tree_id, actor, Decision.Kind.DIRECT) as changes:
        card = changes.cards([revision.card_id])[revision.card_id]
        draft = Draft.today(revision)
        if content(revision) == content(card.latest):
            return card.latest
        _require_unchanged(card, base)
        reason = f"Back to revision {revision.number}."
        changes.add(new := changes.direct(card, draft, reason, active=revision.active, like=revision))
    return new


def merge(kept: Revision, other: Revision, draft: Draft, actor: Actor) -> Revision:
    """`kept` gets the draft and the source problems of both cards. `other` is deprecated."""
    draft = draft.cleaned()
    if kept.card == other.card or kept.card.tree_id != other.card.tree_id:
        raise InvalidInput("Choose two different cards of one tree.")
    with change_set(kept.card.tree_id, actor, Decision.Kind.DIRECT) as changes:
        card, gone = _active(changes, kept), _active(changes, other)
        provenance.inherit(card, gone)
        merged = changes.direct(card, draft, f"Merged with card {gone.number}.")
        merged.proposal.action = Proposal.Action.EDIT
        reason = f"Merged into card {card.number}."
        changes.add(merged, changes.direct(gone, Draft.of(gone.latest), reason, active=False))
    return merged


def _active(changes: ChangeSet, base: Revision) -> Card:
    card = changes.cards([base.card_id])[base.card_id]
    _require_unchanged(card, base)
    if not base.active:
        raise InvalidInput(f"Card {card.number} is deprecated. Restore it first.")
    return card


def _require_unchanged(card: Card, base: Revision | None) -> None:
    if base and base != card.current:
        raise Conflict(
            f"{card.latest.accepted_by} changed card {card.number} in the meantime. Check it and try again."
        )


def _already_done(
    card: Card, base: Revision, actor: Actor, action: str, draft: Draft | None
) -> Revision | None:
    """The current revision, if this actor already made this same change, as with a double click."""
    current = Revision.objects.select_related("proposal", "domain").get(current_of=card)
    same_step = (current.proposal.base_id, current.proposal.action, current.accepted_by)
    if same_step == (base.pk, action, actor.name) and (not draft or draft.cleaned() == Draft.of(current)):
        return current
    return None
