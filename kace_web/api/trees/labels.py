"""Labels: what each is served with, moving it, rolling it back, and its candidate."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards import deployments, versions
from cards.deployments import Choice
from cards.models import Deployment, Label, Tree, Version
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Reference, Row, find, whole
from kace_web.api.traffic.requests import TrafficFigures
from kace_web.models import Role
from kace_web.traffic import figures, retention
from learner.measuring import moves
from solver.errors import InvalidInput
from solver.models import Endpoint

routes = Routes("Labels")
_LABEL = "trees/<int:pk>/labels/<str:name>/"


class DeploymentSerializer(Row):
    class Meta:
        model = Deployment
        fields = ["id", "version", "solver", "classifier", "method", "replaced", "created_by", "created"]


class LabelSerializer(Row):
    deployment = DeploymentSerializer()
    candidate = DeploymentSerializer(allow_null=True)

    class Meta:
        model = Label
        fields = [
            *("tree", "name", "version", "deployment", "candidate", "candidate_share"),
            *("keep_text_days", "pass_context"),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Label]:
        return Label.objects.select_related("deployment", "candidate")


class LabelSettings(Input):
    keep_text_days = whole(
        0,
        retention.MAX_DAYS,
        required=False,
        help_text="A shorter time applies to kept text too. 0 erases it.",
    )
    pass_context = s.BooleanField(
        required=False, help_text="Pass system and earlier messages on to the model."
    )


class Served(Input):
    version = Reference(Version)
    solver = Reference(
        Endpoint, required=False, help_text="Left out: the label's, or the tree's last solver."
    )
    classifier = Reference(
        Endpoint,
        required=False,
        help_text="Left out: the label's, or the one that the tree was last run with.",
    )
    method = s.CharField(
        max_length=40,
        required=False,
        help_text="Left out: one that was chosen earlier, or the version's own.",
    )


class Seen(Input):
    deployment = whole(required=False, help_text="If the label has another deployment by now, you get 409.")


class LabelTarget(Served, LabelSettings, Seen):
    pass


def _label(pk: int, name: str) -> Label:
    return deployments.find_label(find(Tree, pk), name)


def _chosen(pk: int, body: Data) -> tuple[Version, Choice]:
    tree, version = find(Tree, pk), body["version"]
    if version.tree_id != tree.pk:
        raise InvalidInput(
            f"The version with the id {version.pk} is {version}, which does not belong to {tree}."
        )
    return version, Choice(body.get("solver"), body.get("classifier"), body.get("method"))


@routes.get("trees/<int:pk>/labels/", pages=LabelSerializer)
def list_labels(request: Request, pk: int) -> QuerySet[Label]:
    """List a tree's labels."""
    return find(Tree, pk).labels.order_by("name")


@routes.get(_LABEL, gives=LabelSerializer)
def get_label(request: Request, pk: int, name: str) -> Label:
    """Read a label."""
    return _label(pk, name)


@routes.put(_LABEL, body=LabelTarget, gives=LabelSerializer)
@transaction.atomic
def set_label(request: Request, pk: int, name: str, body: Data) -> Label:
    """Put a label, such as `prod`, on a version. /v1 serves that version at once.

    Its solver, classifier and method are fixed until it is set again.
    Setting it to what its candidate has promotes the candidate.
    """
    version, choice = _chosen(pk, body)
    label = versions.set_label(version, name, actor_of(request), choice, seen=body.get("deployment"))
    settings = {field: body.get(field) for field in ("keep_text_days", "pass_context")}
    return retention.configure_label(label, actor_of(request), **settings)


@routes.patch(_LABEL, body=LabelSettings, gives=LabelSerializer)
def change_label(request: Request, pk: int, name: str, body: Data) -> Label:
    """Change how long a label keeps text, or whether it passes on context."""
    return retention.configure_label(_label(pk, name), actor_of(request), **body)


class ExpectedVersion(Input):
    version = Reference(Version, required=False, help_text="If the label is on another version, you get 409.")


@routes.delete(_LABEL, query=ExpectedVersion)
def remove_label(request: Request, pk: int, name: str, query: Data) -> None:
    """Remove a label."""
    label = _label(pk, name)
    versions.remove_label(label.tree, label.name, actor_of(request), seen_on=query.get("version"))


@routes.post(f"{_LABEL}rollback/", body=Seen, gives=LabelSerializer)
def roll_back_label(request: Request, pk: int, name: str, body: Data) -> Label:
    """Serve again what the label served before its last move."""
    return deployments.roll_back(_label(pk, name), actor_of(request), seen=body.get("deployment"))


class Candidate(Served):
    share = whole(1, 99, default=deployments.DEFAULT_SHARE, help_text="In percent of the requests.")


@routes.put(f"{_LABEL}candidate/", body=Candidate, gives=LabelSerializer)
def set_candidate(request: Request, pk: int, name: str, body: Data) -> Label:
    """Send a share of a label's requests to a candidate."""
    version, choice = _chosen(pk, body)
    return deployments.set_candidate(_label(pk, name), version, body["share"], actor_of(request), choice)


@routes.delete(f"{_LABEL}candidate/")
def end_candidate(request: Request, pk: int, name: str) -> None:
    """Send all of a label's requests to its own deployment again."""
    deployments.end_candidate(_label(pk, name), actor_of(request))


class SideBySide(s.Serializer):
    since = s.DateTimeField(help_text="The start of the hour in which the later of the two was made.")
    deployment = TrafficFigures()
    candidate = TrafficFigures(allow_null=True)


@routes.get(f"{_LABEL}traffic/", gives=SideBySide)
def get_label_traffic(request: Request, pk: int, name: str) -> Data:
    """Read the figures of a label's deployment and of its candidate, over the same time."""
    return figures.side_by_side(_label(pk, name))


class MoveDifference(s.Serializer):
    run_before = s.IntegerField(source="before.pk")
    run_after = s.IntegerField(source="after.pk")
    value = s.FloatField(source="difference.value", help_text="The gain in accuracy, from -1 to 1.")
    low = s.FloatField(source="difference.low", help_text="Of the 95% interval.")
    high = s.FloatField(source="difference.high")
    verdict = s.ChoiceField(("better", "worse", "cannot tell"), source="difference.verdict")
    paired_problems = s.IntegerField(source="difference.paired_problems")


class MovePreview(s.Serializer):
    measured = MoveDifference(
        allow_null=True, help_text="Null until both are evaluated on the same problems."
    )


@routes.post(f"{_LABEL}preview/", body=Served, gives=MovePreview, role=Role.VIEWER)
def preview_move(request: Request, pk: int, name: str, body: Data) -> dict[str, Any]:
    """Read the measured difference between what a label serves and what it would. Nothing is changed."""
    label, (version, choice) = _label(pk, name), _chosen(pk, body)
    return {"measured": moves.measured(label.deployment, deployments.planned(version, label, choice))}
