"""Traces: how each problem was solved, attempt by attempt."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, numbers, text, whole
from kace_web.rendering.downloads import download
from learner.measuring import trace_exports
from solver.datasets.exporting import MEDIA_TYPES
from solver.engine.policy import EXITS, reading_of
from solver.models import Attempt, Problem, Run, Snapshot, Trace

routes = Routes("Runs")


class TraceSerializer(Row):
    cards = s.DictField(child=numbers(), help_text="For each tier reached, the numbers of the cards read.")

    class Meta:
        model = Trace
        fields = [
            *("id", "run", "problem", "repeat", "state", "tier", "domain", "domain_unread", "answer"),
            *("correct", "undecided", "attempt_count", "votes", "cut_off", "calls", "input_tokens"),
            *("output_tokens", "cost", "cards", "error"),
        ]


class AttemptSerializer(Row):
    correct = s.BooleanField(allow_null=True, help_text="Null if the attempt gave no answer.")
    text = s.CharField(source="reply.text")
    thinking = s.CharField(source="reply.thinking")
    pruned = s.BooleanField(help_text="The reply was removed to make space, so its texts are empty.")
    finish = s.CharField(source="reply.finish")
    model = s.CharField(source="reply.model", help_text="The name that the server reported.")
    input_tokens = s.IntegerField(source="reply.input_tokens", allow_null=True)
    output_tokens = s.IntegerField(source="reply.output_tokens", allow_null=True)

    class Meta:
        model = Attempt
        fields = [
            *("number", "tier", "answer", "correct", "reason", "guessed", "group", "finish", "model"),
            *("input_tokens", "output_tokens", "text", "thinking", "pruned"),
        ]


class TraceDetail(TraceSerializer):
    problem_text = s.CharField(source="problem.text")
    correct_answer = s.CharField(source="problem.answer")
    attempts = AttemptSerializer(many=True, source="attempts_with_replies")

    class Meta:
        model = Trace
        fields = [*TraceSerializer.Meta.fields, "problem_text", "correct_answer", "attempts"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (trace,) = super().load(ids)
        trace.attempts_with_replies = list(trace.attempts.select_related("reply"))
        return [trace]


class TraceChoice(Input):
    outcome = s.ChoiceField(list(trace_exports.OUTCOMES), required=False)
    tier = s.ChoiceField(EXITS, required=False, help_text="The exit tier.")
    domain = s.CharField(required=False)
    problem = whole(required=False)
    search = text(trace_exports.MAX_SEARCH, help_text="Text to search for in the problem.")


class TraceFilter(Paging, TraceChoice):
    pass


class TraceExport(TraceChoice):
    format = s.ChoiceField(
        list(MEDIA_TYPES), default="jsonl", help_text="Only JSON Lines includes the attempts."
    )


@routes.get("runs/<int:pk>/traces/", query=TraceFilter, pages=TraceSerializer)
def list_traces(request: Request, pk: int, query: Data) -> QuerySet[Trace]:
    """List a run's traces."""
    return trace_exports.filtered(find(Run, pk, "card_reads", "options"), **query)


@routes.get("runs/<int:pk>/export/", query=TraceExport, files=MEDIA_TYPES.values())
def export_traces(request: Request, pk: int, query: Data) -> StreamingHttpResponse:
    """Download a run's traces."""
    format = query.pop("format")
    write = trace_exports.csv if format == "csv" else trace_exports.jsonl
    return download(write(list_traces(request, pk, query)), f"run-{pk}-traces.{format}", MEDIA_TYPES[format])


@routes.get("problems/<int:pk>/traces/", pages=TraceSerializer)
def list_problem_traces(request: Request, pk: int) -> QuerySet[Trace]:
    """List a problem's traces in all runs, newest first."""
    return find(Problem, pk).traces.order_by("-pk")


@routes.get("traces/<int:pk>/", gives=TraceDetail)
def get_trace(request: Request, pk: int) -> Trace:
    """Read a trace, with the whole text of each attempt."""
    return find(Trace, pk)


class Prompt(s.Serializer):
    tier = s.CharField(help_text="Empty for methods with no tiers.")
    prompt = s.CharField()


@routes.get("traces/<int:pk>/prompts/", gives=Prompt(many=True))
def list_prompts(request: Request, pk: int) -> list[Data]:
    """See what the solver was sent at each tier that a trace reached."""
    trace = find(Trace, pk)
    content, tiers = Snapshot.load(trace.run.snapshot_id), trace.attempts.values_list("tier", flat=True)
    sent = {
        tier: reading_of(trace.run.method).messages(content, trace.cards_read(tier), trace.problem.text)
        for tier in tiers
    }
    return [{"tier": tier, "prompt": messages[0]["content"]} for tier, messages in sent.items()]
