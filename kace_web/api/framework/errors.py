"""Every refusal is `{"detail": "…"}`, whichever layer it comes from."""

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

from kace_web.rendering.errors import refuse
from solver.engine.text import clean

_FAULTS_NAMED = 10
_HINTS = {
    exceptions.NotAuthenticated: ' Send "Authorization: Bearer TOKEN". `kace user token NAME` prints one.',
    exceptions.UnsupportedMediaType: " Send application/json, or multipart/form-data where files are taken.",
}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    """The framework's own errors. An InvalidInput goes on to the middleware that the pages use."""
    if response := exception_handler(error, context):
        detail = " ".join(islice(_faults(response.data), _FAULTS_NAMED))
        response.data = {"detail": clean(detail + _HINTS.get(type(error), ""))}
    return response


def _faults(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            unnamed = name == api_settings.NON_FIELD_ERRORS_KEY
            yield from _faults(inner, place if unnamed else f"{place}.{name}".removeprefix("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _faults(inner, place)
    else:
        yield f"{place[:100]}: {detail[:300]}" if place else detail[:300]


@csrf_exempt
def unknown_address(request: HttpRequest) -> HttpResponse:
    """Django's own redirect to a final slash would turn a POST into a GET."""
    if resolve(f"{request.path_info}/").func is not unknown_address:
        address = request.get_full_path(force_append_slash=True)
        return HttpResponsePermanentRedirect(address, preserve_request=True)
    return refuse(request, 404, "There is nothing at this address. /api/docs/ lists what there is.")
