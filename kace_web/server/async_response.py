"""Lets a view hand the rest of its response to the event loop, so that waiting holds no thread."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]


class AsyncResponse(StreamingHttpResponse):
    """`write` runs on the event loop, once the view and the middleware are done. It must not query.

    It is always started, and is cancelled when the client leaves.
    """

    def __init__(self, write: Callable[["Writer"], Coroutine[Any, Any, None]]) -> None:
        # Without the second header, nginx buffers what keeps the connection alive.
        super().__init__(headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self.write_with = write


class Writer:
    def __init__(self, response: AsyncResponse, send: Send) -> None:
        self._response, self._send = response, send
        self.started = False

    async def start(self, content_type: str) -> None:
        """Sends the status 200 and the headers."""
        self._response["Content-Type"] = content_type
        await self._start()

    async def write(self, text: str) -> None:
        await self._send(body_message(text.encode(), more=True))

    async def end(self, text: str) -> None:
        await self._send(body_message(text.encode()))

    async def whole(self, response: HttpResponse) -> None:
        """Sends an ordinary response, with the headers that the middleware added."""
        content = response.content
        self._response.status_code = response.status_code
        for name, value in (*response.items(), ("Content-Length", str(len(content)))):
            self._response[name] = value
        await self._start()
        await self._send(body_message(content))

    async def _start(self) -> None:
        self.started = True
        await self._send(start_message(self._response))


def start_message(response: HttpResponseBase) -> Message:
    cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    headers = [
        (name.encode(), text.strip().encode("latin-1")) for name, text in (*response.items(), *cookies)
    ]
    return {"type": "http.response.start", "status": response.status_code, "headers": headers}


def body_message(content: bytes, *, more: bool = False) -> Message:
    return {"type": "http.response.body", "body": content, "more_body": more}
