"""API operations to read, continue and undo rounds, and to read the learning curve."""

from collections.abc import Sequence
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from rest_framework import serializers as s
from rest_framework.request import Request

from cards.models import Batch, Tree, Version
from kace_web.api.framework.access import actor_of, name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, numbers, whole
from kace_web.api.jobs.runs import accuracy_range
from kace_web.api.trees.versions import VersionSerializer
from learner.measuring import curves
from learner.models import Consultation, Diagnosis, Round
from learner.teaching import rounds, undoing
from solver.models import Job

routes = Routes("Rounds")


class RoundSerializer(Row):
    state = s.ChoiceField(Job.State.values, source="job.state", help_text="The state of its job.")
    undone = s.DateTimeField(allow_null=True, help_text="When its changes to the cards were undone.")

    class Meta:
        model = Round
        fields = [
            *("id", "tree", "number", "job", "state", "phase"),
            *("first_pass", "second_pass", "baseline", "validation", "undone", "created"),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Round]:
        batches = Batch.objects.filter(tree=OuterRef("tree"), round_number=OuterRef("number"))
        undone = batches.filter(undone__isnull=False).values("undone")[:1]
        return Round.objects.select_related("job").annotate(undone=Subquery(undone))


class Flips(s.Serializer):
    """Problems whose outcome changed between the two passes. Some change by chance, without any card."""

    wrong_before = s.IntegerField()
    now_right = s.IntegerField()
    right_before = s.IntegerField()
    now_wrong = s.IntegerField()


class RoundDetail(RoundSerializer):
    flips = Flips(allow_null=True)
    notes = s.DictField(help_text="What the teacher and the curator were shown, and what was skipped.")

    class Meta:
        model = Round
        fields = [*RoundSerializer.Meta.fields, "flips", "notes"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (found,) = super().load(ids)
        found.flips = curves.flips(found)
        found.notes.pop("flips", None)
        return [found]


class RoundFilter(Paging):
    tree = whole(required=False)
    job = whole(required=False)
    number = whole(required=False)
    phase = s.ChoiceField(Round.Phase.values, required=False)


@routes.get("rounds/", query=RoundFilter, pages=RoundSerializer)
def list_rounds(request: Request, query: Data) -> QuerySet[Round]:
    """List rounds, newest first."""
    return Round.objects.filter(**query).order_by("-pk")


@routes.get("rounds/<int:pk>/", gives=RoundDetail)
def get_round(request: Request, pk: int) -> Round:
    """Read a round. Its passes and validations are runs."""
    return find(Round, pk)


class Review(Input):
    phase = s.ChoiceField(
        (Round.Phase.REVIEW_ADD.value, Round.Phase.REVIEW_REFINE.value),
        required=False,
        help_text="The review phase to end. Give it so that a repeated request cannot end the next review.",
    )


@routes.post("rounds/<int:pk>/continue/", body=Review, gives=RoundDetail)
def continue_round(request: Request, pk: int, body: Data) -> Round:
    """End a review. Proposals left undecided stay pending, and the solver does not read them."""
    waiting = find(Round, pk)
    waiting.phase = body.get("phase", waiting.phase)
    rounds.continue_round(waiting, name_of(request))
    return waiting


class Undone(s.Serializer):
    undone = numbers(help_text="The numbers of the cards that were reverted.")
    kept = numbers(help_text="The numbers of the cards not reverted, because they hold other changes too.")
    method = s.CharField(allow_null=True, help_text="The tree's method, if the round had changed it.")


@routes.post("rounds/<int:pk>/undo/", gives=Undone)
def undo_round(request: Request, pk: int) -> undoing.RoundUndone:
    """Undo what a round changed in the cards and the method. A second call takes only what is new."""
    found = find(Round, pk)
    return undoing.undo_round(found.tree, found.number, actor_of(request))


class ConsultationSerializer(Row):
    class Meta:
        model = Consultation
        fields = ["id", "role", "block", "part", "prompt", "reply", "fault", "proposed"]


@routes.get("rounds/<int:pk>/consultations/", pages=ConsultationSerializer)
def list_consultations(request: Request, pk: int) -> QuerySet[Consultation]:
    """List what the teacher and the curator were asked, with their raw replies."""
    return find(Round, pk).consultations.order_by("pk")


class DiagnosisSerializer(Row):
    class Meta:
        model = Diagnosis
        fields = ["id", "trace", "attempt_number", "step", "mistake", "cause", "topic", "card_number"]


@routes.get("rounds/<int:pk>/diagnoses/", pages=DiagnosisSerializer)
def list_diagnoses(request: Request, pk: int) -> QuerySet[Diagnosis]:
    """List where and why the teacher found that each failure went wrong."""
    return find(Round, pk).diagnoses.order_by("pk")


class Point(s.Serializer):
    name = s.CharField(source="label")
    run = s.IntegerField(source="run.pk")
    accuracy = s.FloatField(allow_null=True)
    accuracy_range = accuracy_range()
    low = s.FloatField(help_text="The lower end of the 95% interval, or of `accuracy_range`.")
    high = s.FloatField()
    solver = s.CharField(help_text="The endpoint. Rounds with another solver than the last are left out.")
    best = s.BooleanField(help_text="Whether it is the highest point, whose accuracy is optimistic.")


@routes.get("trees/<int:pk>/curve/", gives=Point(many=True))
def get_learning_curve(request: Request, pk: int) -> list[curves.Point]:
    """Read a tree's accuracy on its validation set, round by round."""
    return curves.learning_curve(find(Tree, pk))


class PointChoice(Input):
    run = whole(help_text="The `run` of a point on the curve.")


@routes.post("trees/<int:pk>/curve/freeze/", body=PointChoice, gives=VersionSerializer, status=201)
def freeze_point(request: Request, pk: int, body: Data) -> Version:
    """Freeze the tree as it was at a point of its learning curve."""
    return curves.freeze_point(find(Tree, pk), body["run"], actor_of(request))
