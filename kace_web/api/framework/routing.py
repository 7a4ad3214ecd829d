"""Registers functions as API operations. Their serializers validate, render and generate the schema."""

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
    detail = s.CharField(help_text="A readable description of the error.")


_FILE_SCHEMAS = {"application/json": OpenApiTypes.OBJECT}
_READ_ERRORS = {
    400: "The request cannot be carried out. Nothing was changed.",
    401: "No valid token or login.",
    403: "The caller's role does not allow it.",
    404: "The object or page does not exist.",
}
_WRITE_ERRORS = _READ_ERRORS | {
    409: "The object changed since it was read, the name is taken, or its state does not allow this.",
    415: "The body's content type is not supported.",
}


class Pagination(PageNumberPagination):
    page_size = PAGE_SIZE
    page_size_query_param = "page_size"


class Routes:
    """A group of operations under one OpenAPI tag."""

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
        """A decorator. The function gets the request, URL arguments, and the validated `query` and `body`.

        It returns an object for the serializer `gives`, a queryset or ids to paginate and render with the
        serializer `pages`, or a download with one of the media types in `files`.
        """
        role, query = role or default_role(method), query or (Paging if pages else None)
        takes_query = query not in (None, Paging)
        status = status if gives or pages or files else 204
        responses: dict[Any, Any] = {
            (status, kind): _FILE_SCHEMAS.get(kind, OpenApiTypes.BINARY) for kind in files
        }
        responses = responses or {status: _page_serializer(pages) if pages else gives}
        for code, meaning in (_READ_ERRORS if method == "GET" else _WRITE_ERRORS).items():
            responses[code] = OpenApiResponse(Error, meaning)

        def register(function: Function) -> Function:
            summary, _, more = inspect.cleandoc(function.__doc__ or "").partition("\n")

            @extend_schema(
                operation_id=function.__name__,
                tags=[self.tag],
                summary=summary.removesuffix("."),
                description=f"{more.strip()}\n\nNeeds the {role} role.".strip(),
                parameters=[query] if query else [],
                request=body,
                responses=responses,
            )
            @requires(role)
            def handler(view: APIView, request: Request, **arguments: Any) -> HttpResponseBase:
                parameters = _validate(query or Input, request.query_params)
                if takes_query:
                    arguments["query"] = {
                        name: parameters[name] for name in parameters.keys() - {"page", "page_size"}
                    }
                if body:
                    arguments["body"] = _validate(body, request.data)
                result = function(request, **arguments)
                if files:
                    return result
                if pages:
                    return _paginate(request, result, pages)
                return Response(_serialize(result, gives), status)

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
    """Builds one view for each URL, merging the methods that different groups registered for it."""
    views: dict[str, dict[str, Any]] = defaultdict(dict)
    for routes in subjects:
        for address, parts in routes.views.items():
            views[address] |= parts
    classes: dict[str, type[APIView]] = {each: type("Operations", (APIView,), views[each]) for each in views}
    return [path(address, view.as_view()) for address, view in classes.items()]


def _validate(serializer_class: type[Input], data: Any) -> Data:
    serializer = serializer_class(data=data)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def _serialize(result: Any, serializer_class: Any) -> Any:
    if serializer_class is None:
        return None
    if isinstance(serializer_class, s.ListSerializer):
        return serializer_class.to_representation(result)
    if issubclass(serializer_class, Row):
        result = serializer_class.load([result.pk])[0]
    return serializer_class(result).data


def _paginate(request: Request, rows: Any, serializer_class: Any) -> Response:
    """Paginates the ids first, so that the database can skip earlier rows using only an index."""
    pages = Pagination()
    ids = rows.values_list("pk", flat=True) if isinstance(rows, QuerySet) else rows
    return pages.get_paginated_response(
        serializer_class(serializer_class.load(pages.paginate_queryset(ids, request)), many=True).data
    )


@cache
def _page_serializer(serializer_class: Any) -> type[s.Serializer]:
    fields = {
        "count": s.IntegerField(help_text="The total number of results."),
        "next": s.CharField(allow_null=True, help_text="The next page's address."),
        "previous": s.CharField(allow_null=True),
        "results": serializer_class(many=True),
    }
    return type(f"{serializer_class.__name__.removesuffix('Serializer')}Page", (s.Serializer,), fields)
