"""/v1: every frozen version as a model for OpenAI's clients."""

from collections import deque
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
from kace_web.v1.chat_format import ChatResponse, Refusal, event, read_question
from kace_web.v1.live_solve import RETRY_AFTER, Busy, LiveSolve, endpoint_for, streamed
from solver import endpoints
from solver.engine.llm.calls import EndpointError, Fault
from solver.engine.result import Result
from solver.errors import InvalidInput
from solver.models import Endpoint

View = Callable[..., HttpResponseBase]


def _route(method: str, role: str) -> Callable[[View], View]:
    """Only a token counts, never a cookie, so no other site's page can spend money here."""

    def guard(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        def guarded(request: HttpRequest, **parts: str) -> HttpResponseBase:
            try:
                _check_token(request, role)
                if request.method != method:
                    return _refuse(Refusal(f"Use {method} here.", 405), Allow=method)
                return view(request, **parts)
            except (InvalidInput, Busy, EndpointError, RequestDataTooBig) as error:
                return _refuse(_refusal(error))

        return guarded

    return guard


@_route("GET", Role.VIEWER)
def models(request: HttpRequest) -> HttpResponse:
    labelled = Label.objects.order_by("tree__name", "name").values_list(
        "tree__name", "name", "version__created"
    )
    numbered = Version.objects.order_by("tree__name", "number").values_list("tree__name", "number", "created")
    listed = [
        _model(f"{tree}@{mark}", created) for rows in (labelled, numbered) for tree, mark, created in rows
    ]
    return JsonResponse({"object": "list", "data": listed})


@_route("GET", Role.VIEWER)
def model(request: HttpRequest, name: str) -> HttpResponse:
    return JsonResponse(_model(name, _resolve(name)[0].created))


@_route("POST", Role.REVIEWER)
def completions(request: HttpRequest) -> HttpResponseBase:
    question = read_question(request.body)
    version, endpoint = _resolve(question.model)
    endpoint = endpoint or endpoint_for(version.tree, question.model.rstrip("/"))
    reply = ChatResponse(str(version), version.snapshot_id, endpoint.name)
    solve = LiveSolve(request, versions.content_of(version), endpoint, question.problem)
    if question.stream:
        return streamed(_events(solve, reply, question.stream_usage), solve, "text/event-stream")
    with closing(solve):
        deque(solve.steps(), maxlen=0)
        solution = solve.solution()
    # 499 is for the log: its reader has gone.
    return JsonResponse(reply.whole(Result.of(solution))) if solution else HttpResponse(status=499)


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return _refuse(Refusal("KACE serves /v1/chat/completions and /v1/models.", 404, "unknown_url"))


def _events(solve: LiveSolve, reply: ChatResponse, with_usage: bool) -> Iterator[str]:
    """Which attempt wins is known only at the end, so until then there are only comments."""
    yield reply.opening()
    for _ in solve.steps():
        yield ": solving\n\n"
    try:
        if solution := solve.solution():
            yield reply.closing(Result.of(solution), with_usage=with_usage)
    except EndpointError as error:
        yield event(_refusal(error).body)


def _resolve(name: str) -> tuple[Version, Endpoint | None]:
    """ "tree@prod" or "tree@prod/endpoint". A tree's name holds no "@", and a label no "/"."""
    tree, at, rest = name.partition("@")
    mark, _, endpoint = rest.partition("/")
    try:
        return versions.resolve(tree + at + mark), endpoints.find(endpoint) if endpoint else None
    except InvalidInput as error:
        raise Refusal(str(error), 404, "model_not_found", "model") from None


def _model(name: str, created: datetime) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": int(created.timestamp()), "owned_by": "kace"}


def _check_token(request: HttpRequest, role: str) -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    user = tokens.user_for_token(token.strip()) if scheme.lower() == "bearer" else None
    if user is None:
        message = (
            "Give a KACE token as the API key. Make one on your account page, or with `kace user token`."
        )
        raise Refusal(message, 401, "invalid_api_key")
    if not user.has_role(role):
        raise Refusal(f"Solving spends money, so it needs the {role} role. Yours is {user.role}.", 403)


def _refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case Busy():
            return Refusal(str(error), 429, "rate_limit_exceeded")
        case RequestDataTooBig():
            return Refusal("The request is too large.", 413)
        case EndpointError(fault=Fault.TOO_LONG):
            return Refusal(str(error), 400, "context_length_exceeded", "messages")
        case EndpointError(fault=Fault.FILTERED):
            return Refusal(str(error), 400, "content_filter", "messages")
        case EndpointError():
            return Refusal(f"The solver's endpoint failed. {error}", 502, "endpoint_failed")
    return Refusal(str(error))


def _refuse(refusal: Refusal, **headers: str) -> HttpResponse:
    # The endpoint has been retried already. A client that tried again would pay for the earlier tiers again.
    extra = {401: {"WWW-Authenticate": "Bearer"}, 429: RETRY_AFTER, 502: {"X-Should-Retry": "false"}}
    return JsonResponse(refusal.body, status=refusal.status, headers=headers | extra.get(refusal.status, {}))


urlpatterns = [
    path("chat/completions", completions),
    path("models", models),
    path("models/<path:name>", model),
    re_path("", unknown),
]
