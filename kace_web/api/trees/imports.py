"""Importing an exported tree, and importing cards into a tree."""

from rest_framework import serializers as s
from rest_framework.request import Request

from cards.exchange import imports, playbooks
from cards.models import Batch, Tree
from kace_web.api.framework.access import actor_of, name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Reference, find, text, texts
from kace_web.api.jobs.jobs import CapsSerializer, JobDetail, caps_in
from kace_web.api.trees.trees import CardText
from kace_web.api.trees.versions import VersionSerializer
from learner.teaching import filing
from solver.engine import files
from solver.engine.text import MAX_NAME
from solver.engine.tree import CARD_TIERS
from solver.errors import InvalidInput
from solver.models import Dataset, Endpoint, Job, Split

routes = Routes("Imports")

_OPINIONS_HELP = "Also ask it for counterexamples and for cards that say the same: one more call per card."


class TreeFile(Input):
    file = s.FileField(help_text="A tree that KACE exported as JSON.")
    name = text(MAX_NAME, default="", help_text="Default: the name in the file.")


class ImportedTree(s.Serializer):
    version = VersionSerializer()
    notice = s.CharField(help_text="Empty unless the file was edited by hand.")


@routes.post("trees/import/", body=TreeFile, upload=True, gives=ImportedTree, status=201)
def import_tree(request: Request, body: Data) -> imports.ImportedTree:
    """Import an export as a new tree, whose version 1 has the file's hash."""
    return imports.import_tree(body["file"].read(files.MAX_BYTES + 1), actor_of(request), name=body["name"])


class CardsFile(Input):
    file = s.FileField(help_text=playbooks.HINT)
    tier = s.ChoiceField(CARD_TIERS, default=imports.Place.tier, help_text="Used if the file gives none.")
    domain = s.CharField(max_length=MAX_NAME, default=imports.Place.domain)
    type = s.CharField(max_length=20, default="", help_text="Left out: the tree's first card type.")
    dataset = Reference(Dataset, required=False, help_text="The id of the dataset they were learned on.")
    split = s.ChoiceField(Split.values, required=False, help_text="Default: the whole dataset.")
    endpoint = Reference(
        Endpoint,
        required=False,
        help_text="The id of an endpoint that suggests any missing tier, domain or type: one call per card.",
    )
    opinions = s.BooleanField(default=False, help_text=_OPINIONS_HELP)
    create_domains = s.BooleanField(default=False, help_text="Create the file's domains that the tree lacks.")
    dry_run = s.BooleanField(default=False, help_text="Only show what would be proposed.")


class DraftSerializer(CardText):
    number = None  # type: ignore[assignment]


class UnusedText(s.Serializer):
    where = s.CharField()
    text = s.CharField()


class ImportedCards(s.Serializer):
    format = s.CharField()
    summary = s.CharField()
    batch = s.IntegerField(source="batch.pk", allow_null=True, help_text="Filter the proposals by it.")
    job = s.IntegerField(
        source="job.pk", allow_null=True, help_text="The job in which a model suggests places."
    )
    cards = DraftSerializer(source="drafts", many=True)
    already_there = s.IntegerField()
    warnings = texts()
    unused = UnusedText(many=True, help_text="The parts of the file that are in no card.")
    missing_domains = texts(help_text="Named by the file, and neither in the tree nor created.")
    new_domains = texts()


@routes.post("trees/<int:pk>/import/", body=CardsFile, upload=True, gives=ImportedCards)
def import_cards(request: Request, pk: int, body: Data) -> Data:
    """Import cards or a playbook as pending proposals."""
    endpoint, opinions, job = body.get("endpoint"), body["opinions"], None
    if opinions and not endpoint:
        raise InvalidInput("Opinions need a model. Give an endpoint, or turn opinions off.")
    result = imports.import_cards(
        find(Tree, pk),
        body["file"].read(playbooks.MAX_BYTES + 1),
        body["file"].name,
        actor_of(request),
        default=imports.Place(body["tier"], body["domain"], body["type"]),
        learned_on=imports.problems_of(body.get("dataset"), body.get("split", "")),
        create_domains=body["create_domains"],
        dry_run=body["dry_run"],
    )
    if result.batch and endpoint and (result.unfiled or opinions):
        actor = name_of(request)
        job = filing.launch(result.batch, endpoint, actor, unfiled=result.unfiled, with_opinions=opinions)
    return vars(result) | {"summary": result.summary, "job": job}


class PlaceSuggestionRequest(Input):
    endpoint = Reference(Endpoint)
    opinions = s.BooleanField(default=False, help_text=_OPINIONS_HELP)
    caps = CapsSerializer(required=False)


@routes.post("batches/<int:pk>/file/", body=PlaceSuggestionRequest, gives=JobDetail, status=202)
def file_batch(request: Request, pk: int, body: Data) -> Job:
    """Let a model suggest a place for each pending card of an import."""
    return filing.launch(
        find(Batch, pk),
        body["endpoint"],
        name_of(request),
        with_opinions=body["opinions"],
        caps=caps_in(body),
    )
