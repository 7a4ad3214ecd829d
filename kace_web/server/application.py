"""The ASGI application. Views run in a fixed pool of threads, and all waiting is done on the event loop.

Django's own ASGI handler gives each request a new thread and database connection, for as long as it lasts,
and reads a streamed download into memory before it sends any.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponse, HttpResponseBase, JsonResponse

from kace_web.server.async_response import AsyncResponse, Message, Send, Writer, body_message, start_message
from kace_web.server.pacing import pacing
from solver.datasets.imports.options import MAX_BYTES

log = logging.getLogger(__name__)
Receive = Callable[[], Awaitable[Message]]

MAX_BODY_BYTES = MAX_BYTES + 1_000_000  # with room for the form around the files
IDLE_SECONDS = 120
_BLOCK_BYTES = 1 << 16
_BLOCK_SECONDS = 0.1
# How far a download's thread may run ahead of a slow client, so that most downloads free it at once.
_BLOCKS_AHEAD = 64
# Their own threads, so that a crowd at /v1 never queues ahead of a page. More would only contend for the GIL.
_V1_THREADS = 2


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message

    def response(self, path: str) -> HttpResponse:
        if path.startswith("/api/"):
            return JsonResponse({"detail": self.message}, status=self.status)
        return HttpResponse(self.message, "text/plain; charset=utf-8", self.status)


class Application(BaseHandler):
    def __init__(self, on_shutdown: Callable[[], Awaitable[None]]) -> None:
        self.load_middleware()
        self._on_shutdown = on_shutdown
        self._page_threads = ThreadPoolExecutor(settings.KACE_WEB_THREADS, "page")
        self._v1_threads = ThreadPoolExecutor(_V1_THREADS, "v1")
        self._free_v1_threads = asyncio.Semaphore(_V1_THREADS)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        try:
            with SpooledTemporaryFile(settings.FILE_UPLOAD_MAX_MEMORY_SIZE) as body:
                if await _read_body(scope, receive, body):
                    await self._respond(scope, body, receive, send)
        except _Refused as refused:
            await send(start_message(response := refused.response(scope["path"])))
            await send(body_message(response.content))

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._on_shutdown()
        for threads in (self._page_threads, self._v1_threads):
            threads.shutdown(wait=False, cancel_futures=True)
        await send({"type": "lifespan.shutdown.complete"})

    async def _respond(self, scope: dict[str, Any], body: IO[bytes], receive: Receive, send: Send) -> None:
        # Once the body has been read, the only message left is that the client has gone.
        gone, outbox = asyncio.ensure_future(receive()), _Outbox()
        gone.add_done_callback(lambda _: outbox.close())
        at_v1 = scope["path"].startswith("/v1/")
        threads = self._v1_threads if at_v1 else self._page_threads
        try:
            async with pacing().turn_in(self._free_v1_threads) if at_v1 else pacing().page():
                handled = asyncio.wrap_future(threads.submit(self._run_view, scope, body, outbox))
                await outbox.send_until(handled, send)
            if (response := await handled) is not None:
                body.close()
                await _write(response, gone, send)
        finally:
            gone.cancel()

    def _run_view(self, scope: dict[str, Any], body: IO[bytes], outbox: "_Outbox") -> AsyncResponse | None:
        """A download is read to its end in this thread, because its database cursor belongs here."""
        if outbox.closed:
            return None
        signals.request_started.send(sender=type(self), scope=scope)
        response = self.get_response(_request(scope, body))
        try:
            if isinstance(response, AsyncResponse):
                return response
            outbox.put(start_message(response))
            for message in _body_messages(response):
                if not outbox.put(message):
                    break
            return None
        finally:
            response.close()


class _Outbox:
    """Carries one response from its thread to the event loop."""

    def __init__(self) -> None:
        self.closed = False
        self._loop = asyncio.get_running_loop()
        self._messages: asyncio.Queue[Message | None] = asyncio.Queue()
        self._room = threading.Semaphore(_BLOCKS_AHEAD)

    def put(self, message: Message) -> bool:
        """Waits while the client is far behind. False once it has gone, or has stopped reading."""
        if self.closed or not self._room.acquire(timeout=IDLE_SECONDS) or self.closed:
            return False
        self._loop.call_soon_threadsafe(self._messages.put_nowait, message)
        return True

    def close(self) -> None:
        self.closed = True
        self._room.release()

    async def send_until(self, handled: asyncio.Future[Any], send: Send) -> None:
        handled.add_done_callback(lambda _: self._messages.put_nowait(None))
        while message := await self._messages.get():
            await send(message)
            self._room.release()


async def _read_body(scope: dict[str, Any], receive: Receive, body: IO[bytes]) -> bool:
    """Before the view, so that a slow upload holds no thread. False if the client left."""
    declared, more = int(dict(scope["headers"]).get(b"content-length", 0)), True
    while more:
        if max(declared, body.tell()) > MAX_BODY_BYTES:
            raise _Refused(
                413, f"The request is larger than the limit of {MAX_BYTES // 10**6:,} MB. Send it in parts."
            )
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                message = await receive()
            body.write(message.get("body", b""))
            body.flush()
        except TimeoutError:
            raise _Refused(408, "The rest of the request did not arrive. Send it again.") from None
        except OSError as error:
            log.error("Cannot keep an upload in the temporary folder: %s", error)
            with suppress(OSError):
                body.close()
            raise _Refused(
                507, "The server has no room for this upload. Ask an admin to free some."
            ) from None
        if message["type"] == "http.disconnect":
            return False
        more = message.get("more_body", False)
    return True


def _request(scope: dict[str, Any], body: IO[bytes]) -> ASGIRequest:
    size = body.tell()
    body.seek(0)
    request = ASGIRequest(scope, body)
    request.META["CONTENT_LENGTH"] = str(size)  # a chunked request declares none
    if settings.SECURE_PROXY_SSL_HEADER and (forwarded := request.META.get("HTTP_X_FORWARDED_FOR")):
        # The proxy adds the last address. Those before it are the client's own claim.
        request.META["REMOTE_ADDR"] = forwarded.rpartition(",")[2].strip()
    return request


def _body_messages(response: HttpResponseBase) -> Iterator[Message]:
    """Joins small chunks, since handing each to the event loop would cost more than making it."""
    block, due = bytearray(), time.monotonic() + _BLOCK_SECONDS
    for chunk in response:
        block += chunk
        if response.streaming and (len(block) >= _BLOCK_BYTES or time.monotonic() > due):
            yield body_message(bytes(block), more=True)
            block, due = bytearray(), time.monotonic() + _BLOCK_SECONDS
    yield body_message(bytes(block))


async def _write(response: AsyncResponse, gone: asyncio.Future[Message], send: Send) -> None:
    writer = Writer(response, send)
    writing = asyncio.create_task(response.write_with(writer))
    gone.add_done_callback(lambda _: writing.cancel())
    try:
        await writing
    except asyncio.CancelledError:
        if not (gone.done() or writer.started):
            raise _Refused(503, "The server is stopping. Try again shortly.") from None
