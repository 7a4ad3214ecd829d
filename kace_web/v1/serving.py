"""One chat completion: `resolve` decides what it is solved with, and `end` sees how it went."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from functools import cache
from threading import Event

from django.http import HttpResponse, JsonResponse

from cards import versions
from cards.models import Version
from kace_web.models import User
from kace_web.server.async_response import Writer
from kace_web.v1 import live_solve
from kace_web.v1.chat_format import ApiError, ChatRequest, ChatResponse, event
from kace_web.v1.errors import as_api_error, error_response
from kace_web.v1.live_solve import LiveSolve, Plan, Usage
from solver import endpoints
from solver.engine.result import Result
from solver.errors import InvalidInput
from solver.models import Endpoint
from solver.worker.database import Database

log = logging.getLogger(__name__)

# Until then a failure can still have a status of its own. Clients and proxies give up after a minute or more.
SILENT_SECONDS = 30.0
HEARTBEAT_SECONDS = 1.0
# An answer waits for `end`, so that what it stores is there for the client's next request, but not for long.
_END_SECONDS = 1

_endings: set[asyncio.Task[None]] = set()
_stopping = Event()


@dataclass(frozen=True)
class Served:
    """A request that has been resolved. `response.id` is the completion's id."""

    caller: User
    chat: ChatRequest
    version: Version
    solve: LiveSolve
    response: ChatResponse
    began: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Outcome:
    """With neither a result nor an error, the client hung up or the server stopped."""

    result: Result | None
    error: ApiError | None
    usage: Usage
    seconds: float


def resolve(chat: ChatRequest, caller: User) -> Served:
    """Runs in the view's thread. If it returns, `end` is called once."""
    version, endpoint = find_model(chat.model)
    solver = endpoint or live_solve.endpoint_for(version.tree, chat.model.rstrip("/"))
    plan = Plan(live_solve.frozen_tree(version.snapshot_id), solver)
    selector = chat.model.partition("@")[2].partition("/")[0].strip()
    passes_context = selector.isdigit() or selector == versions.LATEST
    solve = LiveSolve(plan, chat.problem, chat.context() if passes_context else "")
    return Served(caller, chat, version, solve, ChatResponse(str(version), version.snapshot_id, solver.name))


def end(served: Served, outcome: Outcome) -> None:
    """Runs in a thread that may use the database, and again if the database was busy or down."""
    ending = outcome.error.code if outcome.error else outcome.result.tier if outcome.result else "stopped"
    log.info(
        "%s %s: %s, %d calls, %.2f s",
        *(served.response.id, served.response.model, ending, outcome.usage.calls, outcome.seconds),
    )


def find_model(name: str) -> tuple[Version, Endpoint | None]:
    """Parses "tree@prod" or "tree@prod/endpoint". Tree names contain no "@", and labels no "/"."""
    tree, at, rest = name.partition("@")
    suffix, _, endpoint = rest.partition("/")
    try:
        return versions.resolve(tree + at + suffix), endpoints.find(endpoint) if endpoint else None
    except InvalidInput as error:
        raise ApiError(str(error), 404, "model_not_found", "model") from None


async def answer(served: Served, writer: Writer) -> None:
    """Solves on the event loop, and writes the response."""
    result, error = None, None
    try:
        async with served.solve as solve:
            await (_keep_stream_alive if served.chat.stream else _keep_body_alive)(served, writer)
            result = Result.of(solve.task.result())
    except Exception as failure:
        error = as_api_error(failure)
    finally:
        outcome = Outcome(result, error, served.solve.usage, time.monotonic() - served.began)
        _endings.add(ending := asyncio.create_task(_end(served, outcome)))
        ending.add_done_callback(_endings.discard)
    await asyncio.wait([ending], timeout=_END_SECONDS)
    if result and served.chat.stream:
        await writer.end(served.response.last_events(result, with_usage=served.chat.stream_usage))
    elif result:
        await _send(JsonResponse(served.response.completion(result)), writer)
    elif error and served.chat.stream and writer.started:
        await writer.end(event(error.body))
    elif error:
        await _send(error_response(error), writer)


async def shut_down() -> None:
    """Stops the solves that are left, and waits until each has been through `end`."""
    await live_solve.shut_down()
    _stopping.set()
    await asyncio.gather(*_endings)
    _stopping.clear()


async def _keep_stream_alive(served: Served, writer: Writer) -> None:
    """The winning attempt is known only at the end, so comments are sent until then."""
    await writer.start("text/event-stream")
    await writer.write(served.response.first_event())
    while not await served.solve.ends_within(HEARTBEAT_SECONDS):
        await writer.write(": solving\n\n")


async def _keep_body_alive(served: Served, writer: Writer) -> None:
    """JSON may begin with any amount of white space."""
    if not await served.solve.ends_within(SILENT_SECONDS):
        await writer.start("application/json")
        while not await served.solve.ends_within(HEARTBEAT_SECONDS):
            await writer.write("\n")


async def _send(response: HttpResponse, writer: Writer) -> None:
    await (writer.end(response.text) if writer.started else writer.whole(response))


async def _end(served: Served, outcome: Outcome) -> None:
    try:
        await _database().run(end, served, outcome)
    except Exception:
        log.exception("Could not record the request %s", served.response.id)


@cache
def _database() -> Database:
    return Database("requests", _stopping)
