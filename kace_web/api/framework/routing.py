"""Turns a function into an operation. The shapes that check and show its data also make its schema."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partialmethod
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers as s
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from kace_web.accounts.roles import requires
from kace_web.api.framework.access import default_role
from kace_web.api.framework.serializers import PAGE_SIZE, Data, Input, Paging, Row

Function = TypeVar("Function", bound=Callable[..., Any])


class Error(s.Serializer):
    detail = s.CharField(help_text="The cause, written for a person.")


_FILES = {"application/json": OpenApiTypes.OBJECT}
_READ_REFUSALS = {
    400: "The request cannot be carried out. Nothing was changed.",
    401: "No valid token or login.",
    403: "The caller's role does not allow it.",
    404: "No such thing, or no such page.",
}
_WRITE_REFUSALS = _READ_REFUSALS | {
    409: "Somebody changed it first, or its state does not allow this.",
    415: "The body has another content type.",
}


class Pages(PageNumberPagination):
    page_size = PAGE_SIZE
    page_size_query_param = "page_size"


class Routes:
    """The operations of one subject."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.views: dict[str, dict[str, Any]] = defaultdict(dict)

    def add(
        self,
        method: str,
        address: str,
        *,
        query: type[Input] | None = None,
        body: type[Input] | None = None,
        upload: bool = False,
        gives: Any = None,
        pages: Any = None,
        files: Iterable[str] = (),
        status: int = 200,
        role: str | None = None,
    ) -> Callable[[Function], Function]:
        """The function takes the request, the address's parts, and the checked `query` and `body`.

        It returns what `gives` shows, the rows or ids of which `pages` shows a page, or a response with
        one of the media types in `files`.
        """
        role, query = role or default_role(method), query or (Paging if pages else None)
        takes_query = query not in (None, Paging)
        status = status if gives or pages or files else 204
        answers: dict[Any, Any] = {(status, kind): _FILES.get(kind, OpenApiTypes.BINARY) for kind in files}
        answers = answers or {status: _page_of(pages) if pages else gives}
        for code, meaning in (_READ_REFUSALS if method == "GET" else _WRITE_REFUSALS).items():
            answers[code] = OpenApiResponse(Error, meaning)

        def register(function: Function) -> Function:
            summary, _, more = inspect.cleandoc(function.__doc__ or "").partition("\n")

            @extend_schema(
                operation_id=function.__name__,
                tags=[self.tag],
                summary=summary.removesuffix("."),
                description=f"{more.strip()}\n\nNeeds the {role} role.".strip(),
                parameters=[query] if query else [],
                request=body,
                responses=answers,
            )
            @requires(role)
            def handler(view: APIView, request: Request, **given: Any) -> HttpResponseBase:
                asked = _checked(query or Input, request.query_params)
                if takes_query:
                    given["query"] = {name: asked[name] for name in asked.keys() - {"page", "page_size"}}
                if body:
                    given["body"] = _checked(body, request.data)
                result = function(request, **given)
                if files:
                    return result
                return _page(request, result, pages) if pages else Response(_shown(result, gives), status)

            self.views[address][method.lower()] = handler
            if upload:
                self.views[address]["parser_classes"] = [MultiPartParser]
            return function

        return register

    get = partialmethod(add, "GET")
    post = partialmethod(add, "POST")
    put = partialmethod(add, "PUT")
    patch = partialmethod(add, "PATCH")
    delete = partialmethod(add, "DELETE")


def urlpatterns_of(subjects: Iterable[Routes]) -> list[URLPattern]:
    """One view for each address, whose methods may belong to different subjects."""
    views: dict[str, dict[str, Any]] = defaultdict(dict)
    for routes in subjects:
        for address, parts in routes.views.items():
            views[address] |= parts
    classes: dict[str, type[APIView]] = {each: type("Operations", (APIView,), views[each]) for each in views}
    return [path(address, view.as_view()) for address, view in classes.items()]


def _checked(shape: type[Input], data: Any) -> Data:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def _shown(result: Any, shape: Any) -> Any:
    if shape is None:
        return None
    if isinstance(shape, s.ListSerializer):
        return shape.to_representation(result)
    return shape(shape.load([result.pk])[0] if issubclass(shape, Row) else result).data


def _page(request: Request, rows: Any, shape: Any) -> Response:
    """Paging over ids alone lets a late page skip the rows before it in an index."""
    pages = Pages()
    ids = rows.values_list("pk", flat=True) if isinstance(rows, QuerySet) else rows
    return pages.get_paginated_response(
        shape(shape.load(pages.paginate_queryset(ids, request)), many=True).data
    )


@cache
def _page_of(shape: Any) -> type[s.Serializer]:
    fields = {
        "count": s.IntegerField(help_text="On all pages."),
        "next": s.CharField(allow_null=True, help_text="The next page's address."),
        "previous": s.CharField(allow_null=True),
        "results": shape(many=True),
    }
    return type(f"{shape.__name__.removesuffix('Serializer')}Page", (s.Serializer,), fields)
