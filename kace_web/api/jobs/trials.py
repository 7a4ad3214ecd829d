"""API operations to read trials and their results."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Paging, Row, find, whole
from kace_web.api.jobs.comparisons import Effect
from learner.measuring.trial_results import GROUPS, up_to_date
from learner.models import Trial

routes = Routes("Comparisons and trials")


class TrialGroup(Effect):
    name = s.ChoiceField(
        list(GROUPS), help_text="The problems that the card was written from, or others in its block."
    )
    problems = s.IntegerField()
    draws = s.IntegerField()
    right_without = s.IntegerField()
    right_with = s.IntegerField(help_text="With the change made: for a deprecation, with the card removed.")
    fixed = s.IntegerField()
    broken = s.IntegerField()
    run_without = s.IntegerField()
    run_with = s.IntegerField()


class TrialResult(s.Serializer):
    groups = TrialGroup(many=True)
    calls = s.IntegerField()
    tokens = s.IntegerField()
    cost = s.FloatField(allow_null=True)


class TrialSerializer(Row):
    result = TrialResult(allow_null=True, help_text="Null until it has ended.")
    outdated = s.BooleanField(help_text="The text or place that was tried has been changed since.")

    class Meta:
        model = Trial
        fields = ["id", "job", "card", "proposal", "result", "outdated", "created"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        found = {trial.pk: trial for trial in up_to_date(Trial.objects.filter(pk__in=ids))}
        return [found[pk] for pk in ids if pk in found]


class TrialFilter(Paging):
    job = whole(required=False)
    card = whole(required=False)
    proposal = whole(required=False)


@routes.get("trials/", query=TrialFilter, pages=TrialSerializer)
def list_trials(request: Request, query: Data) -> QuerySet[Trial]:
    """List trials, newest first."""
    return Trial.objects.filter(**query).order_by("-pk")


@routes.get("trials/<int:pk>/", gives=TrialSerializer)
def get_trial(request: Request, pk: int) -> Trial:
    """Read a trial."""
    return find(Trial, pk)
