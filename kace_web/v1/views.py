"""The /v1 routes, which serve every frozen version as a model to OpenAI-compatible clients."""

from collections.abc import Callable
from datetime import datetime
from functools import partial, wraps
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from cards.models import Label, Version
from kace_web.accounts import tokens
from kace_web.models import Role, User
from kace_web.server.async_response import AsyncResponse
from kace_web.v1 import serving
from kace_web.v1.chat_format import ApiError, parse_chat_request
from kace_web.v1.errors import as_api_error, error_response
from solver.errors import InvalidInput

View = Callable[..., HttpResponseBase]


def _route(method: str, role: str) -> Callable[[View], View]:
    """Checks the method and the token. Cookies are ignored, so a cross-site request cannot make calls."""

    def guard(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        def guarded(request: HttpRequest, **parts: str) -> HttpResponseBase:
            try:
                caller = _caller(request, role)
                if request.method != method:
                    return error_response(ApiError(f"Use {method} here.", 405), Allow=method)
                return view(request, caller, **parts)
            except (InvalidInput, RequestDataTooBig) as error:
                return error_response(as_api_error(error))

        return guarded

    return guard


@_route("GET", Role.VIEWER)
def models(request: HttpRequest, caller: User) -> HttpResponse:
    labelled = Label.objects.order_by("tree__name", "name").values_list(
        "tree__name", "name", "version__created"
    )
    numbered = Version.objects.order_by("tree__name", "number").values_list("tree__name", "number", "created")
    listed = [
        _model(f"{tree}@{suffix}", created) for rows in (labelled, numbered) for tree, suffix, created in rows
    ]
    return JsonResponse({"object": "list", "data": listed})


@_route("GET", Role.VIEWER)
def model(request: HttpRequest, caller: User, name: str) -> HttpResponse:
    return JsonResponse(_model(name, serving.find_model(name)[0].created))


@_route("POST", Role.REVIEWER)
def completions(request: HttpRequest, caller: User) -> HttpResponseBase:
    served = serving.resolve(parse_chat_request(request.body), caller)
    return AsyncResponse(partial(serving.answer, served))


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return error_response(ApiError("KACE serves /v1/chat/completions and /v1/models.", 404, "unknown_url"))


def _model(name: str, created: datetime) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": int(created.timestamp()), "owned_by": "kace"}


def _caller(request: HttpRequest, role: str) -> User:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    user = tokens.user_for_token(token.strip()) if scheme.lower() == "bearer" else None
    if user is None:
        message = "Give a KACE token as the API key. Create one on your account page."
        raise ApiError(message, 401, "invalid_api_key")
    if not user.has_role(role):
        raise ApiError(f"Solving spends money, so it needs the {role} role. Yours is {user.role}.", 403)
    return user


urlpatterns = [
    path("chat/completions", completions),
    path("models", models),
    path("models/<path:name>", model),
    re_path("", unknown),
]
