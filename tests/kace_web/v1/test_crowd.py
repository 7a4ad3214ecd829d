"""Many solves at once, and beside a run on the same endpoint."""

import asyncio
import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from django.db import transaction

from kace_web.accounts import tokens
from kace_web.v1 import live_solve
from solver.models import Endpoint, Lease
from tests.conftest import until
from tests.launching import evaluate


@pytest.fixture
def send(server, users, version, endpoint):
    """Sends a request, and returns the function that waits for its answer."""
    headers = {"Authorization": f"Bearer {tokens.create_token(users['reviewer'])}"}

    def start(problem):
        connection = stack.enter_context(closing(HTTPConnection(server.removeprefix("http://"), timeout=30)))
        body = {"model": "contest@1", "messages": [{"role": "user", "content": problem}]}
        connection.request("POST", "/v1/chat/completions", json.dumps(body), headers)
        return lambda: json.load(connection.getresponse())["kace"]["answer"]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def held(model):
    """The model answers 7, but not while a word in this set is in the prompt."""
    words = set()

    async def script(prompt, body):
        while any(word in prompt for word in words.copy()):
            await asyncio.sleep(0.01)
        return "\\boxed{7}"

    model.script = script
    yield words
    words.clear()


def test_more_solves_than_threads_wait_their_turn_while_pages_answer(send, server, model, held):
    Endpoint.objects.update(concurrency=4)
    held.add("Question")
    answers = [send(f"Question {number}") for number in range(40)]
    until(lambda: len(live_solve._solving) == 40 and model.in_flight == 4)
    with closing(HTTPConnection(server.removeprefix("http://"))) as connection:
        connection.request("GET", "/login/")
        assert connection.getresponse().status == 200
    held.clear()
    assert [answer() for answer in answers] == ["7"] * 40
    assert (model.peak, len(model.bodies)) == (4, 80)


def test_solves_go_ahead_of_a_run_within_one_concurrency(send, model, held, worker, endpoint, demo_dataset):
    Endpoint.objects.update(concurrency=2)
    held.update(("Problem", "Question"))
    job = evaluate(demo_dataset, Endpoint.objects.get())
    until(lambda: model.in_flight == 2)
    answer = send("Question")
    until(lambda: Lease.objects.filter(wanted=2).exists())
    (pool,) = worker.runtime._resources._pools.values()
    until(lambda: pool.limiter.slots == 0)
    held.remove("Problem")
    until(lambda: len(model.bodies) >= 4)
    assert ["Question" in str(body) for body in model.bodies] == [False, False, True, True]
    held.clear()
    assert (answer(), worker.wait(job).state, model.peak) == ("7", "done", 2)


def test_a_long_write_to_the_database_holds_up_no_answer(send, held):
    with transaction.atomic():
        list(Endpoint.objects.select_for_update(no_key=True))
        assert send("Question")() == "7"
