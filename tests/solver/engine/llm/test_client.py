import asyncio

import pytest
from aiohttp import web

from kace_web.demo.simulator.server import completion
from solver.engine.llm import client as client_module
from solver.engine.llm.calls import Completion, Connection, EndpointError, Fault, Request, user_message
from solver.engine.llm.client import Client
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter
from solver.engine.llm.retries import Retrier
from tests.endpoint import error

REQUEST = Request("attempt", user_message("Solve the mathematics problem below. Hello"))


def send(model, reply, **settings):
    async def once():
        client = Client(Connection(model.url, "m", **settings))
        try:
            return await client.send(REQUEST)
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
    assert model.bodies == [{"model": "m", "messages": REQUEST.messages, "temperature": 0.7}]
    assert "private" not in str(list(model.headers[0].values()))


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
