"""Downloading a version, and its printable handbook."""

from collections.abc import Iterator

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_safe

from cards import versions
from cards.actors import Actor
from cards.exchange import exports
from cards.models import Version
from kace_web.accounts.roles import public, user_of
from kace_web.rendering.downloads import download
from solver.engine.export import json_schema

_BLOCKS_PLACEHOLDER = "<!-- blocks -->"
_CARDS_AT_A_TIME = 25


@require_safe
def version_export(request: HttpRequest, pk: int) -> HttpResponseBase:
    version = get_object_or_404(Version.objects.select_related("tree"), pk=pk)
    format = request.GET.get("format", "json")
    if format == "html":
        return _printable(request, version)
    file = exports.export_file(version, format, with_problems=request.GET.get("problems") == "1")
    exports.record_export(version, Actor(user_of(request).username))
    return download(file.chunks, file.name, file.content_type)


def _printable(request: HttpRequest, version: Version) -> StreamingHttpResponse:
    content = versions.content_of(version)
    blocks = exports.blocks(content)
    page = render_to_string(
        "exports/handbook.html", {"version": version, "content": content, "blocks": blocks}, request
    )
    top, _, bottom = page.partition(_BLOCKS_PLACEHOLDER)

    def parts() -> Iterator[str]:
        yield top
        for number, (block, cards) in enumerate(blocks, 1):
            for start in range(0, len(cards), _CARDS_AT_A_TIME):
                some = cards[start : start + _CARDS_AT_A_TIME]
                heading = block if start == 0 else None
                yield render_to_string(
                    "exports/cards.html", {"place": heading, "number": number, "cards": some}
                )
        yield bottom

    return StreamingHttpResponse(parts())


@public
@require_safe
def export_schema(request: HttpRequest) -> HttpResponse:
    return JsonResponse(json_schema(), json_dumps_params={"indent": 2})


urlpatterns = [
    path("versions/<int:pk>/export/", version_export, name="version_export"),
    path("export.schema.json", export_schema, name="export_schema"),
]
