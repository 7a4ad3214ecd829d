"""API operations to read measurements, and the effects of a tree's cards."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards.models import Tree
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, whole
from learner.measuring import effects
from learner.models import CardEffect, Measurement

routes = Routes("Card effects")


class BlockCounts(s.Serializer):
    block = s.CharField()
    pairs = s.IntegerField()
    fixed = s.IntegerField()
    broken = s.IntegerField()


class CardEffectSerializer(Row):
    verdict = s.ChoiceField(("better", "worse", "cannot tell"), help_text="With the card, or the change.")
    finding = s.CharField(help_text="The verdict as the pages put it, such as `hurts` or `not needed`.")
    summary = s.CharField(source="__str__")
    by_block = BlockCounts(many=True)

    class Meta:
        model = CardEffect
        fields = [*effects.PUBLISHED, "measurement", "card", "proposal", "summary"]


class MeasurementSerializer(Row):
    class Meta:
        model = Measurement
        fields = ["id", "job", "tree", "batch", "problems", "left_out", "created"]


class MeasurementDetail(MeasurementSerializer):
    effects = CardEffectSerializer(many=True, source="found", help_text="Empty until it has ended.")

    class Meta:
        model = Measurement
        fields = [*MeasurementSerializer.Meta.fields, "effects"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (measurement,) = super().load(ids)
        measurement.found = effects.of_measurement(measurement)
        return [measurement]


class MeasurementFilter(Paging):
    job = whole(required=False)
    tree = whole(required=False)


@routes.get("measurements/", query=MeasurementFilter, pages=MeasurementSerializer)
def list_measurements(request: Request, query: Data) -> QuerySet[Measurement]:
    """List measurements of card effects, newest first. Rounds make them too."""
    return Measurement.objects.filter(**query).order_by("-pk")


@routes.get("measurements/<int:pk>/", gives=MeasurementDetail)
def get_measurement(request: Request, pk: int) -> Measurement:
    """Read what a measurement found, for the texts as they were then."""
    return find(Measurement, pk)


class FindingFilter(Input):
    finding = s.ChoiceField(effects.FINDINGS, required=False)


@routes.get("trees/<int:pk>/effects/", query=FindingFilter, gives=CardEffectSerializer(many=True))
def get_card_effects(request: Request, pk: int, query: Data) -> list[CardEffect]:
    """Read the effect of each active card that was measured in its present text and place."""
    found = effects.worst_first(effects.of_cards(find(Tree, pk)).values())
    return [each for each in found if query.get("finding") in (None, each.finding)]
