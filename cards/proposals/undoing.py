"""Undoing a decision or a round. Nothing is deleted: each reverted card gets a new revision."""

from dataclasses import dataclass, field

from django.db.models import F, OuterRef, Subquery
from django.template.defaultfilters import pluralize

from cards.actors import Actor
from cards.history import locked
from cards.models import Card, Proposal, Revision, Tree
from cards.proposals.changesets import ChangeSet, change_set
from cards.proposals.drafts import Draft
from solver.errors import Conflict, InvalidInput

State = Proposal.State


@dataclass
class RoundUndone:
    """The numbers of the cards that were reverted, and of those kept because they changed later."""

    undone: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)


def last_decision(tree: Tree, actor: Actor) -> Proposal | None:
    """The queued proposal that this person decided most recently."""
    decided = tree.proposals.filter(decided_by=actor.name, direct=False, decision__isnull=False)
    return decided.order_by("-decided", "state").first()


def undo(proposal: Proposal, actor: Actor) -> None:
    """Undoes everything that was decided together with this proposal. Queued proposals become pending."""
    with locked(proposal.tree_id) as tree:
        proposal.refresh_from_db()
        if proposal.decision is None:
            return
        ids = list(Proposal.objects.filter(decision=proposal.decision).values_list("pk", flat=True))
        step = Proposal.objects.filter(pk__in=ids)
        with change_set(tree.pk, actor, log_each_card=False) as changes:
            accepted = step.filter(state=State.ACCEPTED)
            written = (
                Revision.objects.filter(proposal__in=accepted).select_related("domain").order_by("number")
            )
            # A proposal that was accepted and undone before has older revisions too.
            last = {revision.card_id: revision for revision in written}
            spans = [(revision, revision) for revision in last.values()]
            if changed := _revert_cards(changes, spans, "Undone.").kept:
                raise Conflict(f"Card {changed[0]} has changed since. Revert it from its own page.")
            for each in step.only("action", "title", "state", "card", "direct"):
                text = f"undid the {each.action} of" if each.direct else f"reopened the {each.state} proposal"
                changes.log("undo", f"{text} “{each.title[:200]}”", proposal=each, card_id=each.card_id)
            changes.decision["decision"] = None
        current = Subquery(Card.objects.filter(pk=OuterRef("card")).values("current"))
        accepted.filter(direct=False, action=Proposal.Action.ADD).update(base=current)
        step.filter(direct=False).update(
            state=State.PENDING, reopened=True, decided_by="", decider_kind="", decided=None, rejection=""
        )
        step.update(decision=None)
        _rebase(tree, list(last.values()))
    proposal.refresh_from_db()


def undo_round(tree: Tree, number: int, actor: Actor) -> RoundUndone:
    with change_set(tree.pk, actor, log_each_card=False) as changes:
        if not tree.batches.filter(round_number=number).exists():
            raise InvalidInput(f"Round {number} of {tree} made no proposals, so there is nothing to undo.")
        written = Revision.objects.filter(
            proposal__batch__tree=tree, proposal__batch__round_number=number, proposal__state=State.ACCEPTED
        )
        by_card: dict[int, list[Revision]] = {}
        for revision in written.select_related("domain").order_by("number"):
            by_card.setdefault(revision.card_id, []).append(revision)
        spans = [(revisions[0], revisions[-1]) for revisions in by_card.values()]
        # Also revert the cards that were deprecated when the round's cards were accepted in their place.
        # Two queries, because with stale planner statistics a single one takes seconds on PostgreSQL.
        decisions = set(written.values_list("proposal__decision", flat=True))
        replaced = Revision.objects.filter(proposal__direct=True, proposal__decision__in=decisions)
        spans += [(each, each) for each in replaced.select_related("domain") if each.card_id not in by_card]
        result = _revert_cards(changes, spans, f"Round {number} undone.")
        if count := len(result.undone):
            changes.log("undo", f"undid round {number}, which had changed {count:,} card{pluralize(count)}")
    return result


def _revert_cards(changes: ChangeSet, spans: list[tuple[Revision, Revision]], reason: str) -> RoundUndone:
    """Reverts each (first, last) span of revisions, unless the card has changed since `last`."""
    cards = changes.cards([first.card_id for first, _ in spans])
    history = Revision.objects.filter(card__in=[first.card_id for first, _ in spans]).select_related("domain")
    numbered = {(revision.card_id, revision.number): revision for revision in history}
    result, revisions = RoundUndone(), []
    for first, last in spans:
        card, before = cards[first.card_id], numbered.get((first.card_id, first.number - 1))
        now = (Draft.of(card.latest), card.latest.active)
        draft, active = (
            (changes.draft_in_current_domain(before), before.active) if before else (now[0], False)
        )
        if (draft, active) == now or not (active or card.latest.active):
            continue
        if (changes.draft_in_current_domain(last), last.active) != now:
            result.kept.append(card.number)
            continue
        revisions.append(changes.direct(card, draft, reason, active=active, like=before))
        result.undone.append(card.number)
    changes.add(*revisions)
    return result


def _rebase(tree: Tree, undone: list[Revision]) -> None:
    """Points pending proposals at the new revision if it restores their base, so they are not stale."""
    earlier = Revision.objects.filter(pk__in=[revision.pk for revision in undone], card=OuterRef("card"))
    waiting = tree.proposals.filter(state=State.PENDING, card__in=[revision.card_id for revision in undone])
    waiting.alias(undone=Subquery(earlier.values("number"))).filter(base__number=F("undone") - 1).update(
        base=Subquery(Card.objects.filter(pk=OuterRef("card")).values("current"))
    )
