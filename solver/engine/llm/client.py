"""The one module that imports `openai`. It has a request answered once; `retries` decides about retries."""

import asyncio
import math
import re
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import aiohttp
import openai

from solver.engine.llm import bodies, faults, wire
from solver.engine.llm.calls import Completion, Connection, EndpointError, Fault, PartialReply, Request
from solver.engine.llm.transport import SENT_HEADERS, HttpClient

MAX_REPLY_BYTES = 16 << 20
_NEVER_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)
_LINGER_SECONDS = 1


class _Refusal(Exception):
    """A response with an error status."""

    def __init__(self, error: EndpointError, text: str) -> None:
        self.error, self.text = error, text


class Client:
    """Belongs to one event loop. It adds to `refused` each parameter that it learns to do without."""

    def __init__(self, connection: Connection, refused: set[str] | None = None) -> None:
        self.connection = connection
        self.refused = set() if refused is None else refused
        self._most_tokens = math.inf
        self._streams_lack_usage = False
        address, _, query = connection.base_url.partition("?")
        # The SDK needs a key, and would otherwise send the environment's to any server.
        key = connection.api_key or "none"
        self._sdk = openai.AsyncOpenAI(
            base_url=address,
            api_key=key,
            default_headers={"Authorization": f"Bearer {key}", **({"api-key": key} if query else {})},
            default_query=dict(parse_qsl(query)),
            max_retries=0,
            timeout=None,
            http_client=HttpClient(address),
        )
        # They would be dropped later anyway, but each one slows every call.
        unsent: dict[str, Any] = {
            name: openai.omit for name in self._sdk.default_headers if name.lower() not in SENT_HEADERS
        }
        self._sdk = self._sdk.with_options(default_headers=unsent)
        self._chat = self._sdk.chat.completions.with_streaming_response

    async def close(self) -> None:
        await self._sdk.close()

    async def send(self, request: Request) -> Completion:
        partial = request.partial or PartialReply()
        partial.sent = True
        try:
            if request.purpose == "embed":
                return await self._embed(request)
            completion = partial.whole = await self._complete(request, partial)
        except _Refusal as refusal:
            raise refusal.error from None
        except EndpointError as error:
            error.billed |= bool(partial.text or partial.thinking)
            raise error.reworded(self._hide_key(str(error))) from None
        if completion.prompt_was_truncated(request):
            message = (
                f"The server truncated the prompt: it read {completion.input_tokens:,} tokens of "
                f"{request.size:,} characters. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
            raise EndpointError(message, Fault.TOO_LONG, billed=True)
        return completion

    async def models(self) -> list[str]:
        reader = await self._read(self._sdk.models.with_streaming_response.list(), PartialReply())
        rows = listed if isinstance(listed := reader.body().get("data"), list) else []
        return sorted(str(row["id"]) for row in rows if isinstance(row, dict) and "id" in row)

    async def _embed(self, request: Request) -> Completion:
        response = self._sdk.embeddings.with_streaming_response.create(
            model=self.connection.embedding_model or self.connection.model,
            input=request.messages[0]["content"],
            encoding_format="float",
        )
        return wire.read_embedding((await self._read(response, PartialReply())).body())

    async def _complete(self, request: Request, partial: PartialReply) -> Completion:
        """Sends again without what is refused, which is remembered only if that helps."""
        connection, learned = self.connection, set[str]()
        # A cap on tokens or money needs the usage figures more than it needs a stream.
        unwanted = {"stream"} if request.limit and self._streams_lack_usage else set()
        if not connection.token_cap and (request.limit or 0) >= self._most_tokens:
            request = replace(request, limit=None)
        while True:
            body = bodies.chat_body(connection, request, self.refused | learned | unwanted)
            try:
                reader = await self._read(self._create(body), partial)
                break
            except _Refusal as refusal:
                cap, fault = request.limit or connection.token_cap, refusal.error.fault
                if faults.reached_token_cap(refusal.text):
                    return Completion("", "length", output_tokens=cap)
                if fault not in (Fault.REJECTED, Fault.TOO_LONG, Fault.FILTERED):
                    raise
                if name := bodies.refused_parameter(connection, body, refusal.text):
                    learned.add(name)
                elif not (cap and faults.cannot_write_that_much(refusal.text)):
                    raise
                elif connection.token_cap:
                    raise _blaming_token_cap(refusal, cap) from None
                else:
                    # The model's own maximum is below the job's limit, so it keeps the reply within it.
                    self._most_tokens = min(self._most_tokens, faults.most_tokens(refusal.text))
                    request = replace(request, limit=None)
        self.refused |= learned
        completion = wire.read_completion(whole := reader.body())
        if reader.streamed and reader.done:
            self._streams_lack_usage = completion.output_tokens is None and not whole.get("usage")
        return completion

    def _create(self, body: dict[str, Any]) -> AbstractAsyncContextManager[Any]:
        # Extra fields win over arguments, and escape the SDK's slow walk over the type of each.
        return self._chat.create(model=body["model"], messages=(), extra_body=body)

    async def _read(
        self, opening: AbstractAsyncContextManager[Any], partial: PartialReply
    ) -> wire.BodyReader:
        reader = wire.BodyReader(partial)
        try:
            # For the whole reply: the SDK's timeout is for each read, which a trickle of bytes outlasts.
            async with asyncio.timeout(self.connection.timeout) as deadline, opening as response:
                async for data in response.http_response.stream:
                    reader.feed(data)
                    if reader.size > MAX_REPLY_BYTES:
                        message = (
                            f"The reply passed {MAX_REPLY_BYTES >> 20} MB without ending. Set a token cap."
                        )
                        raise EndpointError(message, Fault.TIMEOUT)
                    if reader.done:
                        # Reading to the end keeps the connection for the next call, if the end comes.
                        soon = asyncio.get_running_loop().time() + _LINGER_SECONDS
                        deadline.reschedule(min(soon, deadline.when() or soon))
        except openai.APIStatusError as error:
            text = self._hide_key(error.response.text)
            raise _Refusal(
                faults.status_error(error.status_code, text, error.response.headers), text
            ) from None
        except (openai.APIConnectionError, aiohttp.ClientError, TimeoutError) as error:
            if not reader.finished:
                cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
                raise self._connection_error(cause or error) from None
        return reader

    def _connection_error(self, error: BaseException) -> EndpointError:
        if isinstance(error, EndpointError):
            return error
        cause = re.sub(r" ssl:(default|<.*?>)", "", str(error)) or type(error).__name__
        if isinstance(error, _NEVER_CONNECTED):
            # These two quote the proxy's address, which may hold a password.
            if isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.InvalidURL):
                cause = "the proxy refused, or its address is not valid"
            message = (
                f"Cannot reach {self.connection.base_url} ({cause}). Check the URL, and that it is running."
            )
            return EndpointError(message, Fault.UNREACHABLE)
        if isinstance(error, TimeoutError):
            message = (
                f"No whole reply came within {self.connection.timeout:g} s. Raise the endpoint's timeout."
            )
            return EndpointError(message, Fault.TIMEOUT)
        return EndpointError(f"The connection was lost before the reply ended ({cause[:200]}).", Fault.LOST)

    def _hide_key(self, text: str) -> str:
        """Servers quote a key that they refuse."""
        return text.replace(key, "[key]") if (key := self.connection.api_key) else text


def _blaming_token_cap(refusal: _Refusal, cap: int) -> EndpointError:
    """Servers such as vLLM need room for the prompt and the whole token cap."""
    advice = f"Lower the endpoint's token cap: at {cap:,}, it leaves no room for the prompt."
    if cap > 0.95 * faults.most_tokens(refusal.text):
        return EndpointError(f"{refusal.error} {advice}", Fault.FATAL)
    return EndpointError(str(refusal.error), refusal.error.fault, advice=advice)
