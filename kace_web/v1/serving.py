"""One chat completion: what it is solved with, how it is sent, and its record."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Event

from django.core.exceptions import RequestDataTooBig
from django.db import DatabaseError
from django.http import HttpResponse, JsonResponse

from kace_web.models import KeptText, Key, ServedRequest
from kace_web.server.async_response import Writer
from kace_web.traffic import recording
from kace_web.traffic.recording import Record
from kace_web.v1 import live_solve, targets
from kace_web.v1.chat_format import (
    ApiError,
    ChatRequest,
    ChatResponse,
    completion_id,
    event,
    parse_chat_request,
)
from kace_web.v1.errors import as_api_error, error_response, without_quotes
from kace_web.v1.key_caps import KeyCaps
from kace_web.v1.live_solve import LiveSolve, Plan
from kace_web.v1.targets import Caller
from solver import endpoints
from solver.engine.result import Result
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.worker.database import Batcher, Database

log = logging.getLogger(__name__)

# Until then a failure can still have a status of its own. Clients and proxies give up after a minute or more.
SILENT_SECONDS = 30.0
HEARTBEAT_SECONDS = 1.0
# An answer waits for its record, so that feedback on it finds that, but not for long.
_RECORD_SECONDS = 1
_BROKEN_OFF = 499, "The client hung up, or the server stopped."

_endings: set[asyncio.Task[None]] = set()
_stopping = Event()
_database = Database("requests", _stopping)
_records = Batcher(_database, recording.store, urgent=True)
_key_caps = KeyCaps(_database)


@dataclass(frozen=True)
class Served:
    """A request that has been resolved. `response.id` is the completion's id."""

    chat: ChatRequest
    plan: Plan
    solve: LiveSolve
    response: ChatResponse
    record: Record
    began: float


def resolve(read_body: Callable[[], bytes], caller: Caller) -> Served:
    """Runs in the view's thread. It records a request that it refuses, and `answer` records any other."""
    began, key = time.monotonic(), caller if isinstance(caller, Key) else None
    request = ServedRequest(completion_id=completion_id(), key=key, user="" if key else str(caller))
    try:
        return _resolved(parse_chat_request(read_body()), caller, request, began)
    except (InvalidInput, RequestDataTooBig) as failure:
        error = as_api_error(failure)
        request.status, request.error = error.status, without_quotes(failure, error)
        request.seconds = time.monotonic() - began
        try:
            recording.store([Record(request)])
        except DatabaseError:
            log.exception("Could not record the request %s", request.completion_id)
        raise


def _resolved(chat: ChatRequest, caller: Caller, request: ServedRequest, began: float) -> Served:
    target = targets.find(chat.model, caller).with_split()
    version, label = target.version, target.label
    request.tree_id, request.version_id, request.label = (
        version.tree_id,
        version.pk,
        label.name if label else "",
    )
    request.deployment = None if target.solver else target.deployment
    plan = target.plan()
    request.solver, request.model, request.method = plan.solver.name, plan.solver.model, plan.method
    request.classifier = plan.classifier.name if plan.classifier else ""
    capped = request.key if request.key and request.key.caps else None
    context = chat.context() if label is None or label.pass_context else ""
    solve = LiveSolve(plan, chat.problem, context, partial(_key_caps.pay, capped) if capped else None)
    if capped:
        _key_caps.admit(capped, plan)
    text = KeptText(problem=solve.problem, context=context) if label and label.keep_text_days else None
    response = ChatResponse(str(version), version.snapshot_id, plan.solver.name, request.completion_id)
    return Served(chat, plan, solve, response, Record(request, text, counted=bool(capped)), began)


async def answer(served: Served, writer: Writer) -> None:
    """Solves on the event loop, and writes the response."""
    record, result, error = served.record, None, None
    record.request.status, record.request.error = _BROKEN_OFF
    try:
        async with served.solve as solve:
            await (_keep_stream_alive if served.chat.stream else _keep_body_alive)(served, writer)
            result = Result.of(solve.task.result())
        recording.note_result(record, result)
    except Exception as failure:
        error = as_api_error(failure)
        _note_error(record, failure, error)
    finally:
        _note_usage(served)
        _endings.add(ending := asyncio.create_task(_store(record)))
        ending.add_done_callback(_endings.discard)
    await asyncio.wait([ending], timeout=_RECORD_SECONDS)
    if result and served.chat.stream:
        await writer.end(served.response.last_events(result, with_usage=served.chat.stream_usage))
    elif result:
        await _send(JsonResponse(served.response.completion(result)), writer)
    elif error and served.chat.stream and writer.started:
        await writer.end(event(error.body))
    elif error:
        await _send(error_response(error), writer)


async def shut_down() -> None:
    """Stops the solves that are left, and waits until each has been recorded."""
    await live_solve.shut_down()
    _stopping.set()
    await asyncio.gather(*_endings, _key_caps.close(), return_exceptions=True)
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


def _note_error(record: Record, failure: Exception, error: ApiError) -> None:
    record.request.status, record.request.error = error.status, without_quotes(failure, error)
    if record.text:
        record.text.error = clean(str(error))


def _note_usage(served: Served) -> None:
    request, usage = served.record.request, served.solve.usage
    request.calls, request.input_tokens, request.output_tokens = (
        usage.calls,
        usage.input_tokens,
        usage.output_tokens,
    )
    request.cost = usage.cost if usage.cost or endpoints.is_priced(vars(served.plan.solver)) else None
    request.seconds = time.monotonic() - served.began


async def _store(record: Record) -> None:
    try:
        await _records.submit(record)
    except Exception:
        log.exception("Could not record the request %s", record.request.completion_id)
