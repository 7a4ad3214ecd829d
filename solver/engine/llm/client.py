"""The one module that imports `openai`. It sends a request once; `retries` decides about retries."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any

import aiohttp
import httpx2
import openai

from solver.engine.llm import wire
from solver.engine.llm.calls import Completion, Connection, EndpointError, Fault, Request

MAX_REPLY_BYTES = 16 << 20
ADAPTABLE = ("max_tokens", "temperature")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecogni[sz]ed|not permitted|only the default|deprecated"
)
_TIMEOUT = httpx2.Timeout(None, connect=15)
_OPTIONS: openai.RequestOptions = {
    "params": {},
    "headers": {},
    "max_retries": 0,
    "timeout": _TIMEOUT,
    "security": {"bearer_auth": True},
}


class Client:
    """Belongs to one event loop."""

    def __init__(self, connection: Connection, refused: Iterable[str] = ()) -> None:
        self.connection = connection
        self.refused = set(refused)
        self._sdk = openai.AsyncOpenAI(
            base_url=connection.base_url,
            # The SDK needs a key, and would otherwise send the environment's to any server.
            api_key=connection.api_key or "none",
            max_retries=0,
            timeout=_TIMEOUT,
            http_client=openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=4096), follow_redirects=False
            ),
        )
        # It has also read an OpenAI account's ids and headers from the environment.
        self._sdk.organization = self._sdk.project = None
        self._sdk._custom_headers = {}

    async def close(self) -> None:
        await self._sdk.close()

    async def send(self, request: Request) -> Completion:
        if request.purpose == "embed":
            model = self.connection.embedding_model or self.connection.model
            body = {"model": model, "input": request.messages[0]["content"]}
            return wire.read_embedding(await self._exchange("/embeddings", body))
        while True:
            body = self._body(request)
            try:
                return wire.read_completion(await self._exchange("/chat/completions", body))
            except EndpointError as error:
                self._adapt(error, body)

    async def models(self) -> list[str]:
        listed = (await self._exchange("/models", None)).get("data")
        rows = listed if isinstance(listed, list) else []
        return sorted(str(row["id"]) for row in rows if isinstance(row, dict) and "id" in row)

    def _body(self, request: Request) -> dict[str, Any]:
        connection = self.connection
        # Ollama silently ignores the newer name, so the older one goes first.
        cap = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        settings = {
            "temperature": None if "temperature" in self.refused else connection.temperature,
            cap: connection.max_tokens,
            "reasoning_effort": connection.reasoning_effort or None,
        }
        chosen = {name: value for name, value in settings.items() if value is not None}
        return {**chosen, **connection.extra_body, "model": connection.model, "messages": request.messages}

    def _adapt(self, error: EndpointError, sent: dict[str, Any]) -> None:
        """Learn which parameter the model refused, or raise the error again."""
        message = str(error).lower()
        if error.fault is Fault.REJECTED and _UNSUPPORTED.search(message):
            for name in ADAPTABLE:
                if name in sent and name in message and name not in self.connection.extra_body:
                    self.refused.add(name)
                    return
        raise error

    async def _exchange(self, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        try:
            # The SDK's timeout is for each read, which a server that trickles bytes outlasts.
            async with asyncio.timeout(self.connection.timeout):
                return wire.parse_body(await self._download(path, body))
        except openai.APIStatusError as error:
            response = error.response
            raise wire.status_error(
                response.status_code, self._hide_key(response.text), response.headers
            ) from None
        except EndpointError as error:
            raise EndpointError(self._hide_key(str(error)), error.fault, error.retry_after) from None
        except TimeoutError:
            message = (
                f"No whole reply came within {self.connection.timeout:g} s. Raise the endpoint's timeout."
            )
            raise EndpointError(message, Fault.TIMEOUT) from None
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
            cause = str(error.__cause__ or error).replace(" ssl:default", "") or "the connection was lost"
            cause = re.sub(r" ssl:<.*?>", "", cause)
            message = (
                f"Cannot reach {self.connection.base_url} ({cause}). Check the URL, and that it is running."
            )
            raise EndpointError(message, Fault.UNREACHABLE) from None

    def _hide_key(self, text: str) -> str:
        """Servers quote a key that they refuse."""
        return text.replace(key, "[key]") if (key := self.connection.api_key) else text

    async def _download(self, path: str, body: dict[str, Any] | None) -> bytes:
        # The SDK's typed models, relative paths and default options each cost more than the call itself.
        url = f"{self.connection.base_url.rstrip('/')}{path}"
        if body is None:
            response = await self._sdk.get(url, cast_to=httpx2.Response)
        else:
            response = await self._sdk.post(
                url, cast_to=httpx2.Response, body=body, options=_OPTIONS, stream=True
            )  # type: ignore[type-var]
        received = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    message = f"The reply passed {MAX_REPLY_BYTES >> 20} MB without ending. Set a token cap."
                    raise EndpointError(message, Fault.TIMEOUT)
        finally:
            await response.aclose()
        return bytes(received)
