"""Endpoints. All users may read them, and only admins change or test them. API keys are never returned."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Row, find, text, texts
from kace_web.api.trees.trees import NameFilter
from kace_web.models import Role
from solver import endpoints
from solver.models import Endpoint

routes = Routes("Endpoints")

_REQUIRED = ("name", "base_url", "model")
_SETTINGS = (*_REQUIRED, "concurrency", "timeout", "flex", *endpoints.SAMPLING, *endpoints.PRICES)
_MAX_KEY = 10_000


class EndpointSerializer(Row):
    extra_body = s.DictField()
    has_key = s.BooleanField()
    adaptations = texts(help_text="Parameters that the model has refused.")

    class Meta:
        model = Endpoint
        fields = ["id", *_SETTINGS, "has_key", "epoch", "adaptations", "created"]


class NewEndpoint(Input, s.ModelSerializer):
    api_key = text(_MAX_KEY, help_text="Write-only. Empty removes it, and so does a new base URL.")
    extra_body = s.DictField(required=False, help_text="More fields for every request.")

    class Meta:
        model = Endpoint
        fields = [*_SETTINGS, "api_key"]
        # `endpoints.save` checks that the name is unique, and raises a conflict.
        extra_kwargs: dict[str, Any] = {"name": {"validators": []}}


class EndpointChange(NewEndpoint):
    same_model = s.BooleanField(
        default=False,
        help_text="Keep reusing stored replies after a new URL or model name. May be sent afterwards.",
    )
    model_changed = s.BooleanField(
        default=False, help_text="Stop reusing stored replies: the name now serves another model."
    )

    class Meta:
        model = Endpoint
        fields = [*NewEndpoint.Meta.fields, "same_model", "model_changed"]
        extra_kwargs = {name: {"required": False, "validators": []} for name in _REQUIRED}


class Probe(s.Serializer):
    ok = s.BooleanField()
    message = s.CharField()
    models = texts(help_text="The models that the server offers, if the call failed.")


@routes.get("endpoints/", query=NameFilter, pages=EndpointSerializer)
def list_endpoints(request: Request, query: Data) -> QuerySet[Endpoint]:
    """List endpoints."""
    return Endpoint.objects.filter(**query).order_by("pk")


@routes.post("endpoints/", body=NewEndpoint, gives=EndpointSerializer, status=201, role=Role.ADMIN)
def create_endpoint(request: Request, body: Data) -> Endpoint:
    """Connect a model."""
    api_key = body.pop("api_key", None)
    return endpoints.save(Endpoint(**body), api_key=api_key)


@routes.post("endpoints/test/", body=NewEndpoint, gives=Probe, role=Role.ADMIN)
def test_settings(request: Request, body: Data) -> endpoints.Probe:
    """Test unsaved settings with one small paid call."""
    api_key = body.pop("api_key", None)
    return endpoints.probe(Endpoint(**body), api_key)


@routes.get("endpoints/<int:pk>/", gives=EndpointSerializer)
def get_endpoint(request: Request, pk: int) -> Endpoint:
    """Read an endpoint."""
    return find(Endpoint, pk)


@routes.patch("endpoints/<int:pk>/", body=EndpointChange, gives=EndpointSerializer, role=Role.ADMIN)
def change_endpoint(request: Request, pk: int, body: Data) -> Endpoint:
    """Change an endpoint.

    A new model or base URL stops the reuse of its stored replies, unless `same_model` is true.
    """
    endpoint = find(Endpoint, pk)
    for name in body.keys() & _SETTINGS:
        setattr(endpoint, name, body.pop(name))
    return endpoints.save(endpoint, **body)


@routes.delete("endpoints/<int:pk>/", role=Role.ADMIN)
def delete_endpoint(request: Request, pk: int) -> None:
    """Delete an endpoint that no unfinished job uses."""
    endpoints.delete(find(Endpoint, pk))


@routes.post("endpoints/<int:pk>/test/", gives=Probe, role=Role.ADMIN)
def test_endpoint(request: Request, pk: int) -> endpoints.Probe:
    """Test an endpoint with one small paid call."""
    return endpoints.probe(find(Endpoint, pk))
