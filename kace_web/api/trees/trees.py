"""Trees, with their domains, blocks and activity."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, Max, Prefetch, QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards import domains, trees
from cards.checks.budget import READING_TIERS, BudgetUsage
from cards.history import MAX_NOTE, locked
from cards.models import Card, Domain, Event, Proposal, SettingsRevision, Tree, Version
from cards.settings import MAX_BUDGET, MAX_CARD_TYPES, MAX_TASK
from kace_web.api.answer_kinds import AnswerKindInput, AnswerKindSerializer
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Reference, Row, find, text, whole
from solver.engine.policy import reading_of
from solver.engine.text import MAX_NAME
from solver.engine.tree import CARD_TIERS, DEFAULT_BUDGET
from solver.errors import NotFound
from solver.models import Dataset

routes = Routes("Trees")


class DomainSerializer(Row):
    class Meta:
        model = Domain
        fields = ["id", "tree", "name"]


class TreeSerializer(Row):
    domains = DomainSerializer(many=True)
    instructions = s.CharField(source="prompts.instructions")
    reminder = s.CharField(source="prompts.reminder", default="")
    answer_kind = AnswerKindSerializer(source="kind")
    card_types = s.ListField(child=s.CharField())
    card_count = s.IntegerField(help_text="Active cards.")
    pending_count = s.IntegerField(help_text="Proposals that wait for review.")
    latest_version = s.IntegerField(allow_null=True, help_text="The version's number.")
    revision = s.IntegerField(help_text="The number of the current revision of its settings.")

    class Meta:
        model = Tree
        fields = [
            *("id", "name", "description", "domains", "budget", "method", "trust_labels", "instructions"),
            *("reminder", "task", "answer_kind", "card_types"),
            *("origin", "card_count", "pending_count", "latest_version", "revision", "created", "archived"),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Tree]:
        return Tree.objects.prefetch_related(Prefetch("domains", Domain.objects.filter(retired=False)))

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        def by_tree(rows: QuerySet[Any], aggregate: Any) -> dict[int, int]:
            return dict(rows.filter(tree__in=ids).values_list("tree").annotate(aggregate))

        cards = by_tree(Card.objects.filter(current__active=True), Count("pk"))
        pending = by_tree(Proposal.objects.filter(state=Proposal.State.PENDING), Count("pk"))
        latest = by_tree(Version.objects.all(), Max("number"))
        revisions = by_tree(SettingsRevision.objects.all(), Max("number"))
        found = super().load(ids)
        for tree in found:
            tree.card_count, tree.pending_count = cards.get(tree.pk, 0), pending.get(tree.pk, 0)
            tree.latest_version, tree.revision = latest.get(tree.pk), revisions[tree.pk]
        return found


class Name(Input):
    name = s.CharField(max_length=MAX_NAME)


class NameFilter(Paging):
    name = s.CharField(required=False)


class TreeSettings(Input):
    name = s.CharField(max_length=MAX_NAME, required=False)
    description = text(MAX_NOTE)
    budget = whole(
        high=MAX_BUDGET,
        required=False,
        allow_null=True,
        help_text=f"Characters that a block may show: {DEFAULT_BUDGET:,} by default. Null: no limit.",
    )
    method = s.CharField(max_length=40, required=False, help_text="How it is read. A new tree's is auto.")
    trust_labels = s.BooleanField(required=False, help_text="Use a problem's subject as its domain.")
    instructions = text(MAX_NOTE, help_text="Put before each problem. If empty, the default is used.")
    reminder = text(MAX_NOTE, help_text="Ends every prompt that shows cards.")
    task = text(MAX_TASK, help_text="What the solver is asked to do, in one sentence. Every prompt uses it.")
    answer_kind = AnswerKindInput(required=False)
    card_types = s.ListField(
        child=s.CharField(max_length=20), min_length=1, max_length=MAX_CARD_TYPES, required=False
    )


class NewTree(Name, TreeSettings):
    dataset = Reference(Dataset, required=False, help_text="Settings that are left out suit this dataset.")
    domains = s.ListField(
        child=s.CharField(max_length=MAX_NAME),
        min_length=1,
        max_length=domains.MAX_DOMAINS,
        required=False,
        help_text="The last domain gets the problems that fit no other.",
    )


@routes.get("trees/", query=NameFilter, pages=TreeSerializer)
def list_trees(request: Request, query: Data) -> QuerySet[Tree]:
    """List trees."""
    return Tree.objects.filter(**query).order_by("pk")


@routes.post("trees/", body=NewTree, gives=TreeSerializer, status=201)
def create_tree(request: Request, body: Data) -> Tree:
    """Create an empty tree."""
    return trees.create(actor=actor_of(request), **body)


@routes.get("trees/<int:pk>/", gives=TreeSerializer)
def get_tree(request: Request, pk: int) -> Tree:
    """Read a tree."""
    return find(Tree, pk)


class ExpectedSettings(Input):
    revision = whole(
        required=False, help_text="The one that you last read. If there is a newer one, you get 409."
    )


class SettingsChange(ExpectedSettings, TreeSettings):
    pass


@routes.patch("trees/<int:pk>/", body=SettingsChange, gives=TreeSerializer)
def configure_tree(request: Request, pk: int, body: Data) -> Tree:
    """Change a tree's settings."""
    with locked(find(Tree, pk).pk) as tree:
        now = vars(tree) | tree.prompts | dict.fromkeys(["answer_kind", "card_types", "reminder"]) | body
        wanted = {name: now[name] for name in TreeSettings().get_fields()}
        return trees.configure(tree, actor_of(request), revision=body.get("revision"), **wanted)


class SettingsRevisionSerializer(Row):
    values = s.DictField(help_text="The settings after the change.")

    class Meta:
        model = SettingsRevision
        fields = ["tree", "number", "values", "author", "reason", "created"]


@routes.get("trees/<int:pk>/revisions/", pages=SettingsRevisionSerializer)
def list_settings_revisions(request: Request, pk: int) -> QuerySet[SettingsRevision]:
    """List the revisions of a tree's settings, newest first."""
    return find(Tree, pk).settings_revisions.order_by("-number")


class SettingsRevert(ExpectedSettings):
    to = whole(help_text="The revision to go back to.")


@routes.post("trees/<int:pk>/revert/", body=SettingsRevert, gives=TreeSerializer)
def revert_settings(request: Request, pk: int, body: Data) -> Tree:
    """Revert a tree's settings, except its name, to an earlier revision."""
    if not (to := find(Tree, pk).settings_revisions.filter(number=body["to"]).first()):
        raise NotFound(f"The settings have no revision {body['to']}.")
    return trees.revert_settings(to, actor_of(request), revision=body.get("revision"))


@routes.post("trees/<int:pk>/domains/", body=Name, gives=DomainSerializer, status=201)
def add_domain(request: Request, pk: int, body: Data) -> Domain:
    """Add a domain before the last one."""
    return domains.add(find(Tree, pk), body["name"], actor_of(request))


class DomainPosition(Input):
    position = whole(
        high=domains.MAX_DOMAINS, help_text="From 1. The last gets the problems that fit no other."
    )


@routes.post("domains/<int:pk>/move/", body=DomainPosition, gives=TreeSerializer)
def move_domain(request: Request, pk: int, body: Data) -> Tree:
    """Move a domain to another place in its tree's list."""
    domains.move(domain := find(Domain, pk), body["position"], actor_of(request))
    return domain.tree


@routes.patch("domains/<int:pk>/", body=Name, gives=DomainSerializer)
def rename_domain(request: Request, pk: int, body: Data) -> Domain:
    """Rename a domain."""
    domains.rename(domain := find(Domain, pk), body["name"], actor_of(request))
    return domain


class DomainMerge(Input):
    into = Reference(Domain)


class CardsChanged(s.Serializer):
    cards_changed = s.IntegerField()


@routes.post("domains/<int:pk>/merge/", body=DomainMerge, gives=CardsChanged)
def merge_domain(request: Request, pk: int, body: Data) -> Data:
    """Move a domain's cards and proposals into another, and retire it.

    If it was the last domain, the other becomes the last.
    """
    return {"cards_changed": domains.merge(find(Domain, pk), body["into"], actor_of(request))}


class CardText(s.Serializer):
    """A card as the solver reads it."""

    number = s.IntegerField(help_text="Unique in its tree.")
    title = s.CharField()
    use_when = s.CharField()
    body = s.CharField()
    type = s.CharField()
    tier = s.ChoiceField(CARD_TIERS)
    domain = s.CharField()


class BlockSize(s.Serializer):
    tier = s.CharField()
    domain = s.CharField()
    characters = s.IntegerField(help_text="The size of all its cards, shared ones included.")
    budget = s.IntegerField(allow_null=True)


class BlockContent(BlockSize):
    cards = CardText(many=True)
    prompt = s.CharField(help_text="What the solver is sent, with a placeholder for the problem.")


class BlockChoice(Input):
    tier = s.ChoiceField(("ES", *READING_TIERS))
    domain = s.CharField()


@routes.get("trees/<int:pk>/blocks/", gives=BlockSize(many=True))
def list_blocks(request: Request, pk: int) -> list[Data]:
    """See how full each block is."""
    usage = BudgetUsage.of(find(Tree, pk))
    return [
        {**block._asdict(), "characters": usage.shown[block], "budget": usage.budget}
        for block in usage.blocks
    ]


@routes.get("trees/<int:pk>/block/", query=BlockChoice, gives=BlockContent)
def get_block(request: Request, pk: int, query: Data) -> Data:
    """See what the solver reads at one tier in one domain."""
    tree = find(Tree, pk)
    content = trees.working_tree(tree)
    if query["domain"] not in content.domains:
        raise NotFound(f"{tree} has no such domain. It has: {', '.join(content.domains)}.")
    reading = reading_of(tree.method)
    cards = reading.listed(content, **query)
    return query | {
        "characters": sum(len(card.text) for card in cards),
        "budget": tree.budget,
        "cards": cards,
        "prompt": reading.messages(content, cards, "(the problem)")[0]["content"],
    }


class EventSerializer(Row):
    class Meta:
        model = Event
        fields = [
            "id",
            "tree",
            "kind",
            "actor",
            "actor_kind",
            "text",
            "card",
            "proposal",
            "version",
            "created",
        ]


class EventFilter(Paging):
    actor = s.CharField(required=False)
    kind = s.CharField(required=False, help_text="Such as accept, reject, comment or freeze.")
    card = whole(required=False)


@routes.get("trees/<int:pk>/activity/", query=EventFilter, pages=EventSerializer)
def list_activity(request: Request, pk: int, query: Data) -> QuerySet[Event]:
    """List who did what to a tree, newest first."""
    return find(Tree, pk).events.filter(**query).order_by("-pk")
