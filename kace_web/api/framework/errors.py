"""Formats every API error as `{"detail": "…"}`."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.urls import resolve
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from kace_web.rendering.errors import error_response
from solver.engine.text import clean

_MAX_MESSAGES = 10
_HINTS = {
    exceptions.NotAuthenticated: ' Send "Authorization: Bearer TOKEN". Create a token on your account page.',
    exceptions.UnsupportedMediaType: " Send application/json, or multipart/form-data for a file upload.",
}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    """Handles DRF's exceptions. InvalidInput is left to InvalidInputMiddleware, as on the pages."""
    if response := exception_handler(error, context):
        detail = " ".join(islice(_messages(response.data), _MAX_MESSAGES))
        response.data = {"detail": clean(detail + _HINTS.get(type(error), ""))}
    return response


def _messages(detail: Any, field: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            unnamed = name == api_settings.NON_FIELD_ERRORS_KEY
            yield from _messages(inner, field if unnamed else f"{field}.{name}".removeprefix("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _messages(inner, field)
    else:
        yield f"{field[:100]}: {detail[:300]}" if field else detail[:300]


@csrf_exempt
def unknown_address(request: HttpRequest) -> HttpResponse:
    """Answers 404, or adds a missing final slash. Django's own redirect would turn a POST into a GET."""
    if resolve(f"{request.path_info}/").func is not unknown_address:
        address = request.get_full_path(force_append_slash=True)
        return HttpResponsePermanentRedirect(address, preserve_request=True)
    return error_response(request, 404, "There is nothing at this address. /api/docs/ lists the operations.")
