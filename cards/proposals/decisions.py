"""Accepting, rejecting and moving proposals."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.template.defaultfilters import pluralize

from cards.actors import AUTOPILOT, Actor
from cards.checks import flagging
from cards.checks.budget import OverBudget
from cards.history import clean_note, locked
from cards.models import AuthorKind, Batch, Card, Decision, Move, Proposal, Revision, Tree
from cards.proposals.changesets import ChangeSet, change_set
from cards.proposals.drafts import Draft
from solver.bulk import insert_objects
from solver.errors import Conflict, InvalidInput
from solver.prepared import prepared

Action, State, Kind = Proposal.Action, Proposal.State, Decision.Kind


@dataclass
class BulkDecision:
    """The ids of the proposals that were decided, and the reason for each that was not."""

    done: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    decision: Decision | None = None


def result_of(proposal: Proposal, current: Revision | None) -> Draft:
    """The card that accepting would give. Later changes to fields that the proposal left alone are kept."""
    draft = Draft.today(proposal)
    if proposal.base and current and proposal.base != current:
        return draft.onto(Draft.today(proposal.base), Draft.today(current))
    return draft


def accept(
    proposal: Proposal,
    actor: Actor,
    *,
    draft: Draft | None = None,
    seen: Revision | None = None,
    placement: str | None = None,
    in_place_of: Card | None = None,
    reject_same: bool = False,
) -> Revision:
    """Accepts the proposal. Pass `draft` if the reviewer changed its text or place.

    If the card has changed since the proposal was made, `seen` must be its current revision. `placement`
    is the one that the reviewer saw. `in_place_of` is deprecated in the same step, and `reject_same` rejects
    the pending proposals that say the same.
    """
    draft = draft.cleaned() if draft else None
    with change_set(proposal.tree_id, actor, Kind.DIRECT if proposal.direct else Kind.ACCEPTED) as changes:
        fresh = _reload_one(proposal.tree_id, proposal.pk)[0]
        if (done := fresh.result) and fresh.decided_by == actor.name and draft in (None, Draft.of(done)):
            return done
        _require_as_seen(fresh, placement)
        revision = _revision(changes, fresh, draft, seen)
        replaced = [_replacement(changes, in_place_of, revision)] if in_place_of else []
        changes.add(revision, *replaced)
        if reject_same:
            _reject(changes, list(flagging.same_proposals(fresh)), f"Says the same as “{revision.title}”.")
    proposal.refresh_from_db()
    return revision


def accept_many(
    tree: Tree, proposal_ids: Sequence[int], actor: Actor, placements: Mapping[int, str] | None = None
) -> BulkDecision:
    """Accepts the proposals unedited, oldest first. Skips any that conflicts or is over the budget."""
    bulk = BulkDecision()
    with change_set(tree.pk, actor, Kind.ACCEPTED) as changes:
        proposals = _as_seen(tree, proposal_ids, placements, bulk)
        changes.cards([proposal.card_id for proposal in proposals])
        for proposal in proposals:
            try:
                changes.add(_revision(changes, proposal))
                bulk.done.append(proposal.pk)
                bulk.decision = changes.decision
            except (Conflict, OverBudget) as error:
                bulk.refused[proposal.pk] = str(error)
    return bulk


def reject(proposal: Proposal, actor: Actor, reason: str) -> None:
    reason = clean_note(reason, "reason")
    with change_set(proposal.tree_id, actor, Kind.REJECTED) as changes:
        fresh = _reload_one(proposal.tree_id, proposal.pk)[0]
        if (fresh.state, fresh.decided_by, fresh.rejection) != (State.REJECTED, actor.name, reason):
            _require_as_seen(fresh)
            _reject(changes, [fresh], reason)
    proposal.refresh_from_db()


def reject_many(tree: Tree, proposal_ids: Sequence[int], actor: Actor, reason: str) -> BulkDecision:
    bulk, reason = BulkDecision(), clean_note(reason, "reason")
    with change_set(tree.pk, actor, Kind.REJECTED) as changes:
        if pending := _as_seen(tree, proposal_ids, None, bulk):
            _reject(changes, pending, reason)
            bulk.done, bulk.decision = [proposal.pk for proposal in pending], changes.decision
    return bulk


def refile_many(
    tree: Tree,
    proposal_ids: Sequence[int],
    actor: Actor,
    placements: Mapping[int, str] | None = None,
    *,
    tier: str,
    domain: str,
) -> BulkDecision:
    """Changes the tier and domain of the pending additions and relocations. They stay pending."""
    bulk, moves = BulkDecision(), []
    with change_set(tree.pk, actor, Kind.MOVED) as changes:
        changes.writer.place(place := Proposal(), tier=tier, domain=domain, type=changes.tree.card_types[0])
        for proposal in _as_seen(tree, proposal_ids, placements, bulk):
            if proposal.action not in (Action.ADD, Action.RELOCATE):
                bulk.refused[proposal.pk] = "Only proposals that add or relocate a card can be moved."
                continue
            bulk.done.append(proposal.pk)
            bulk.decision = changes.decision
            move = Move(decision=bulk.decision, proposal=proposal, new_tier=tier, new_domain=place.domain)
            move.old_tier, move.old_domain = proposal.tier, proposal.domain
            moves.append(move)
        insert_objects(moves)
        if count := Proposal.objects.filter(pk__in=bulk.done).update(tier=tier, domain=place.domain):
            changes.log("refile", f"moved {count:,} proposal{pluralize(count)} to {place.block}")
    return bulk


def autopilot(batch: Batch, only: Collection[int] | None = None) -> int:
    """Accepts the proposals that pass every check, except for cards that a person wrote or changed."""
    by_hand = Q(proposal__author_kind=AuthorKind.PERSON) | Q(amended=True)
    touched = Revision.objects.filter(by_hand, card=OuterRef("card"))
    allowed = batch.proposals.filter(~Exists(touched), state=State.PENDING, reopened=False)
    allowed = allowed.exclude(card__isnull=False, card__inherited__has_key="edited_by_person")
    # An acceptance that a person undid must not come back as its twin.
    withdrawn = Revision.objects.filter(current_of__tree=batch.tree_id, withdrawn=True)
    allowed = allowed.filter(~Exists(withdrawn.filter(similarity_group=OuterRef("similarity_group"))))
    if only is not None:
        allowed = allowed.filter(pk__in=only)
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
    changes = ChangeSet(tree, AUTOPILOT, Kind.ACCEPTED)
    if flagging.flags(Proposal.objects.filter(pk=pk), changes.usage)[pk]:
        return False
    changes.add(_revision(changes, _reload_one(tree.pk, pk)[0]))
    changes.save()
    return True


def _reload(tree_id: int, ids: Sequence[int]) -> QuerySet[Proposal]:
    found = Proposal.objects.filter(tree=tree_id, pk__in=ids)
    return found.select_related("domain", "base__domain").order_by("pk")


@prepared
def _reload_one(tree_id: int, pk: int) -> QuerySet[Proposal]:
    return _reload(tree_id, [pk])


def _require_as_seen(proposal: Proposal, placement: str | None = None) -> None:
    if not proposal.pending:
        raise Conflict(f"{proposal.decided_by} has already {proposal.state} “{proposal.title}”.")
    if placement and placement != proposal.placement:
        raise Conflict(
            f"“{proposal.title}” was moved in the meantime, and is now in {proposal.block} "
            f"({proposal.type}). Look at it there before you decide."
        )


def _as_seen(
    tree: Tree, ids: Sequence[int], placements: Mapping[int, str] | None, bulk: BulkDecision
) -> list[Proposal]:
    """The proposals that nobody has decided or moved meanwhile. The others are refused in `bulk`."""
    found = []
    for proposal in _reload(tree.pk, ids):
        try:
            _require_as_seen(proposal, (placements or {}).get(proposal.pk))
            found.append(proposal)
        except Conflict as error:
            bulk.refused[proposal.pk] = str(error)
    return found


def _revision(
    changes: ChangeSet, proposal: Proposal, draft: Draft | None = None, seen: Revision | None = None
) -> Revision:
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
    rows = Proposal.objects.filter(pk__in=[proposal.pk for proposal in proposals])
    rows.update(state=State.REJECTED, rejection=reason, **changes.decided)
    for proposal in proposals:
        text = f"rejected the proposal to {proposal.action} “{proposal.title[:200]}”"
        text += f": {reason}" if reason else ""
        changes.log("reject", text, proposal=proposal, card_id=proposal.card_id)
