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
from kace_web.accounts import keys, tokens
from kace_web.models import Key, Role
from kace_web.server.async_response import AsyncResponse
from kace_web.v1 import feedback, serving, targets
from kace_web.v1.chat_format import ApiError
from kace_web.v1.errors import as_api_error, error_response
from kace_web.v1.targets import Caller
from solver.errors import InvalidInput

View = Callable[..., HttpResponseBase]


def _route(method: str, role: str) -> Callable[[View], View]:
    """Checks the method and the caller. Cookies are ignored, so a cross-site request cannot make calls."""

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
def models(request: HttpRequest, caller: Caller) -> HttpResponse:
    own = {"tree__keys": caller} if isinstance(caller, Key) and not caller.every_tree else {}
    labelled = (
        Label.objects.filter(**own)
        .order_by("tree__name", "name")
        .values_list("tree__name", "name", "version__created")
    )
    numbered = (
        Version.objects.filter(**own)
        .order_by("tree__name", "number")
        .values_list("tree__name", "number", "created")
    )
    listed = [
        _model(f"{tree}@{suffix}", created) for rows in (labelled, numbered) for tree, suffix, created in rows
    ]
    return JsonResponse({"object": "list", "data": listed})


@_route("GET", Role.VIEWER)
def model(request: HttpRequest, caller: Caller, name: str) -> HttpResponse:
    return JsonResponse(_model(name, targets.find(name, caller).version.created))


@_route("POST", Role.REVIEWER)
def completions(request: HttpRequest, caller: Caller) -> HttpResponseBase:
    served = serving.resolve(lambda: request.body, caller)
    return AsyncResponse(partial(serving.answer, served))


@_route("POST", Role.REVIEWER)
def take_feedback(request: HttpRequest, caller: Caller) -> HttpResponse:
    return JsonResponse(feedback.take(request.body, caller))


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return error_response(
        ApiError("KACE serves /v1/chat/completions, /v1/feedback and /v1/models.", 404, "unknown_url")
    )


def _model(name: str, created: datetime) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": int(created.timestamp()), "owned_by": "kace"}


def _caller(request: HttpRequest, role: str) -> Caller:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    if secret.startswith(keys.PREFIX) and (key := keys.for_secret(secret)):
        return key
    if not (user := tokens.user_for_token(secret)):
        message = "The API key is missing, unknown or revoked. Create one on KACE's Traffic page, under Keys."
        raise ApiError(message, 401, "invalid_api_key")
    if not user.has_role(role):
        raise ApiError(f"Asking and feedback need the {role} role, or a key. Yours is {user.role}.", 403)
    return user


urlpatterns = [
    path("chat/completions", completions),
    path("feedback", take_feedback),
    path("models", models),
    path("models/<path:name>", model),
    re_path("", unknown),
]
