import asyncio
from contextlib import suppress

import pytest
from django.db import transaction

from kace_web.demo.simulator.server import completion
from solver import endpoints
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle
from solver.jobs.caps import Caps, caps_of
from solver.jobs.progress import progress
from solver.models import Claim, Lease, Reply
from tests.conftest import ThreadWorker, until
from tests.endpoint import error, event
from tests.launching import evaluate, report_of, right_sum, sums


def test_a_cap_on_calls_is_exact_over_two_workers_and_can_be_raised(worker, model, endpoint):
    model.script, model.latency, endpoint.concurrency = right_sum, 0.05, 200
    second = ThreadWorker()
    try:
        job = evaluate(sums(300), endpoints.save(endpoint), calls=137)
        job = second.wait(worker.wait(job))
        assert (job.state, job.calls_paid, len(model.bodies)) == ("paused", 137, 137)
        assert "Raise the cap" in job.notice
        lifecycle.resume(job, Caps(calls=600))
        job = second.wait(worker.wait(job))
    finally:
        second.stop()
    assert (job.state, len(model.bodies), report_of(job)["accuracy"]) == ("done", 600, 1)


def billing(model, lengths):
    """A server that keeps to a request's limit. The list that this returns gets each reply's tokens."""
    bills = []

    def script(prompt, body):
        wanted = lengths(len(bills))
        bills.append(written := min(wanted, body.get("max_tokens", wanted)))
        reply = completion(prompt, right_sum(prompt), "stop" if written == wanted else "length")
        return {**reply, "usage": {"prompt_tokens": 100, "completion_tokens": written}}

    model.script = script
    return bills


@pytest.mark.parametrize(
    ("cap", "lengths"),
    [
        ({"tokens": 200_000}, lambda _: 5100),
        ({"cost": 1}, lambda _: 8000),
        ({"cost": 1}, lambda sent: 20 if sent < 100 else 20_000),
    ],
)
def test_a_cap_on_tokens_or_money_is_nearly_used_and_never_passed(worker, model, endpoint, cap, lengths):
    bills, endpoint.concurrency = billing(model, lengths), 200
    job = worker.wait(evaluate(sums(80), endpoints.save(endpoint), **cap))
    billed = {"tokens": 100 * len(bills) + sum(bills), "cost": (100 * len(bills) + 4 * sum(bills)) / 1e6}
    ((name, limit),) = cap.items()
    assert (job.state, job.tokens_paid, job.calls_paid) == ("paused", billed["tokens"], len(bills))
    assert 0.8 * limit <= billed[name] <= limit
    assert job.calls_lost
    lifecycle.resume(job, Caps())
    report = report_of(worker.wait(job))
    assert (report["accuracy"], report["cut_off"], report["attempts"]) == (1, 0, 160)


@pytest.mark.parametrize("fault", ["timeout", "gateway", "dropped", "empty"])
def test_requests_that_may_have_been_billed_count_against_the_cap(worker, model, endpoint, fault):
    async def script(prompt, body):
        if fault == "empty":
            return {**completion(prompt, "", None), "usage": {"prompt_tokens": 50, "completion_tokens": 0}}
        if fault == "dropped":
            model.request.transport.abort()
        await asyncio.sleep(3 if fault == "timeout" else 0)
        return error(504, "Gateway Time-out")

    model.script, endpoint.timeout = script, 1
    job = worker.wait(evaluate(sums(30), endpoints.save(endpoint), calls=10))
    assert (job.state, len(model.bodies), job.calls_paid, job.calls_lost) == ("paused", 10, 10, 10)
    assert job.cost_paid > 0


@pytest.mark.parametrize("broken", ["engine.llm.wire.read_completion", "jobs.replies.insert_rows"])
def test_a_fault_in_kace_pauses_a_job_whose_calls_wait_for_room(worker, model, endpoint, monkeypatch, broken):
    model.script = right_sum
    monkeypatch.setattr(f"solver.{broken}", None)
    job = worker.wait(evaluate(sums(1), endpoint, tokens=1000))
    assert (job.state, len(model.bodies)) == ("paused", 1)
    assert "unexpected TypeError" in job.notice


def test_a_server_that_ignores_limits_is_not_sent_a_call_that_cannot_fit(worker, model, endpoint):
    usage = {"prompt_tokens": 100, "completion_tokens": 40_000}
    model.script = lambda prompt, body: {**completion(prompt, right_sum(prompt)), "usage": usage}
    assert worker.wait(evaluate(sums(30), endpoint, tokens=50_000)).calls_paid == 1


def test_cancelling_closes_the_streams_and_counts_them(worker, model, endpoint):
    async def endless(prompt, body):
        response = await model.open_stream()
        with suppress(ConnectionError):
            while True:
                await response.write(event(content="more "))
                await asyncio.sleep(0.02)
        return response

    model.script = endless
    job = evaluate(sums(2), endpoint)
    until(lambda: model.in_flight == 4)
    lifecycle.cancel(job, "ada")
    assert (worker.wait(job).calls_lost, Reply.objects.count()) == (4, 0)
    until(lambda: not model.in_flight)


def test_a_cap_on_money_needs_prices(endpoint):
    endpoint.input_price = endpoint.output_price = None
    with pytest.raises(InvalidInput, match="needs prices"):
        evaluate(sums(1), endpoints.save(endpoint), cost=1)


def held_back(model):
    """Replies wait until the list that this returns is filled."""
    released = []

    async def script(prompt, body):
        while not released:
            await asyncio.sleep(0.01)
        return right_sum(prompt)

    model.script = script
    return released


def test_pausing_keeps_the_replies_in_flight_and_sends_no_more(worker, model, endpoint):
    released, dataset = held_back(model), sums(100)
    job = evaluate(dataset, endpoint)
    until(lambda: model.in_flight == 32)
    lifecycle.pause(job, "Paused by ada.")
    until(lambda: worker.runtime.gateways[job.pk].group.halted.is_set())
    released.append(True)
    assert worker.wait(job).calls_paid == Reply.objects.count() == len(model.bodies) == 32
    assert not Claim.objects.exists()
    assert evaluate(dataset, endpoint).pk == job.pk
    assert (worker.wait(job).state, len(model.bodies)) == ("done", 200)
    until(lambda: not Lease.objects.exists())


def test_a_cancelled_job_stays_cancelled_and_its_replies_are_reused(worker, model, endpoint):
    model.script, dataset = right_sum, sums(20)
    job = worker.wait(evaluate(dataset, endpoint, calls=10))
    lifecycle.cancel(job, "ada")
    with pytest.raises(Conflict):
        lifecycle.resume(job)
    assert worker.wait(evaluate(dataset, endpoint)).calls_paid == 30


def test_a_short_job_is_not_stuck_behind_a_long_one(worker, model, endpoint):
    model.script, model.latency, endpoint.concurrency = right_sum, 0.05, 2
    long = evaluate(sums(500), endpoints.save(endpoint))
    until(lambda: model.bodies)
    assert worker.wait(evaluate(sums(2, "few"), endpoint, fresh=True)).state == "done"
    long.refresh_from_db()
    assert long.calls_paid < 90  # fewer than it had queued
    assert model.peak == 2


def test_changing_the_model_under_a_running_job_pauses_it(worker, model, endpoint):
    model.script, model.latency, endpoint.concurrency = right_sum, 0.05, 2
    job = evaluate(sums(500), endpoints.save(endpoint))
    until(lambda: model.bodies)
    endpoint.model = "another"
    endpoints.save(endpoint)
    assert "was changed" in worker.wait(job).notice
    assert {body["model"] for body in model.bodies} == {"simulated"}


def test_raising_one_cap_keeps_the_others(endpoint):
    dataset = sums(1)
    evaluate(dataset, endpoint, calls=10, cost=5)
    assert caps_of(evaluate(dataset, endpoint, calls=99)) == Caps(99, None, 5)


def test_a_cap_set_during_a_run_holds(worker, model, endpoint):
    released = held_back(model)
    job = evaluate(sums(100), endpoint)
    until(lambda: model.in_flight == 32)
    lifecycle.set_caps(job, Caps(calls=40))
    until(lambda: worker.runtime.gateways[job.pk].capped)
    released.append(True)
    assert (worker.wait(job).state, len(model.bodies)) == ("paused", 40)


def test_calls_in_flight_at_a_crash_count_at_their_worst_case(worker, model, endpoint):
    bills = billing(model, lambda sent: 20 if sent < 5 else 8000)
    job = worker.wait(evaluate(sums(20), endpoint, calls=5, cost=1))
    job.reservations.create(worker="dead", calls=7, tokens=225_000, cost=0.9)
    lifecycle.resume(job, Caps(cost=1))
    job = worker.wait(job)
    assert (job.state, 0.08 < (100 * len(bills) + 4 * sum(bills)) / 1e6 <= 0.1) == ("paused", True)
    assert "their worst case, 225,000 tokens and $0.90" in progress(job)["warnings"][-1]


@pytest.mark.parametrize(("effort", "unseen"), [("", 0), ("high", 5000)])
def test_a_cap_holds_where_the_server_reports_no_usage(worker, model, endpoint, effort, unseen):
    bills = []

    def script(prompt, body):
        text = f"{'1+' * 500} {right_sum(prompt)}"  # a token for each character
        bills.append(min(len(text) + unseen, body["max_tokens"]))
        finish = "length" if bills[-1] == body["max_tokens"] else "stop"
        return {**completion(prompt, text[: bills[-1]], finish), "usage": None}

    model.script, endpoint.reasoning_effort = script, effort
    job = worker.wait(evaluate(sums(40), endpoints.save(endpoint), tokens=20_000))
    assert (job.state, sum(bills) <= job.tokens_paid <= 20_000) == ("paused", True)


def test_replies_in_flight_from_a_corrected_model_do_not_count_for_the_new_one(worker, model, endpoint):
    released = held_back(model)
    job = evaluate(sums(3), endpoint)
    until(lambda: model.in_flight == 6)
    with transaction.atomic():
        lifecycle.pause(job, "Wrong model.")
        endpoint.model = "another"
        endpoints.save(endpoint)
        lifecycle.resume(job)
    until(lambda: worker.runtime.gateways[job.pk].endpoint("solver").launched["model"] == "another")
    released.append(True)
    assert worker.wait(job).state == "done"
    assert [body["model"] for body in model.bodies] == ["simulated"] * 6 + ["another"] * 6


def test_a_colleagues_launch_takes_the_job_up_under_its_own_caps(endpoint):
    def launch(actor, **caps):
        return lifecycle.launch(
            "evaluation", "A", {}, endpoints={"solver": endpoint}, actor=actor, caps=Caps(**caps)
        )

    lifecycle.pause(job := launch("ada", calls=10), "At its cap.")
    with pytest.raises(Conflict, match="ada has launched the same"):
        launch("bob", calls=5)
    taken = launch("bob", calls=1000)
    assert (taken.pk, taken.state, caps_of(taken)) == (job.pk, "running", Caps(calls=10))


def test_prices_that_are_added_later_let_a_job_take_a_cap_on_money(worker, model, endpoint):
    billing(model, lambda _: 100)
    endpoint.input_price = endpoint.output_price = None
    job = worker.wait(evaluate(sums(10), endpoints.save(endpoint), "single", calls=4))
    endpoint.input_price, endpoint.output_price = 1, 4
    endpoints.save(endpoint)
    lifecycle.resume(job, Caps(cost=1))
    job = worker.wait(job)
    assert (job.state, job.cost_paid, report_of(job)["cost"]) == ("done", *[pytest.approx(0.005)] * 2)
