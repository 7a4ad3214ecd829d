"""Cards, their revisions and comments, and direct edits to them."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards import history, proposals
from cards.checks.similarity import Similar, similar_cards
from cards.history import MAX_NOTE
from cards.models import AuthorKind, Card, Event, Proposal, Revision, Tree
from cards.proposals import Draft
from cards.proposals.drafts import MAX_CARD
from cards.search import matching
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Reference, Row, find, text, whole
from kace_web.api.trees.trees import EventSerializer
from solver.engine.text import MAX_NAME
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS
from solver.errors import Conflict, InvalidInput
from solver.models import Trace

routes = Routes("Cards")

TEXT_FIELDS = tuple(field.name for field in fields(Draft))
MAX_EVIDENCE = 1_000
_DOMAIN_HELP = f'The name of one of the tree\'s domains, or "{ANY_DOMAIN}".'


class CardSerializer(Row):
    revision = s.IntegerField(source="current.number", help_text="Send this number with any change.")
    active = s.BooleanField(source="current.active", help_text="False once deprecated.")
    title = s.CharField(source="current.title")
    use_when = s.CharField(source="current.use_when")
    body = s.CharField(source="current.body")
    type = s.CharField(source="current.type")
    tier = s.ChoiceField(CARD_TIERS, source="current.tier")
    domain = s.CharField(source="current.domain_name")
    size = s.IntegerField(source="current.size", help_text="Characters counted against the budget.")
    changed = s.DateTimeField(source="current.created")

    class Meta:
        model = Card
        fields = ["id", "tree", "number", "revision", "active", *TEXT_FIELDS, "size", "changed"]

    @classmethod
    def rows(cls) -> QuerySet[Card]:
        return Card.objects.select_related("current__domain").defer("inherited")


class RevisionSerializer(Row):
    domain = s.CharField(source="domain_name")
    action = s.ChoiceField(Proposal.Action.values, source="proposal.action")
    author = s.CharField(source="proposal.author")
    author_kind = s.ChoiceField(AuthorKind.values, source="proposal.author_kind")
    reason = s.CharField(source="proposal.reason")
    traces: Any = s.PrimaryKeyRelatedField(source="proposal.traces", many=True, read_only=True)

    class Meta:
        model = Revision
        fields = [
            *("card", "number", "active", *TEXT_FIELDS, "proposal", "action", "author", "author_kind"),
            *("reason", "traces", "accepted_by", "accepter_kind", "amended", "created"),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Revision]:
        evidence = Prefetch("proposal__traces", Trace.objects.only("pk").order_by("pk"))
        return Revision.objects.select_related("domain", "proposal").prefetch_related(evidence)


class PlaceFilter(Paging):
    tier = s.ChoiceField(CARD_TIERS, required=False)
    type = s.CharField(max_length=20, required=False)
    domain = s.CharField(required=False, source="domain__name", help_text=_DOMAIN_HELP)

    def validate_domain(self, name: str) -> str | None:
        return None if name == ANY_DOMAIN else name


class CardFilter(PlaceFilter):
    active = s.BooleanField(required=False, help_text="If omitted, deprecated cards are listed too.")
    number = whole(required=False, source="card__number")
    search = text(200, help_text="Words that must all occur.")


class DraftChanges(Input):
    """Omitted fields keep their values."""

    title = s.CharField(max_length=MAX_CARD, required=False)
    use_when = text(MAX_CARD)
    body = s.CharField(max_length=MAX_CARD, required=False, help_text="Markdown with LaTeX.")
    type = s.CharField(max_length=20, required=False)
    tier = s.ChoiceField(CARD_TIERS, required=False)
    domain = s.CharField(max_length=MAX_NAME, required=False, help_text=_DOMAIN_HELP)


class ExpectedRevision(Input):
    revision = whole(help_text="The revision that you last read. If the card has a newer one, you get 409.")


class ChangeWithReason(ExpectedRevision):
    reason = text(MAX_NOTE)


class CardEdit(ChangeWithReason, DraftChanges):
    pass


class NewCard(Input):
    title = s.CharField(max_length=MAX_CARD)
    use_when = text(MAX_CARD, default="")
    body = s.CharField(max_length=MAX_CARD, help_text="Markdown with LaTeX.")
    type = s.CharField(max_length=20, help_text="One of the tree's card types.")
    tier = s.ChoiceField(CARD_TIERS)
    domain = s.CharField(max_length=MAX_NAME, help_text=_DOMAIN_HELP)
    reason = text(MAX_NOTE, default="")
    traces = s.ListField(
        child=whole(), max_length=MAX_EVIDENCE, default=list, help_text="Ids of its evidence traces."
    )


def text_in(body: Data) -> dict[str, str]:
    return {name: body[name] for name in TEXT_FIELDS if name in body}


def new_card(body: Data) -> Data:
    """Turns a `NewCard` into arguments for `propose` or `apply`."""
    return {"draft": Draft(**text_in(body)), "reason": body["reason"], "trace_ids": body["traces"]}


def seen_revision(card: Card, number: int) -> Revision:
    """The current revision, if it has this number. The write checks again, under the tree's lock."""
    now = card.latest
    if now.number != number:
        raise Conflict(
            f"{card} is at revision {now.number}, by {now.accepted_by}, not {number}. Read it again."
        )
    return now


def change_of(card: Card, body: Data) -> Data:
    """Turns a `CardEdit` into arguments for `propose` or `apply`. A new place alone is a relocation."""
    base = seen_revision(card, body["revision"])
    old = Draft.of(base)
    draft = replace(old, **text_in(body))
    only_moved = draft == replace(old, tier=draft.tier, domain=draft.domain)
    action = body.get("action", "relocate" if only_moved else "edit")
    return {"action": action, "card": card, "base": base, "draft": draft, "reason": body.get("reason", "")}


def _apply(request: Request, pk: int, body: Data) -> Card:
    card = find(Card, pk)
    return proposals.apply(card.tree, actor=actor_of(request), **change_of(card, body)).card


@routes.get("trees/<int:pk>/cards/", query=CardFilter, pages=CardSerializer)
def list_cards(request: Request, pk: int, query: Data) -> Sequence[int]:
    """List a tree's cards."""
    matches = matching(query.pop("search", ""))
    found = Revision.objects.filter(matches, current_of__tree=find(Tree, pk), **query)
    return list(found.order_by("current_of__number").values_list("card", flat=True))


@routes.post("trees/<int:pk>/cards/", body=NewCard, gives=CardSerializer, status=201)
def add_card(request: Request, pk: int, body: Data) -> Card:
    """Add a card without review."""
    return proposals.apply(find(Tree, pk), "add", actor_of(request), **new_card(body)).card


@routes.get("cards/<int:pk>/", gives=CardSerializer)
def get_card(request: Request, pk: int) -> Card:
    """Read a card."""
    return find(Card, pk)


@routes.patch("cards/<int:pk>/", body=CardEdit, gives=CardSerializer)
def edit_card(request: Request, pk: int, body: Data) -> Card:
    """Edit or relocate a card without review."""
    return _apply(request, pk, body)


@routes.post("cards/<int:pk>/deprecate/", body=ChangeWithReason, gives=CardSerializer)
def deprecate_card(request: Request, pk: int, body: Data) -> Card:
    """Deprecate a card. Its history is kept."""
    return _apply(request, pk, body | {"action": "deprecate"})


@routes.post("cards/<int:pk>/restore/", body=ChangeWithReason, gives=CardSerializer)
def restore_card(request: Request, pk: int, body: Data) -> Card:
    """Restore a deprecated card."""
    return _apply(request, pk, body | {"action": "restore"})


class CardRevert(ExpectedRevision):
    to = whole(help_text="The revision to go back to.")


@routes.post("cards/<int:pk>/revert/", body=CardRevert, gives=CardSerializer)
def revert_card(request: Request, pk: int, body: Data) -> Card:
    """Revert a card to an earlier revision, by writing a new one."""
    card = find(Card, pk)
    base = seen_revision(card, body["revision"])
    if not (wanted := card.revisions.filter(number=body["to"]).first()):
        raise InvalidInput(f"{card} has no revision {body['to']}. Choose from 1 to {base.number}.")
    return proposals.revert(wanted, actor_of(request), base=base).card


class CardMerge(ExpectedRevision, DraftChanges):
    other = Reference(Card, help_text="The id of the card that is merged in and deprecated.")
    other_revision = whole()


@routes.post("cards/<int:pk>/merge/", body=CardMerge, gives=CardSerializer)
def merge_cards(request: Request, pk: int, body: Data) -> Card:
    """Merge another card into this one.

    Unless a `body` is given, the two bodies are joined.
    """
    kept = seen_revision(find(Card, pk), body["revision"])
    other = seen_revision(body["other"], body["other_revision"])
    draft = replace(Draft.of(kept), **{"body": f"{kept.body}\n\n{other.body}", **text_in(body)})
    return proposals.merge(kept, other, draft, actor_of(request)).card


@routes.get("cards/<int:pk>/revisions/", pages=RevisionSerializer)
def list_revisions(request: Request, pk: int) -> QuerySet[Revision]:
    """List a card's revisions, newest first."""
    return find(Card, pk).revisions.order_by("-number")


class SimilarCard(s.Serializer):
    card = s.IntegerField(source="revision.card_id")
    title = s.CharField(source="revision.title")
    overlap = s.FloatField(help_text="The share of words in common.")


@routes.get("cards/<int:pk>/similar/", gives=SimilarCard(many=True))
def list_similar_cards(request: Request, pk: int) -> list[Similar]:
    """Find the cards that share most words with this one."""
    card = find(Card, pk)
    return similar_cards(card.tree, card.latest, except_card=pk)


class Comment(Input):
    text = s.CharField(max_length=MAX_NOTE)


@routes.get("cards/<int:pk>/comments/", pages=EventSerializer)
def list_comments(request: Request, pk: int) -> QuerySet[Event]:
    """List the comments on a card."""
    return find(Card, pk).events.filter(kind="comment").order_by("pk")


@routes.post("cards/<int:pk>/comments/", body=Comment, gives=EventSerializer, status=201)
def add_comment(request: Request, pk: int, body: Data) -> Event:
    """Comment on a card."""
    return history.comment(find(Card, pk), actor_of(request), body["text"])
