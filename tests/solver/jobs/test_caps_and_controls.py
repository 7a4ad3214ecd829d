import asyncio

import pytest
from django.db import transaction

from kace_web.demo.simulator.server import completion
from solver import endpoints
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle
from solver.jobs.caps import Caps, caps_of
from solver.models import Claim, Lease, Reply
from tests.conftest import ThreadWorker, until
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


@pytest.mark.parametrize(
    ("cap", "spent", "each"),
    [({"tokens": 200_000}, "tokens_paid", 5100), ({"cost": 0.5}, "cost_paid", 0.0201)],
)
def test_a_cap_on_tokens_or_money_is_passed_by_one_reply_at_most(worker, model, endpoint, cap, spent, each):
    usage = {"prompt_tokens": 100, "completion_tokens": 5000}
    model.script = lambda prompt, body: {**completion(prompt, right_sum(prompt)), "usage": usage}
    endpoint.concurrency = 200
    job = worker.wait(evaluate(sums(300), endpoints.save(endpoint), **cap))
    (limit,) = cap.values()
    assert job.state == "paused"
    assert limit <= getattr(job, spent) == pytest.approx(len(model.bodies) * each)
    assert getattr(job, spent) < limit + each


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


def test_a_dead_workers_guesses_do_not_use_up_a_cap(worker, model, endpoint):
    model.script = right_sum
    job = worker.wait(evaluate(sums(20), endpoint, calls=5, tokens=100_000))
    job.reservations.create(worker="dead", calls=3, tokens=99_999)
    lifecycle.resume(job, Caps(tokens=100_000))
    assert worker.wait(job).state == "done"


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
