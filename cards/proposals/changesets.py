"""Collects changes to a tree's cards, checks them against the budget, and saves them in a few queries."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from django.db.models import Max
from django.utils import timezone

from cards.actors import Actor
from cards.checks.budget import BudgetUsage, SizeDeltas
from cards.history import event, locked
from cards.models import AuthorKind, Card, Decision, Event, Proposal, Revision, Tree
from cards.proposals.drafts import Draft, RowWriter
from cards.proposals.proposing import new_proposal
from solver.bulk import insert_objects, update_objects

Action, State = Proposal.Action, Proposal.State


def action_between(old: Revision | None, draft: Draft, active: bool) -> str:
    if old is None:
        return Action.ADD
    if old.active != active:
        return Action.RESTORE if active else Action.DEPRECATE
    moved_only = replace(Draft.of(old), tier=draft.tier, domain=draft.domain) == draft
    return Action.RELOCATE if moved_only else Action.EDIT


def size_deltas(old: Revision | None, new: Revision) -> SizeDeltas:
    deltas = []
    if old and old.active:
        deltas.append((old.block, -old.size))
    if new.active:
        deltas.append((new.block, new.size))
    return deltas


def content(revision: Revision) -> tuple[Draft, bool]:
    """Equal for two revisions if the solver could not tell them apart."""
    return Draft.today(revision), revision.active


class ChangeSet:
    """The revisions and log entries of one decision. With no `kind`, it is not one that can be undone."""

    def __init__(self, tree: Tree, actor: Actor, kind: Decision.Kind | None) -> None:
        self.tree, self.actor, self.kind = tree, actor, kind
        self.writer = RowWriter(tree)
        self._cards: dict[int, Card] = {}
        self._revisions: list[Revision] = []
        self._events: list[Event] = []

    @cached_property
    def usage(self) -> BudgetUsage:
        return BudgetUsage.of(self.tree)

    @cached_property
    def decision(self) -> Decision | None:
        """Stored on first use, so that a step that changed nothing leaves nothing to undo."""
        if self.kind is None:
            return None
        return self.tree.decisions.create(kind=self.kind, actor=self.actor.name, actor_kind=self.actor.kind)

    @cached_property
    def decided(self) -> dict[str, object]:
        """The fields of a proposal that is decided in this step."""
        return {
            "decided_by": self.actor.name,
            "decider_kind": self.actor.kind,
            "decided": timezone.now(),
            "decision": self.decision,
        }

    def cards(self, ids: Sequence[int | None]) -> dict[int, Card]:
        """Loads cards by id. Changes that were added but not saved yet show in them."""
        if missing := {pk for pk in ids if pk and pk not in self._cards}:
            self._cards |= self.tree.cards.select_related("current__domain").in_bulk(missing)
        return self._cards

    def revision(self, card: Card, proposal: Proposal, draft: Draft, active: bool) -> Revision:
        old = card.current
        revision = Revision(
            card=card,
            number=old.number + 1 if old else 1,
            active=active,
            proposal=proposal,
            accepted_by=self.actor.name,
            accepter_kind=self.actor.kind,
            approved_by=self.actor.name,
            approved_by_person=self.actor.kind == AuthorKind.PERSON,
        )
        return self.writer.fill(revision, draft, proposal, old)

    def direct(
        self, card: Card, draft: Draft, reason: str, *, active: bool = True, like: Revision | None = None
    ) -> Revision:
        """Builds a revision that skips the review queue, with its own accepted proposal.

        `like` is a revision whose text is reused. Its approval is kept, since nobody reviewed the text again.
        """
        action = action_between(card.current, draft, active)
        proposal = new_proposal(
            self.tree, action, self.actor, reason, card=card, base=card.current, direct=True
        )
        self.writer.fill(proposal, draft, like, card.current)
        revision = self.revision(card, proposal, draft, active)
        if like:
            revision.approved_by, revision.approved_by_person = like.approved_by, like.approved_by_person
        return revision

    def add(self, *revisions: Revision, within_budget: bool = True) -> None:
        """Adds all the revisions, each of a different card, or none if together they exceed the budget."""
        change = [part for revision in revisions for part in size_deltas(revision.card.current, revision)]
        if within_budget:
            self.usage.check(change)
        self.usage.add(change)
        for revision in revisions:
            revision.card.current = revision
            self._revisions.append(revision)

    def log(self, kind: str, text: str, **about: object) -> None:
        self._events.append(event(self.tree, self.actor, kind, text, **about))

    def save(self) -> None:
        if self._revisions:
            self._save_revisions(self._revisions)
        if self.kind:
            for revision in self._revisions:
                proposal = revision.proposal
                self.log(proposal.action, _log_text(revision), card=revision.card, proposal=proposal)
        insert_objects(self._events)

    def _save_revisions(self, revisions: list[Revision]) -> None:
        changed = {revision.card.pk: revision for revision in revisions if revision.card.pk}
        self._create_cards([revision.card for revision in revisions if revision.card.pk is None])
        proposals = [revision.proposal for revision in revisions]
        for revision in revisions:
            revision.proposal.card, revision.proposal.state = revision.card, State.ACCEPTED
            for name, value in self.decided.items():
                setattr(revision.proposal, name, value)
        insert_objects([proposal for proposal in proposals if proposal.pk is None])
        insert_objects(revisions)
        for revision in revisions:
            revision.card.current = revision.proposal.result = revision
        update_objects([revision.card for revision in revisions], ["current"])
        update_objects(proposals, ["state", "card", "result", *self.decided])
        if changed:
            self._rebase(changed)

    def _rebase(self, current: dict[int, Revision]) -> None:
        """A pending proposal is not stale if its card says again what it was made against."""
        waiting = Proposal.objects.filter(card__in=current).select_related("base__domain")
        fresh = []
        for proposal in waiting.filter(state=State.PENDING):
            if proposal.base and content(proposal.base) == content(now := current[proposal.base.card_id]):
                proposal.base = now
                fresh.append(proposal)
        update_objects(fresh, ["base"])

    def _create_cards(self, cards: list[Card]) -> None:
        if not cards:
            return
        last = self.tree.cards.aggregate(last=Max("number"))["last"] or 0
        for number, card in enumerate(cards, last + 1):
            card.number, card.current = card.number or number, None
        insert_objects(cards)


def _log_text(revision: Revision) -> str:
    proposal = revision.proposal
    verb = {"add": "added", "edit": "edited"}.get(proposal.action, f"{proposal.action}d")
    text = f"{verb} card {revision.card.number}, “{revision.title[:200]}”"
    if proposal.action in (Action.ADD, Action.RELOCATE):
        text += f", to {revision.block}"
    if not proposal.direct:
        imported = proposal.author_kind == AuthorKind.IMPORT
        text += ", from an import" if imported else f", as {proposal.author} proposed"
        if revision.amended:
            text += ", with changes"
    return text


@contextmanager
def change_set(tree_id: int, actor: Actor, kind: Decision.Kind | None = None) -> Iterator[ChangeSet]:
    """Locks the tree, and saves the change set on exit. Without a `kind`, the caller logs it."""
    with locked(tree_id) as tree:
        changes = ChangeSet(tree, actor, kind)
        yield changes
        changes.save()
