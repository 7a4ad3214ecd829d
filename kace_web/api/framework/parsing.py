"""Request body parsing and content negotiation."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

MAX_DEPTH = 32


class ShallowJSONParser(JSONParser):
    """Rejects deeply nested JSON, on which Python and each database would fail at different depths."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            data = super().parse(stream, media_type)
            if _within_depth(data, MAX_DEPTH):
                return data
        except RecursionError:
            pass
        raise ParseError(f"The JSON is nested more than {MAX_DEPTH} levels deep.")


def _within_depth(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_within_depth(each, levels - 1) for each in inner)


class IgnoreAccept(DefaultContentNegotiation):
    """Ignores the Accept header, so that `Accept: text/csv` on a download does not cause a 406."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
