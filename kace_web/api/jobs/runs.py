"""API operations for runs and their reports."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Paging, Row, bounds, find, numbers, texts, whole
from learner.measuring import reports
from solver.jobs.tallies import Tally
from solver.models import Run, Split

routes = Routes("Runs")


def accuracy_range() -> s.ListField:
    return bounds(
        allow_null=True,
        help_text="While traces have failed, `accuracy` is null, and this is what it would be if all of them "
        "were wrong, and if all were right.",
    )


class Score(s.Serializer):
    traces = s.IntegerField()
    correct = s.IntegerField()
    wrong = s.IntegerField()
    accuracy = s.FloatField(allow_null=True)
    accuracy_range = accuracy_range()


class BlockScore(Score):
    tier = s.CharField(help_text="The exit tier.")
    domain = s.CharField(help_text="Empty where no domain was needed.")


class MeanUse(s.Serializer):
    calls = s.FloatField()
    input_tokens = s.FloatField()
    output_tokens = s.FloatField()
    cost = s.FloatField(allow_null=True)


class JudgeUse(s.Serializer):
    """The judge's calls for the run's answers, new or reused. They are in none of its other figures."""

    calls = s.IntegerField()
    cost = s.FloatField(allow_null=True)


class Exposure(s.Serializer):
    """How many of the run's problems the tree was trained on, or has a card written from."""

    trained_on = s.IntegerField()
    card_sources = s.IntegerField()
    unknown_origin = numbers(help_text="The numbers of imported cards whose origin is unknown.")


class Report(s.Serializer):
    run = s.IntegerField()
    title = s.CharField()
    method = s.CharField()
    complete = s.BooleanField()
    accuracy = s.FloatField(
        allow_null=True, help_text="From 0 to 1. Null until it is complete, and while traces have failed."
    )
    interval = bounds(allow_null=True, help_text="The 95% interval. Null when `accuracy` is.")
    accuracy_range = accuracy_range()
    problems = s.IntegerField()
    repeats = s.IntegerField()
    traces = s.IntegerField(help_text="The number of graded traces.")
    failed = s.IntegerField(help_text="Traces whose model calls failed. They are neither right nor wrong.")
    calls_used = s.IntegerField()
    calls_paid = s.IntegerField(help_text="Calls sent to the endpoint, not answered from stored replies.")
    input_tokens = s.IntegerField()
    output_tokens = s.IntegerField()
    cost = s.FloatField(allow_null=True, help_text="The cost of all calls used. Null without prices.")
    judge = JudgeUse(allow_null=True, help_text="Null without a judge, and until it is complete.")
    for_each_problem = MeanUse()
    exits = s.DictField(child=s.IntegerField(), help_text="The number of traces for each exit tier.")
    by_tier = s.DictField(child=Score())
    by_domain = s.DictField(child=Score())
    by_subject = s.DictField(child=Score(), help_text="By the dataset's own labels, once complete.")
    by_block = BlockScore(many=True)
    attempts = s.IntegerField()
    cut_off = s.IntegerField()
    concordance = s.FloatField(
        allow_null=True, help_text="How well exit tiers predict solve rates. Needs two or more repeats."
    )
    exposure = Exposure(allow_null=True)
    set_uses = s.IntegerField(allow_null=True, help_text="Evaluations that have used this split.")
    warnings = texts()


class RunSerializer(Row):
    hash = s.CharField(source="snapshot_id", help_text="The hash of the tree that the run used.")
    tree = s.IntegerField(source="tree_run.tree_id", allow_null=True)
    version = s.IntegerField(source="tree_run.version_id", allow_null=True)
    dataset = s.IntegerField(
        source="evaluation.dataset_id", allow_null=True, help_text="Null unless the run is an evaluation."
    )
    split = s.CharField(source="evaluation.split", allow_null=True)
    complete = s.BooleanField()
    accuracy = s.SerializerMethodField(help_text="The share of its traces that are right, if none failed.")
    accuracy_range = s.SerializerMethodField(help_text="While traces have failed: what it could be.")

    class Meta:
        model = Run
        fields = [
            *("id", "job", "title", "method", "hash", "tree", "version", "dataset", "split", "repeats"),
            *("total", "solved", "failed", "complete", "accuracy", "accuracy_range", "calls_paid", "created"),
        ]

    def get_accuracy(self, run: Run) -> float | None:
        return None if run.failed else Tally.of(run).total.accuracy

    def get_accuracy_range(self, run: Run) -> list[float] | None:
        return Tally.of(run).total.accuracy_range(run.failed)

    @classmethod
    def rows(cls) -> QuerySet[Run]:
        return Run.objects.select_related("tree_run", "evaluation").defer("card_reads", "options", "report")


class RunDetail(RunSerializer):
    report = Report(source="findings")

    class Meta:
        model = Run
        fields = [*RunSerializer.Meta.fields, "report"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (run,) = super().load(ids)
        run.findings = reports.report(run)
        return [run]


class RunFilter(Paging):
    job = whole(required=False)
    method = s.CharField(required=False)
    tree = whole(required=False, source="tree_run__tree")
    version = whole(required=False, source="tree_run__version")
    dataset = whole(required=False, source="evaluation__dataset")
    split = s.ChoiceField(Split.values, required=False, source="evaluation__split")


@routes.get("runs/", query=RunFilter, pages=RunSerializer)
def list_runs(request: Request, query: Data) -> QuerySet[Run]:
    """List runs, newest first."""
    return Run.objects.filter(**query).order_by("-pk")


@routes.get("evaluations/", query=RunFilter, pages=RunSerializer)
def list_evaluations(request: Request, query: Data) -> QuerySet[Run]:
    """List the runs that are evaluations, leaving out training passes."""
    return list_runs(request, query).filter(evaluation__isnull=False)


@routes.get("runs/<int:pk>/", gives=RunDetail)
def get_run(request: Request, pk: int) -> Run:
    """Read a run and its report."""
    return find(Run, pk, "card_reads", "options")
