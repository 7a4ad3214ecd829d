"""Undoing a decision or a round. What has been changed since stays, and is named.

Nothing is deleted: each reverted card gets a new revision.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.template.defaultfilters import pluralize
from django.utils import timezone

from cards.actors import Actor
from cards.checks.budget import OverBudget
from cards.history import locked
from cards.models import Card, Decision, Domain, Move, Proposal, Revision, Tree
from cards.proposals.changesets import ChangeSet, change_set, content
from cards.proposals.drafts import Draft
from solver.bulk import update_objects
from solver.errors import Conflict, InvalidInput
from solver.prepared import prepared

Action, State, Kind = Proposal.Action, Proposal.State, Decision.Kind


@dataclass
class Undone:
    """The proposals that went back, as they were before the undo, and by id why each other one stays."""

    done: list[Proposal] = field(default_factory=list)
    kept: dict[int, str] = field(default_factory=dict)


@dataclass
class RoundUndone:
    """The numbers of the cards that were reverted, and of those kept because somebody else changed them."""

    undone: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)


def last_decision(tree: Tree, actor: Actor) -> Decision | None:
    """This person's newest decision in the queue that has not been undone."""
    return next(iter(_last_decision(tree.pk, actor.name, actor.kind)), None)


@prepared
def _last_decision(tree_id: int, name: str, kind: str) -> QuerySet[Decision]:
    own = Decision.objects.filter(tree=tree_id, actor=name, actor_kind=kind, undone_by="")
    return own.exclude(kind=Kind.DIRECT).order_by("-pk")[:1]


def parts(decision: Decision) -> QuerySet[Proposal]:
    """The proposals on which the decision still stands."""
    return _parts(decision.pk, decision.kind == Kind.MOVED)


def _parts(decision_id: int, moved: bool) -> QuerySet[Proposal]:
    return Proposal.objects.filter(Q(moves__decision=decision_id) if moved else Q(decision=decision_id))


def titles_of(decision: Decision) -> list[str]:
    """Of the queued proposals that it is about, without those that were rejected as their twins."""
    rows = _titles(decision.pk, decision.kind == Kind.MOVED)
    return [kept or title for state, title, kept in rows if decision.kind in (state, Kind.MOVED)]


@prepared
def _titles(decision_id: int, moved: bool) -> QuerySet[Proposal, tuple[str, str, str | None]]:
    return _parts(decision_id, moved).filter(direct=False).values_list("state", "title", "result__title")


def undo_decision(decision: Decision, actor: Actor, *, only: Proposal | None = None) -> Undone:
    """Takes back the decision, or its part on one proposal. Queued proposals become pending again."""
    with locked(decision.tree_id) as tree:
        decision.refresh_from_db()
        standing = _standing(decision, only)
        with change_set(tree.pk, actor) as changes:
            undo = _move_back if decision.kind == Kind.MOVED else _reopen
            undone = undo(changes, decision, standing)
        # The withdrawn card keeps its number, for when the proposal is accepted again.
        added = [each.pk for each in undone.done if each.action == Action.ADD and each.result_id]
        current = Subquery(Card.objects.filter(pk=OuterRef("card")).values("current"))
        Proposal.objects.filter(pk__in=added, direct=False).update(base=current)
        if only is None or not parts(decision).exists():
            decision.undone_by = actor.name
            decision.save(update_fields=["undone_by"])
    return undone


def undo(proposal: Proposal, actor: Actor) -> Undone:
    """Undoes whichever decision stands on this proposal now. Changes nothing if this proposal must stay."""
    undone = Undone()
    with locked(proposal.tree_id):
        proposal.refresh_from_db()
        if proposal.decision:
            undone = undo_decision(proposal.decision, actor)
        if proposal.pk in undone.kept:
            raise Conflict(undone.kept[proposal.pk])
    proposal.refresh_from_db()
    return undone


def _standing(decision: Decision, only: Proposal | None) -> list[Proposal]:
    found = parts(decision).select_related("domain", "result__domain").order_by("pk")
    if only:
        one = list(found.filter(pk=only.pk))
        # The card that an accepted proposal replaced comes back with it.
        replaced = found.filter(direct=True).exclude(pk=only.pk) if one and one[0].result else []
        standing = [*one, *replaced]
    else:
        standing = list(found)
    if not standing:
        who = decision.undone_by or "Somebody"
        raise Conflict(f"{who} has already undone that decision, so nothing was changed.")
    return standing


def _move_back(changes: ChangeSet, decision: Decision, standing: list[Proposal]) -> Undone:
    undone, rows = Undone(), decision.moves.select_related("old_domain", "new_domain")
    moves = {move.proposal_id: move for move in rows}
    for proposal in standing:
        move = moves[proposal.pk]
        if not proposal.pending:
            undone.kept[proposal.pk] = f"{proposal.decided_by} has {proposal.state} “{proposal.title}” since."
        elif (proposal.tier, proposal.domain) != (move.new_tier, _today(move.new_domain)):
            undone.kept[proposal.pk] = f"“{proposal.title}” has been moved again, to {proposal.block}."
        else:
            proposal.tier, proposal.domain = move.old_tier, _today(move.old_domain)
            undone.done.append(proposal)
    update_objects(undone.done, ["tier", "domain"])
    if count := Move.objects.filter(decision=decision, proposal__in=undone.done).delete()[0]:
        changes.log("undo", f"moved {count:,} proposal{pluralize(count)} back")
    return undone


def _today(domain: Domain | None) -> Domain | None:
    return domain.today if domain else None


def _reopen(changes: ChangeSet, decision: Decision, standing: list[Proposal]) -> Undone:
    history = _History(changes, [each.result for each in standing if each.result])
    # A merge, or an acceptance in place of a card, goes back whole or not at all.
    whole = any(each.direct for each in standing)
    undone, reverts = Undone(), {}
    for proposal in standing:
        if not (written := proposal.result) or history.is_back(written):
            continue
        if not history.is_untouched([written]):
            now = history.current(written)
            undone.kept[proposal.pk] = (
                f"Card {now.card.number}, “{now.title}”, has changed since. Revert it from its own page."
            )
            continue
        reverts[proposal.pk] = history.revert(written, "Undone.")
        reverts[proposal.pk].withdrawn = proposal.action == Action.ADD and not reverts[proposal.pk].active
    if not (whole and undone.kept):
        undone.kept |= _add_what_fits(changes, reverts, whole=whole)
    if whole and undone.kept:
        return Undone(kept=dict.fromkeys([each.pk for each in standing], next(iter(undone.kept.values()))))
    undone.done = [each for each in standing if each.pk not in undone.kept]
    for each in undone.done:
        text = f"undid the {each.action} of" if each.direct else f"reopened the {each.state} proposal"
        changes.log("undo", f"{text} “{each.title[:200]}”", proposal=each, card_id=each.card_id)
    rows = Proposal.objects.filter(pk__in=[each.pk for each in undone.done])
    rows.filter(direct=True).update(decision=None)
    rows.filter(direct=False).update(
        state=State.PENDING, reopened=True, decision=None, result=None,
        decided_by="", decider_kind="", decided=None, rejection="",
    )  # fmt: skip
    return undone


def _add_what_fits(changes: ChangeSet, reverts: dict[int, Revision], *, whole: bool) -> dict[int, str]:
    """Returns the reason for each revision that the budget has no room for."""
    with suppress(OverBudget):
        changes.add(*reverts.values())
        return {}
    refused = {}
    # Those that make room go first.
    for pk, each in sorted(reverts.items(), key=lambda item: item[1].active * item[1].size):
        try:
            changes.add(*(reverts.values() if whole else [each]))
        except OverBudget as error:
            refused[pk] = f"“{each.title}” cannot go back. {error}"
    return refused


def standing_in_rounds(tree: Tree) -> QuerySet[Proposal]:
    """The accepted proposals that undoing their round would take back."""
    since_undo = Q(batch__undone__isnull=True) | Q(decided__gt=F("batch__undone"))
    return tree.proposals.filter(since_undo, state=State.ACCEPTED, batch__round_number__isnull=False)


def undo_round(tree: Tree, number: int, actor: Actor) -> RoundUndone:
    """Reverts what was accepted from the round. A second call takes only what has been accepted since."""
    result, reverts = RoundUndone(), []
    with change_set(tree.pk, actor) as changes:
        batches = tree.batches.filter(round_number=number)
        if not batches.exists():
            raise InvalidInput(f"Round {number} of {tree} made no proposals, so there is nothing to undo.")
        accepted = list(standing_in_rounds(tree).filter(batch__in=batches).select_related("result__domain"))
        # Also revert the cards that were deprecated when the round's cards were accepted in their place.
        # Two queries, because with stale planner statistics a single one takes seconds on PostgreSQL.
        replaced = Proposal.objects.filter(direct=True, decision__in={each.decision_id for each in accepted})
        written = [
            each.result for each in (*accepted, *replaced.select_related("result__domain")) if each.result
        ]
        history, by_card = _History(changes, written), defaultdict(list)
        for revision in sorted(written, key=lambda revision: revision.number):
            by_card[revision.card_id].append(revision)
        for revisions in by_card.values():
            first, now = revisions[0], history.current(revisions[0])
            if history.is_back(first) or not (now.active or history.was_active(first)):
                continue
            if history.is_untouched(revisions):
                reverts.append(history.revert(first, f"Round {number} undone."))
                result.undone.append(now.card.number)
            else:
                result.kept.append(now.card.number)
        changes.add(*reverts)
        if accepted:
            batches.update(undone=timezone.now(), undone_by=actor.name)
            count = len(reverts)
            changes.log("undo", f"undid round {number}, which had changed {count:,} card{pluralize(count)}")
    return result


class _History:
    """What the cards of some revisions said just before them, and what they say now."""

    def __init__(self, changes: ChangeSet, written: Iterable[Revision]) -> None:
        ids = [revision.card_id for revision in written]
        self._changes, self._cards = changes, changes.cards(ids)
        rows = Revision.objects.filter(card__in=ids).select_related("domain")
        self._before = {(revision.card_id, revision.number + 1): revision for revision in rows}

    def current(self, written: Revision) -> Revision:
        return self._cards[written.card_id].latest

    def before(self, written: Revision) -> Revision | None:
        return self._before.get((written.card_id, written.number))

    def was_active(self, written: Revision) -> bool:
        return bool((before := self.before(written)) and before.active)

    def is_back(self, written: Revision) -> bool:
        before = self.before(written)
        return bool(before and content(before) == content(self.current(written)))

    def is_untouched(self, written: list[Revision]) -> bool:
        """Whether nothing else has changed the card between these revisions of it, or after them."""
        gaps = [(one, self.before(following) or one) for one, following in pairwise(written)]
        gaps.append((written[-1], self.current(written[-1])))
        return all(content(one) == content(other) for one, other in gaps)

    def revert(self, written: Revision, reason: str) -> Revision:
        card, before = self._cards[written.card_id], self.before(written)
        draft = Draft.today(before or card.latest)
        return self._changes.direct(card, draft, reason, active=self.was_active(written), like=before)
