"""The requests that /v1 has served, and their figures over time."""

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, numbers, whole
from kace_web.models import KeptText, ServedRequest
from kace_web.traffic import figures, retention

routes = Routes("Traffic")


class TrafficFigures(s.Serializer):
    requests = s.IntegerField()
    failed = s.IntegerField()
    calls = s.IntegerField()
    tokens = s.IntegerField()
    cost = s.FloatField(allow_null=True, help_text="Of the requests whose cost is known.")
    exits = s.DictField(child=s.IntegerField())
    late_share = s.FloatField(allow_null=True, help_text="Of the exits, those after ES.")
    split_share = s.FloatField(
        allow_null=True, help_text="Of the answers, those that not every attempt gave."
    )
    median_seconds = s.FloatField(allow_null=True, help_text="Of the requests that did not fail, within 5%.")
    p95_seconds = s.FloatField(allow_null=True)
    right = s.IntegerField(help_text="By the feedback.")
    wrong = s.IntegerField()


class TrafficStep(TrafficFigures):
    start = s.DateTimeField()


class Traffic(s.Serializer):
    total = TrafficFigures()
    step_hours = s.IntegerField()
    steps = TrafficStep(many=True)


class Owner(Input):
    tree = whole(required=False, source="tree_id")
    label = s.CharField(required=False)  # type: ignore[assignment]
    key = whole(required=False, source="key_id")


class TrafficQuery(Owner):
    days = whole(
        1, 366, default=figures.DEFAULT_DAYS, help_text="One day comes by the hour, and more by the day."
    )


@routes.get("traffic/", query=TrafficQuery, gives=Traffic)
def get_traffic(request: Request, query: Data) -> Data:
    """Read requests, spend, latency and exits over time."""
    return figures.over_time(**query)


class RequestSerializer(Row):
    cards = numbers(help_text="The numbers of the cards read.")

    class Meta:
        model = ServedRequest
        exclude = ["addition"]


class KeptTextSerializer(s.ModelSerializer):
    class Meta:
        model = KeptText
        exclude = ["request", "padding"]


class RequestDetail(RequestSerializer):
    text = KeptTextSerializer(allow_null=True, help_text="Null if it was not kept, or has been erased.")


class RequestFilter(Owner, Paging):
    completion_id = s.CharField(required=False)
    correct = s.BooleanField(required=False, help_text="What the feedback said.")
    failed = s.BooleanField(required=False)


@routes.get("requests/", query=RequestFilter, pages=RequestSerializer)
def list_requests(request: Request, query: Data) -> QuerySet[ServedRequest]:
    """List the requests to /v1, newest first."""
    if "failed" in query:
        query["status__gt" if query.pop("failed") else "status"] = 200
    return ServedRequest.objects.filter(**query).order_by("-pk")


@routes.get("requests/<int:pk>/", gives=RequestDetail)
def get_request(request: Request, pk: int) -> ServedRequest:
    """Read a request, with its text and feedback while they are kept."""
    return find(ServedRequest, pk)


@routes.post("requests/<int:pk>/erase/", gives=RequestDetail)
def erase_request(request: Request, pk: int) -> ServedRequest:
    """Erase a request's text now. Its figures stay, and so does a problem that was made of it."""
    retention.erase_now(served := find(ServedRequest, pk))
    return served
