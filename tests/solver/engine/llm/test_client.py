import asyncio
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from kace_web.demo.simulator.server import completion
from solver.engine.llm import client as client_module
from solver.engine.llm.calls import Completion, Connection, EndpointError, Fault, Request, user_message
from solver.engine.llm.client import Client
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter
from solver.engine.llm.retries import Retrier
from solver.engine.llm.transport import keepalive_socket
from tests.endpoint import error, event

REQUEST = Request("attempt", user_message("Solve the mathematics problem below. Hello"))


def send(model, reply, request=REQUEST, name="m", query="", **settings):
    async def once():
        client = Client(Connection(model.url + query, name, **settings))
        try:
            return await client.send(request)
        finally:
            await client.close()

    model.script = reply if callable(reply) else lambda prompt, body: reply
    return asyncio.run(once())


def message(finish="stop", usage=None, **fields):
    return {"choices": [{"finish_reason": finish, "message": fields}], "usage": usage}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (message(content=None), Completion("")),
        (message("eos_token", content="9"), Completion("9")),
        (message(None, content="9"), Completion("9")),
        (message("model_length", content="9"), Completion("9", "length")),
        (message(None, {"prompt_tokens": 0, "completion_tokens": 0}, content="9"), Completion("9", "length")),
        ({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, Completion("", "refused")),
        (
            message(content="9", usage={"cost": 0.5, "prompt_tokens_details": {"cached_tokens": 4}}),
            Completion("9", cached_tokens=4, cost=0.5),
        ),
        (message(content="<think>7</think>9"), Completion("9", thinking="7")),
        (message(content="7</think>9"), Completion("9", thinking="7")),
        (message(content="<think>7"), Completion("", "length", "7")),
        (message(content="9", reasoning_content="7"), Completion("9", thinking="7")),
        (message("length", content="9"), Completion("9", "length")),
        (message("content_filter", content=None), Completion("", "refused")),
        (message(content=None, refusal="No."), Completion("No.", "refused")),
        (message(content="a\x00b\ud800"), Completion("ab\ufffd")),
        (message(content=[{"type": "text", "text": "9"}]), Completion("9")),
        (
            message(content="9", usage={"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 106}),
            Completion("9", input_tokens=5, output_tokens=101),
        ),
    ],
)
def test_an_odd_reply_is_read(model, body, expected):
    assert send(model, body) == expected


@pytest.mark.parametrize(
    ("reply", "fault", "says"),
    [
        (lambda: {"error": {"message": "Provider failed"}}, Fault.TRANSIENT, "Provider failed"),
        (lambda: {"error": {"message": "No credit", "code": 402}}, Fault.FATAL, "credit is used up"),
        (lambda: {"choices": []}, Fault.TRANSIENT, "no reply"),
        (lambda: message("abort", content="\\boxed{1}"), Fault.TRANSIENT, "broke off"),
        (lambda: web.Response(text="<html>Sign in</html>"), Fault.TRANSIENT, "a web page"),
        (lambda: web.Response(content_type="application/json"), Fault.TRANSIENT, "not JSON"),
        (lambda: error(401, "Incorrect key sk-secret"), Fault.FATAL, r"API key.*Incorrect key \[key\]"),
        (lambda: {"error": {"message": "Bad sk-secret"}}, Fault.TRANSIENT, r"Bad \[key\]"),
        (lambda: error(404, 'model "m" not found'), Fault.FATAL, "no such model"),
        (lambda: web.Response(status=404, text="404 page not found"), Fault.FATAL, "ends in /v1"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), Fault.FATAL, "base URL"),
        (lambda: error(429, "Pay up", "insufficient_quota"), Fault.FATAL, "quota"),
        (lambda: error(429, "Pay up", "project_spend_limit_exceeded"), Fault.FATAL, "quota"),
        (lambda: message(None, {"completion_tokens": 0}, content=""), Fault.TRANSIENT, "empty reply"),
        (lambda: error(402, "Given your current in-flight requests"), Fault.THROTTLED, "busy"),
        (lambda: error(500, "Context size has been exceeded."), Fault.THROTTLED, "busy"),
        (lambda: error(498, "Flex tier capacity exceeded."), Fault.THROTTLED, "busy"),
        (lambda: error(429, "Resource Unavailable"), Fault.NO_CAPACITY, "flex tier is full"),
        (lambda: error(504, "Time-out"), Fault.LOST, "gateway"),
        (lambda: web.Response(body=event(content="\\boxed{3}")), Fault.LOST, "ended before"),
        (
            lambda: web.Response(body=event(content="3") + b'data: {"error": {"message": "Late"}}\n\n'),
            Fault.TRANSIENT,
            "Late",
        ),
        (lambda: error(429, "Slow down"), Fault.THROTTLED, "rate-limiting"),
        (lambda: error(400, "This model's maximum context length is 4096"), Fault.TOO_LONG, "too long"),
        (lambda: error(400, "Blocked", "content_filter"), Fault.FILTERED, "filter"),
        (
            lambda: web.json_response([{"error": {"message": "Bad seed"}}], status=400),
            Fault.REJECTED,
            "Bad seed",
        ),
    ],
)
def test_an_error_names_its_cause(model, reply, fault, says):
    with pytest.raises(EndpointError, match=says) as raised:
        send(model, reply(), api_key="sk-secret")
    assert raised.value.fault is fault
    assert len(model.bodies) == 1


def test_retry_after_is_read_in_each_form(model):
    for headers, seconds in [
        ({"Retry-After": "3"}, 3),
        ({"Retry-After": "3", "retry-after-ms": "250"}, 0.25),
    ]:
        with pytest.raises(EndpointError) as raised:
            send(model, error(429, "Slow down", **headers))
        assert raised.value.retry_after == seconds


@pytest.mark.parametrize(
    ("chunk", "pause", "says"), [(b" ", 0.01, "No whole reply"), (b" " * 65536, 0, "without ending")]
)
def test_a_reply_that_never_ends_is_given_up(model, monkeypatch, chunk, pause, says):
    async def endless(prompt, body):
        response = web.StreamResponse()
        await response.prepare(model.request)
        for _ in range(3000):
            await response.write(chunk)
            await asyncio.sleep(pause)

    monkeypatch.setattr(client_module, "MAX_REPLY_BYTES", 1 << 20)
    with pytest.raises(EndpointError, match=says):
        send(model, endless, timeout=0.3 if pause else 30)


def test_only_what_was_configured_is_sent(model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private")
    send(model, completion("", "9"))
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    assert model.bodies == [{"model": "m", "messages": REQUEST.messages, "temperature": 0.7, **streaming}]
    assert "private" not in str(list(model.headers[0].values()))


def test_a_stream_is_read_however_its_bytes_are_split(model):
    async def trickle(prompt, body):
        response = await model.open_stream()
        stream = b": keep-alive\r\n\r\n" + event(reasoning="hm") + event(content="\u03c0 = ")
        stream = stream.replace(b"\\u03c0", "\u03c0".encode()) + event("stop", content="3")
        for start in range(len(stream)):
            await response.write(stream[start : start + 1])
            await asyncio.sleep(0)
        return response

    assert send(model, trickle) == Completion("\u03c0 = 3", thinking="hm")


def test_a_token_cap_that_is_reported_as_an_error_is_a_cut_off(model):
    reached = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    assert send(model, reached, max_tokens=50) == Completion("", "length", output_tokens=50)


@pytest.mark.parametrize(
    ("name", "mark"), [("claude-x", "cache_control"), ("gpt-6", "prompt_cache_breakpoint")]
)
def test_shared_cards_are_marked_for_the_providers_that_need_it(model, name, mark):
    cards = "Solve the mathematics problem below. " + "A card. " * 500
    request = Request("attempt", user_message(f"{cards}Hello"), shared=len(cards))
    send(model, "9", request, name)
    first, second = model.bodies[0]["messages"][0]["content"]
    assert (first["text"], mark in first, second) == (cards, True, {"type": "text", "text": "Hello"})
    send(model, "9", request)
    assert model.bodies[1]["messages"] == request.messages


def test_an_azure_address_keeps_its_version(model):
    send(model, "9", query="?api-version=2025-04-01-preview", api_key="key")
    assert model.request.path_qs == "/v1/chat/completions?api-version=2025-04-01-preview"
    assert model.headers[0]["api-key"] == "key"


def test_a_socks_proxy_is_named(model, monkeypatch):
    for name in ("no_proxy", "http_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", f"socks5://{model.url.split('/')[2]}")
    with pytest.raises(EndpointError, match="ALL_PROXY names a SOCKS5 proxy"):
        send(model, "9")


def test_connections_are_kept_alive():
    with keepalive_socket((socket.AF_INET, socket.SOCK_STREAM, 0)) as opened:
        assert opened.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_calls_with_one_prefix_leave_together():
    async def scenario():
        limiter, group, order = RateLimiter(0), CallGroup(), []

        async def call(prefix):
            await limiter.acquire(group, prefix)
            order.append(prefix)
            limiter.release()

        asyncio.get_running_loop().call_later(0, limiter.resize, 1)
        await asyncio.gather(*map(call, "ababab"))
        return "".join(order)

    assert asyncio.run(scenario()) == "aaabbb"


def test_concurrency_falls_under_429s_and_rises_again():
    capacity, in_flight, peaks = 4, 0, []

    async def server(request):
        nonlocal in_flight
        if in_flight >= capacity:
            raise EndpointError("Slow down", Fault.THROTTLED, retry_after=0)
        in_flight += 1
        peaks.append(in_flight)
        await asyncio.sleep(0.002)
        in_flight -= 1
        return Completion("9")

    async def scenario():
        nonlocal capacity
        retrier, group = Retrier(server, RateLimiter(32), outage_seconds=1), CallGroup()
        await asyncio.gather(*(retrier.call(REQUEST, group) for _ in range(100)))
        assert retrier.limiter.limit < 12
        capacity = 100
        await asyncio.gather(*(retrier.call(REQUEST, group) for _ in range(500)))

    asyncio.run(scenario())
    assert max(peaks) == 32


@pytest.mark.parametrize(("path", "prefix"), [("", ""), ("/v1/", "/v1")])
def test_each_route_is_under_the_base_url(path, prefix):
    asked = []

    async def answer(request):
        asked.append(request.path_qs)
        return web.json_response({"data": [{"id": "m", "embedding": [1.0]}], **message(content="9")})

    async def use():
        async with RawTestServer(answer) as server:
            client = Client(Connection(f"http://127.0.0.1:{server.port}{path}?v=1", "m"))
            assert await client.models() == ["m"]
            for request in (Request("embed", user_message("Hello")), REQUEST):
                await client.send(request)
            await client.close()

    asyncio.run(use())
    assert asked == [f"{prefix}/{route}?v=1" for route in ("models", "embeddings", "chat/completions")]
