import json
from contextlib import closing
from http.client import HTTPConnection

import openai
import pytest

from cards import proposals, versions
from cards.models import TreeRun
from kace_web.accounts import tokens
from kace_web.v1 import live_solve, serving
from solver import endpoints
from solver.engine.reading import CONTEXT_HEADING
from solver.jobs import lifecycle
from solver.models import Endpoint, Run
from solver.standalone import load
from tests.exported_tree import ADA, EXPORT, HARD, until


@pytest.fixture
def client(server, users, version, solver_endpoint):
    with openai.OpenAI(
        base_url=f"{server}/v1", api_key=tokens.create_token(users["reviewer"]), max_retries=0
    ) as client:
        yield client


def ask(client, problem=HARD, model="contest@1", **options):
    return client.chat.completions.create(
        model=model, messages=[{"role": "user", "content": problem}], **options
    )


def start(client, stream):
    connection = HTTPConnection(client.base_url.host, client.base_url.port)
    body = {"model": "contest@1", "stream": stream, "messages": [{"role": "user", "content": HARD}]}
    connection.request(
        "POST", "/v1/chat/completions", json.dumps(body), {"Authorization": f"Bearer {client.api_key}"}
    )
    return closing(connection)


def test_the_official_client_gets_the_winning_attempt_from_the_prompts_of_the_file(client, upstream):
    reply = ask(client)
    assert (reply.choices[0].message.content, reply.usage.completion_tokens) == (
        "By the card, \\boxed{24}",
        60,
    )
    assert (reply.kace["answer"], reply.kace["tier"]) == ("24", "MS")
    load(EXPORT).connect(base_url=upstream.url, model="m").solve(HARD)
    assert upstream.bodies[:6] == upstream.bodies[6:]

    *chunks, last = ask(
        client, [{"type": "text", "text": HARD}], stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "By the card, \\boxed{24}"
    assert (chunks[-1].choices[0].finish_reason, last.usage.completion_tokens) == ("stop", 60)


def test_moving_a_label_switches_the_tree_at_once(client, version):
    versions.set_label(version, "prod", ADA)
    assert ask(client, model="contest@prod").kace["answer"] == "24"
    proposals.apply(version.tree, "deprecate", ADA, card=version.tree.cards.get(number=1))
    versions.set_label(versions.freeze(version.tree, ADA), "prod", ADA)
    reply = ask(client, model="contest@prod")
    assert (reply.model, reply.kace["tier"]) == ("contest@2", "fallback")
    assert [model.id for model in client.models.list()] == ["contest@prod", "contest@1", "contest@2"]
    assert client.models.retrieve("contest@prod").owned_by == "kace"


def test_the_endpoint_is_the_one_named_or_else_the_one_learned_with(client, version, upstream):
    other = endpoints.save(Endpoint(name="org/big", base_url=upstream.url, model="big"))
    with pytest.raises(openai.BadRequestError, match="contest@1/local"):
        ask(client)
    job = lifecycle.launch("learning", "Round", {}, endpoints={"solver": other}, actor="ada")
    run = Run.objects.create(job=job, snapshot=version.snapshot, total=0)
    TreeRun.objects.create(run=run, tree=version.tree, training=True)
    for model, endpoint in {
        "contest@1": "org/big",
        "contest@1/local": "local",
        "contest@1/org/big": "org/big",
    }.items():
        assert ask(client, "easy", model).kace["endpoint"] == endpoint


def test_errors_have_openai_s_shape_and_cost_nothing(client, users, upstream):
    viewer = client.with_options(api_key=tokens.create_token(users["viewer"]))
    for status, call in [
        (401, lambda: ask(client.with_options(api_key="wrong"))),
        (403, lambda: ask(viewer)),
        (404, lambda: ask(client, model="contest@9")),
        (404, lambda: client.embeddings.create(model="contest@1", input="x")),
        (400, lambda: ask(client, " ")),
        (400, lambda: ask(client, n=2)),
        (400, lambda: ask(client, [{"type": "image_url", "image_url": {"url": "x"}}])),
        (413, lambda: ask(client, "x" * 3_000_000)),
    ]:
        with pytest.raises(openai.APIStatusError) as refused:
            call()
        assert (refused.value.status_code, set(refused.value.body)) == (
            status,
            {"message", "type", "param", "code"},
        )
    assert viewer.models.list().data and not upstream.bodies


def test_a_failed_endpoint_is_an_error_that_the_client_does_not_repeat(client, upstream):
    upstream.status = 401
    with pytest.raises(openai.APIStatusError, match="endpoint failed") as failed:
        ask(client.with_options(max_retries=2))
    assert (failed.value.status_code, len(upstream.bodies)) == (424, 2)
    with pytest.raises(openai.APIError, match="endpoint failed") as failed:
        list(ask(client, stream=True))
    assert (failed.value.type, failed.value.code) == ("solve_error", "endpoint_failed")


def test_slow_solves_are_limited_kept_alive_and_stopped_when_their_clients_leave(
    client, upstream, settings, monkeypatch
):
    monkeypatch.setattr(serving, "HEARTBEAT_SECONDS", 0.01)
    settings.KACE_QUEUE_SIZE, upstream.holding = 1, True
    Endpoint.objects.update(concurrency=1)
    with (
        start(client, stream=False),
        start(client, stream=True) as streaming,
        streaming.getresponse() as events,
    ):
        assert [events.readline() for _ in range(8)][2::2] == [b": solving\n"] * 3
        until(lambda: upstream.held and len(live_solve._solving) == 2)
        with pytest.raises(openai.RateLimitError):
            ask(client)
        assert client.models.list().data and len(upstream.bodies) == 1
    until(lambda: upstream.hung_up and not upstream.held and not live_solve._solving)
    upstream.holding = False
    assert ask(client, "easy").kace["answer"] == "42"
    assert not any(b"Name the domain" in body for body in upstream.bodies)


def test_a_slow_answer_keeps_its_connection_alive_and_a_late_failure_is_an_error_body(
    client, upstream, monkeypatch
):
    monkeypatch.setattr(serving, "SILENT_SECONDS", 0)
    monkeypatch.setattr(serving, "HEARTBEAT_SECONDS", 0.01)

    def slowly():
        upstream.holding = True
        with start(client, stream=False) as connection, connection.getresponse() as response:
            assert (response.status, response.read(2)) == (200, b"\n\n")
            assert response.headers["Content-Type"] == "application/json"
            upstream.holding = False
            return json.loads(response.read())

    assert slowly()["kace"]["answer"] == "24"
    upstream.status = 401
    assert slowly()["error"]["code"] == "endpoint_failed"


def test_other_messages_are_context_for_the_attempts_alone(client, upstream):
    def prompts(*messages):
        upstream.bodies.clear()
        client.chat.completions.create(
            model="contest@1", messages=[{"role": role, "content": content} for role, content in messages]
        )
        return [json.loads(body)["messages"] for body in upstream.bodies]

    plain = prompts(("user", HARD))
    assert prompts(("system", " "), ("user", HARD), ("assistant", "The answer is")) == plain
    told = prompts(
        ("developer", [{"type": "text", "text": "Use\x00 base ten."}]),
        ("user", "Hello."),
        ("assistant", None),
        ("assistant", "Ask away."),
        ("user", HARD),
    )
    context = f"{CONTEXT_HEADING}\nSystem: Use base ten.\n\nUser: Hello.\n\nAssistant: Ask away.\n\n"
    assert told == [
        [{"role": "user", "content": one["content"].replace("Problem:\n", context + "Problem:\n")}]
        if not one["content"].startswith("Name the domain")
        else [one]
        for (one,) in plain
    ]
    with pytest.raises(openai.BadRequestError, match="text only"):
        prompts(("user", [{"type": "image_url", "image_url": {"url": "x"}}]), ("user", HARD))
