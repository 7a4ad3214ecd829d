"""The /v1 routes, which serve every frozen version as a model to OpenAI-compatible clients."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from functools import wraps
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from cards import versions
from cards.models import Label, Version
from kace_web.accounts import tokens
from kace_web.models import Role
from kace_web.v1.chat_format import ApiError, ChatResponse, event, parse_chat_request
from kace_web.v1.live_solve import RETRY_AFTER, LiveSolve, TooManySolves, endpoint_for, streamed
from solver import endpoints
from solver.engine.llm.calls import EndpointError, Fault
from solver.engine.result import Result
from solver.errors import InvalidInput
from solver.models import Endpoint

View = Callable[..., HttpResponseBase]


def _route(method: str, role: str) -> Callable[[View], View]:
    """Checks the method and the token. Cookies are ignored, so a cross-site request cannot make calls."""

    def guard(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        def guarded(request: HttpRequest, **parts: str) -> HttpResponseBase:
            try:
                _check_token(request, role)
                if request.method != method:
                    return _error_response(ApiError(f"Use {method} here.", 405), Allow=method)
                return view(request, **parts)
            except (InvalidInput, TooManySolves, EndpointError, RequestDataTooBig) as error:
                return _error_response(_as_api_error(error))

        return guarded

    return guard


@_route("GET", Role.VIEWER)
def models(request: HttpRequest) -> HttpResponse:
    labelled = Label.objects.order_by("tree__name", "name").values_list(
        "tree__name", "name", "version__created"
    )
    numbered = Version.objects.order_by("tree__name", "number").values_list("tree__name", "number", "created")
    listed = [
        _model(f"{tree}@{suffix}", created) for rows in (labelled, numbered) for tree, suffix, created in rows
    ]
    return JsonResponse({"object": "list", "data": listed})


@_route("GET", Role.VIEWER)
def model(request: HttpRequest, name: str) -> HttpResponse:
    return JsonResponse(_model(name, _resolve(name)[0].created))


@_route("POST", Role.REVIEWER)
def completions(request: HttpRequest) -> HttpResponseBase:
    chat = parse_chat_request(request.body)
    version, endpoint = _resolve(chat.model)
    endpoint = endpoint or endpoint_for(version.tree, chat.model.rstrip("/"))
    response = ChatResponse(str(version), version.snapshot_id, endpoint.name)
    solve = LiveSolve(request, versions.content_of(version), endpoint, chat.problem)
    if chat.stream:
        return streamed(_events(solve, response, chat.stream_usage), solve, "text/event-stream")
    with closing(solve):
        for _ in solve.steps():  # Wait until it ends or the client disconnects.
            pass
        solution = solve.solution()
    # 499 (client closed the request) appears only in the log.
    return JsonResponse(response.completion(Result.of(solution))) if solution else HttpResponse(status=499)


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return _error_response(ApiError("KACE serves /v1/chat/completions and /v1/models.", 404, "unknown_url"))


def _events(solve: LiveSolve, response: ChatResponse, with_usage: bool) -> Iterator[str]:
    """Server-sent events. The winning attempt is known only at the end, so comments are sent until then."""
    yield response.first_event()
    for _ in solve.steps():
        yield ": solving\n\n"
    try:
        if solution := solve.solution():
            yield response.last_events(Result.of(solution), with_usage=with_usage)
    except EndpointError as error:
        yield event(_as_api_error(error).body)


def _resolve(name: str) -> tuple[Version, Endpoint | None]:
    """Parses "tree@prod" or "tree@prod/endpoint". Tree names contain no "@", and labels no "/"."""
    tree, at, rest = name.partition("@")
    suffix, _, endpoint = rest.partition("/")
    try:
        return versions.resolve(tree + at + suffix), endpoints.find(endpoint) if endpoint else None
    except InvalidInput as error:
        raise ApiError(str(error), 404, "model_not_found", "model") from None


def _model(name: str, created: datetime) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": int(created.timestamp()), "owned_by": "kace"}


def _check_token(request: HttpRequest, role: str) -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    user = tokens.user_for_token(token.strip()) if scheme.lower() == "bearer" else None
    if user is None:
        message = "Give a KACE token as the API key. Create one on your account page."
        raise ApiError(message, 401, "invalid_api_key")
    if not user.has_role(role):
        raise ApiError(f"Solving spends money, so it needs the {role} role. Yours is {user.role}.", 403)


def _as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case TooManySolves():
            return ApiError(str(error), 429, "rate_limit_exceeded")
        case RequestDataTooBig():
            return ApiError("The request is too large. Send a shorter problem.", 413)
        case EndpointError(fault=Fault.TOO_LONG):
            return ApiError(str(error), 400, "context_length_exceeded", "messages")
        case EndpointError(fault=Fault.FILTERED):
            return ApiError(str(error), 400, "content_filter", "messages")
        case EndpointError():
            return ApiError(f"The solver's endpoint failed. {error}", 502, "endpoint_failed")
    return ApiError(str(error))


def _error_response(error: ApiError, **headers: str) -> HttpResponse:
    # The endpoint has been retried already. A client that tried again would pay for the earlier tiers again.
    extra = {401: {"WWW-Authenticate": "Bearer"}, 429: RETRY_AFTER, 502: {"X-Should-Retry": "false"}}
    return JsonResponse(error.body, status=error.status, headers=headers | extra.get(error.status, {}))


urlpatterns = [
    path("chat/completions", completions),
    path("models", models),
    path("models/<path:name>", model),
    re_path("", unknown),
]
