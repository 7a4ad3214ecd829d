"""What comparisons and reproductions found. Each has the id of its job."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, find, numbers
from kace_web.api.jobs.jobs import JobSerializer, StateFilter
from kace_web.api.jobs.runs import Report
from kace_web.rendering.downloads import download
from learner.job_kinds import COMPARING_KINDS, compared_arms
from learner.measuring import comparisons, tables
from solver.errors import NotFound
from solver.models import Job

routes = Routes("Comparisons and trials")

_TABLES = {"md": "text/markdown", "csv": "text/csv"}


class Effect(s.Serializer):
    value = s.FloatField(help_text="The gain in accuracy, from -1 to 1.")
    low = s.FloatField(help_text="Of the 95% interval.")
    high = s.FloatField()
    p_value = s.FloatField()
    verdict = s.ChoiceField(("better", "worse", "cannot tell"))
    problems_needed = s.IntegerField(allow_null=True, help_text="To show a difference of this size.")
    dropped_pairs = s.IntegerField(help_text="The endpoint or the grader failed on one side.")


class Flip(s.Serializer):
    problem = s.IntegerField()
    text = s.CharField(help_text="Its beginning.")
    before = s.FloatField(help_text="The share of repeats that the first arm got right.")
    after = s.FloatField()
    trace_before = s.IntegerField()
    trace_after = s.IntegerField()
    cards = numbers(help_text="The numbers of the differing cards that this arm read.")
    base_cards = numbers(help_text="Those that the first arm read, by their numbers in its tree.")


class DifferingCard(s.Serializer):
    number = s.IntegerField(help_text="In this arm's tree, or if it was removed in the first arm's.")
    base_number = s.IntegerField(allow_null=True, help_text="In the first arm's tree.")
    read = s.BooleanField(help_text="Whether either arm read it at all.")
    title = s.CharField()
    change = s.ChoiceField(("added", "removed", "changed"))


class Difference(Effect):
    paired_problems = s.IntegerField()
    gained_count = s.IntegerField()
    lost_count = s.IntegerField()
    gained = Flip(many=True, help_text=f"At most {comparisons.FLIPS_KEPT}.")
    lost = Flip(many=True)
    cards = DifferingCard(many=True)


class ArmResult(Report):
    arm = s.CharField()
    difference = Difference(allow_null=True, help_text="From the first arm, once both are complete.")
    paper_difference = s.FloatField(allow_null=True, help_text="In a reproduction: the paper's, in points.")


class ComparisonSerializer(JobSerializer):
    arms = ArmResult(many=True, help_text="Those started so far.")
    caveat = s.CharField()

    class Meta:
        model = Job
        fields = [*JobSerializer.Meta.fields, "arms", "caveat"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (job,) = super().load(ids)
        result = compared_arms(job)
        job.arms, job.caveat = result.rows, result.caveat
        return [job]


@routes.get("comparisons/", query=StateFilter, pages=JobSerializer)
def list_comparisons(request: Request, query: Data) -> QuerySet[Job]:
    """List comparisons and reproductions, newest first."""
    return Job.objects.filter(kind__in=COMPARING_KINDS, **query).order_by("-pk")


@routes.get("comparisons/<int:pk>/", gives=ComparisonSerializer)
def get_comparison(request: Request, pk: int) -> Job:
    """Read each arm's report, and its difference from the first."""
    job = find(Job, pk)
    if job.kind not in COMPARING_KINDS:
        raise NotFound(f"Job {pk} is not a comparison or a reproduction.")
    return job


class TableChoice(Input):
    format = s.ChoiceField(list(_TABLES), default="md")


@routes.get("comparisons/<int:pk>/export/", query=TableChoice, files=_TABLES.values())
def export_comparison(request: Request, pk: int, query: Data) -> StreamingHttpResponse:
    """Download a comparison as a table."""
    (job,), format = ComparisonSerializer.load([get_comparison(request, pk).pk]), query["format"]
    table = tables.csv(job.arms) if format == "csv" else tables.markdown(job.arms, job.caveat)
    return download(table, f"comparison-{pk}.{format}", _TABLES[format])
