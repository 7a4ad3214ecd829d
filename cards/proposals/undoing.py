"""Taking back a decision or a round. Nothing is deleted: what is undone gets a new revision."""

from dataclasses import dataclass, field

from django.db.models import F, OuterRef, Subquery

from cards.actors import Actor
from cards.history import locked
from cards.models import Card, Proposal, Revision, Tree
from cards.proposals.drafts import Draft
from cards.proposals.ledger import Ledger, changing
from solver.errors import Conflict, InvalidInput

State = Proposal.State


@dataclass
class RoundUndone:
    """Card numbers. A card is kept where something else has changed it since."""

    undone: list[int] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)


def last_decision(tree: Tree, actor: Actor) -> Proposal | None:
    """The proposal of the queue that this person decided last."""
    decided = tree.proposals.filter(decided_by=actor.name, direct=False, decision__isnull=False)
    return decided.order_by("-decided", "state").first()


def undo(proposal: Proposal, actor: Actor) -> None:
    """Takes back the whole step that decided it. What came from the queue goes back there."""
    with locked(proposal.tree_id) as tree:
        proposal.refresh_from_db()
        if proposal.decision is None:
            return
        ids = list(Proposal.objects.filter(decision=proposal.decision).values_list("pk", flat=True))
        step = Proposal.objects.filter(pk__in=ids)
        with changing(tree.pk, actor, itemised=False) as ledger:
            accepted = step.filter(state=State.ACCEPTED)
            written = (
                Revision.objects.filter(proposal__in=accepted).select_related("domain").order_by("number")
            )
            # A proposal that was accepted and undone before has older revisions too.
            last = {revision.card_id: revision for revision in written}
            spans = [(revision, revision) for revision in last.values()]
            if changed := _take_back(ledger, spans, "Undone.").kept:
                raise Conflict(f"Card {changed[0]} has changed since. Revert it from its own page.")
            for each in step.only("action", "title", "state", "card", "direct"):
                text = f"undid the {each.action} of" if each.direct else f"reopened the {each.state} proposal"
                ledger.log("undo", f"{text} “{each.title[:200]}”", proposal=each, card_id=each.card_id)
            ledger.decision["decision"] = None
        current = Subquery(Card.objects.filter(pk=OuterRef("card")).values("current"))
        accepted.filter(direct=False, action=Proposal.Action.ADD).update(base=current)
        step.filter(direct=False).update(
            state=State.PENDING, reopened=True, decided_by="", decider_kind="", decided=None, rejection=""
        )
        step.update(decision=None)
        _rebase(tree, list(last.values()))
    proposal.refresh_from_db()


def undo_round(tree: Tree, number: int, actor: Actor) -> RoundUndone:
    with changing(tree.pk, actor, itemised=False) as ledger:
        if not tree.batches.filter(round_number=number).exists():
            raise InvalidInput(f"Round {number} of {tree} has proposed nothing.")
        written = Revision.objects.filter(
            proposal__batch__tree=tree, proposal__batch__round_number=number, proposal__state=State.ACCEPTED
        )
        by_card: dict[int, list[Revision]] = {}
        for revision in written.select_related("domain").order_by("number"):
            by_card.setdefault(revision.card_id, []).append(revision)
        spans = [(revisions[0], revisions[-1]) for revisions in by_card.values()]
        # Cards that the round's own replaced, in the same decision.
        # In two queries: with statistics from before the round, PostgreSQL takes seconds over one.
        decisions = set(written.values_list("proposal__decision", flat=True))
        replaced = Revision.objects.filter(proposal__direct=True, proposal__decision__in=decisions)
        spans += [(each, each) for each in replaced.select_related("domain") if each.card_id not in by_card]
        result = _take_back(ledger, spans, f"Round {number} undone.")
        if count := len(result.undone):
            ledger.log("undo", f"undid round {number}, which had changed {count:,} card{'s' * (count != 1)}")
    return result


def _take_back(ledger: Ledger, spans: list[tuple[Revision, Revision]], reason: str) -> RoundUndone:
    """Gives each card what it had before the first revision, if it still has what the last gave it."""
    cards = ledger.cards([first.card_id for first, _ in spans])
    history = Revision.objects.filter(card__in=[first.card_id for first, _ in spans]).select_related("domain")
    numbered = {(revision.card_id, revision.number): revision for revision in history}
    result, revisions = RoundUndone(), []
    for first, last in spans:
        card, before = cards[first.card_id], numbered.get((first.card_id, first.number - 1))
        now = (Draft.of(card.latest), card.latest.active)
        draft, active = (ledger.as_filed_now(before), before.active) if before else (now[0], False)
        if (draft, active) == now or not (active or card.latest.active):
            continue
        if (ledger.as_filed_now(last), last.active) != now:
            result.kept.append(card.number)
            continue
        revisions.append(ledger.direct(card, draft, reason, active=active, like=before))
        result.undone.append(card.number)
    ledger.write(*revisions)
    return result


def _rebase(tree: Tree, undone: list[Revision]) -> None:
    """A proposal made against what a card now is again is not out of date."""
    earlier = Revision.objects.filter(pk__in=[revision.pk for revision in undone], card=OuterRef("card"))
    waiting = tree.proposals.filter(state=State.PENDING, card__in=[revision.card_id for revision in undone])
    waiting.alias(undone=Subquery(earlier.values("number"))).filter(base__number=F("undone") - 1).update(
        base=Subquery(Card.objects.filter(pk=OuterRef("card")).values("current"))
    )
