"""Freezing a tree, and its versions, diffs and exports."""

from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from rest_framework import serializers as s
from rest_framework.request import Request

from cards import trees, versions
from cards.exchange import exports
from cards.history import MAX_NOTE
from cards.models import Tree, Version
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, text, whole
from kace_web.api.trees.trees import CardsChanged, CardText, Name
from kace_web.rendering.downloads import download
from solver.engine import tree as engine

routes = Routes("Versions")


class VersionSerializer(Row):
    name = s.CharField(
        source="__str__",
        help_text="Such as `algebra@3`. Use it as an evaluation's arm, or as a model at /v1.",
    )
    hash = s.CharField(source="snapshot_id")
    labels: Any = s.SlugRelatedField(slug_field="name", many=True, read_only=True)

    class Meta:
        model = Version
        fields = [
            *("id", "tree", "number", "name", "hash", "labels", "note"),
            *("card_count", "approved_count", "held_out", "created_by", "created"),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Version]:
        return Version.objects.select_related("tree").prefetch_related("labels").defer("provenance")


class VersionFilter(Paging):
    number = whole(required=False)
    card = whole(
        required=False, source="revisions__card", help_text="Only versions that contain this card id."
    )
    label = s.CharField(required=False, source="labels__name")  # type: ignore[assignment]


@routes.get("trees/<int:pk>/versions/", query=VersionFilter, pages=VersionSerializer)
def list_versions(request: Request, pk: int, query: Data) -> QuerySet[Version]:
    """List a tree's versions, newest first."""
    return find(Tree, pk).versions.filter(**query).order_by("-number")


class NewVersion(Input):
    note = text(MAX_NOTE)
    hash = s.CharField(
        source="previewed",
        required=False,
        help_text="The diff's hash. If the tree has changed since, you get 409.",
    )


@routes.post("trees/<int:pk>/versions/", body=NewVersion, gives=VersionSerializer, status=201)
def freeze_tree(request: Request, pk: int, body: Data) -> Version:
    """Freeze the working tree as a new version."""
    return versions.freeze(find(Tree, pk), actor_of(request), **body)


@routes.get("versions/<int:pk>/", gives=VersionSerializer)
def get_version(request: Request, pk: int) -> Version:
    """Read a version. Its export holds its cards and their provenance."""
    return find(Version, pk, "provenance")


class ExportChoice(Input):
    format = s.ChoiceField(list(exports.CONTENT_TYPES), default="json")
    with_problems = s.BooleanField(default=False, help_text="Add the source problems' texts. JSON only.")


@routes.get("versions/<int:pk>/export/", query=ExportChoice, files=exports.CONTENT_TYPES.values())
def export_version(request: Request, pk: int, query: Data) -> StreamingHttpResponse:
    """Download a version. The JSON follows the schema at /export.schema.json."""
    version = find(Version, pk)
    file = exports.export_file(version, **query)
    exports.record_export(version, actor_of(request))
    return download(file.chunks, file.name, file.content_type)


class Restored(CardsChanged):
    proposals_moved = s.IntegerField(
        help_text="Pending proposals in domains that the version lacks. They are now in its last domain."
    )


@routes.post("versions/<int:pk>/restore/", gives=Restored)
def restore_version(request: Request, pk: int) -> versions.Restored:
    """Restore the working tree from this version."""
    return versions.restore(find(Version, pk), actor_of(request))


@routes.post("versions/<int:pk>/fork/", body=Name, gives=VersionSerializer, status=201)
def fork_version(request: Request, pk: int, body: Data) -> Version:
    """Start a new tree from this version, and return that tree's version 1."""
    return versions.fork(find(Version, pk), body["name"], actor_of(request))


class DiffQuery(Input):
    old = whole(required=False, help_text="A version's number. Default: the latest.")
    new = whole(required=False, help_text="A version's number. Default: the working tree.")


class ChangedCard(s.Serializer):
    old = CardText()
    new = CardText()


class ChangedSetting(s.Serializer):
    name = s.CharField()
    old = s.CharField()
    new = s.CharField()


class Diff(s.Serializer):
    hash = s.CharField(help_text="The hash of the new side.")
    added = CardText(many=True)
    removed = CardText(many=True)
    changed = ChangedCard(many=True)
    settings = ChangedSetting(many=True)


@routes.get("trees/<int:pk>/diff/", query=DiffQuery, gives=Diff)
def diff_tree(request: Request, pk: int, query: Data) -> Data:
    """Compare two versions, or a version and the working tree."""
    tree = find(Tree, pk)

    def frozen(selector: int | str) -> engine.Tree:
        return versions.content_of(versions.resolve(f"{tree.name}@{selector}"))

    new = frozen(query["new"]) if "new" in query else trees.working_tree(tree)
    has_old = "old" in query or tree.versions.exists()
    diff = versions.diff(frozen(query.get("old", versions.LATEST)) if has_old else new.with_cards([]), new)
    return vars(diff) | {
        "hash": new.hash,
        "changed": [{"old": was, "new": now} for was, now in diff.changed],
        "settings": [{"name": name, "old": was, "new": now} for name, was, now in diff.settings],
    }
