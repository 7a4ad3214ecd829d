"""The OpenAPI schema, and the page that shows it."""

from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from rest_framework.decorators import api_view, schema
from rest_framework.request import Request
from rest_framework.response import Response


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "kace_web.api.framework.access.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "Create a token on your account page."}


def describe_requests(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Marks request bodies as rejecting unknown fields, which `serializers.Input` enforces."""
    for name, component in result["components"]["schemas"].items():
        if name.endswith("Request"):
            component["additionalProperties"] = False
    # Without an example, the docs page would prefill the largest allowed caps.
    result["components"]["schemas"]["CapsRequest"]["examples"] = [{"calls": 100}]
    return result


@cache
def document() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@api_view()
@schema(None)
def index(request: Request) -> Response:
    return Response({name: request.build_absolute_uri(reverse(f"api_{name}")) for name in ("docs", "schema")})


@api_view()
@schema(None)
def openapi(request: Request) -> Response:
    return Response(document())


@login_required
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
