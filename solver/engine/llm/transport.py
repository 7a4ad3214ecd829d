"""Carries the SDK's requests over aiohttp. The SDK's own aiohttp transport cannot set TCP keepalive."""

import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from solver.engine.llm.calls import EndpointError, Fault

# The SDK adds an OpenAI account's ids and headers from the environment, which are not for every server.
SENT_HEADERS = ("authorization", "api-key", "accept", "content-type", "user-agent")
# A NAT forgets a connection that is silent for two minutes. macOS calls the first TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 8}
_CONNECT_SECONDS = 15


class HttpClient(httpx2.AsyncClient):
    """For one server, on one event loop. aiohttp's errors pass through.

    It skips httpx2's cookies, redirects, authentication and merging of headers, which are slow and unused.
    """

    def __init__(self, base_url: str) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._server = base_url
        self._session: aiohttp.ClientSession | None = None

    def build_request(self, method: str, url: httpx2.URL | str, **given: Any) -> httpx2.Request:
        body = httpx2.ByteStream(given.get("content") or b"")
        return httpx2.Request(method, _parsed(url, given["params"]), headers=given["headers"], stream=body)

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        self._session = self._session or self._open()
        answer = await self._session.request(
            request.method,
            str(request.url),
            headers={name: value for name, value in request.headers.multi_items() if name in SENT_HEADERS},
            data=request.read() or None,
            allow_redirects=False,
        )
        # aiohttp decompresses. Only an error's headers are read, for Retry-After.
        headers = [] if answer.status == 200 else answer.raw_headers
        kept = [(name, value) for name, value in headers if name.lower() != b"content-encoding"]
        return httpx2.Response(answer.status, headers=kept, stream=_Body(answer), request=request)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        proxy = proxy_for(self._server)
        encrypted = any(url.lower().startswith("https:") for url in (self._server, proxy or ""))
        connector = aiohttp.TCPConnector(
            limit=0,
            keepalive_timeout=4,  # under the 5 s after which many servers close an idle connection
            socket_factory=keepalive_socket,
            ssl=httpx2.create_ssl_context() if encrypted else True,
        )
        return aiohttp.ClientSession(
            connector=connector,
            proxy=proxy,
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


@lru_cache(maxsize=256)
def _parsed(url: str, query: str | None) -> httpx2.URL:
    return httpx2.URL(url, params=query)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def aclose(self) -> None:
        self._response.release()  # closes the connection if the body has not ended


def keepalive_socket(address: tuple[Any, ...]) -> socket.socket:
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        with suppress(AttributeError, OSError):
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return opened


def proxy_for(url: str) -> str | None:
    parts, proxies = urlsplit(url), getproxies()
    name = parts.scheme if parts.scheme in proxies else "all"
    if name not in proxies or proxy_bypass(parts.netloc):
        return None
    proxy = proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise EndpointError(
            f"{name.upper()}_PROXY names a {proxy.partition(':')[0].upper()} proxy, and KACE can use only "
            f"HTTP proxies. Set {parts.scheme.upper()}_PROXY to one, or add {parts.hostname} to NO_PROXY.",
            Fault.FATAL,
        )
    return proxy
