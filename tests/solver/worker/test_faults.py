import random

import pytest
from aiohttp import web

from kace_web.demo.simulator.server import completion
from solver import endpoints
from solver.errors import Conflict
from solver.jobs import lifecycle
from solver.jobs.caps import Caps
from solver.models import Attempt, Reply, Trace
from tests.endpoint import error
from tests.launching import evaluate, report_of, right_sum, sums
from tests.servers import free_port


def assert_solved_once(job, model, problems):
    report = report_of(job)
    assert (job.state, report["accuracy"], report["traces"], report["failed"]) == ("done", 1, problems, 0)
    kept = job.calls_paid - job.calls_lost
    assert kept == Reply.objects.count() == Attempt.objects.count() == 2 * problems
    assert sum("Sum" in prompt for prompt in model.answered) == kept


def test_a_third_of_calls_failing_loses_nothing(worker, model, endpoint):
    rng = random.Random(0)

    def dropped():
        model.request.transport.close()
        return error(500, "Gone")

    faults = [
        lambda: error(429, "Slow down", **{"retry-after-ms": "20"}),
        lambda: error(500, "Broke"),
        lambda: error(200, "Provider failed"),
        lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
        dropped,
    ]
    model.script = lambda prompt, body: rng.choice(faults)() if rng.random() < 0.3 else right_sum(prompt)
    assert_solved_once(worker.wait(evaluate(sums(60), endpoint)), model, 60)


def test_a_server_with_little_capacity_is_not_hammered(worker, model, endpoint):
    model.latency = 0.02
    busy = {"retry-after-ms": "50"}
    model.script = lambda prompt, body: (
        error(429, "Busy", **busy) if model.in_flight > 5 else right_sum(prompt)
    )
    assert_solved_once(worker.wait(evaluate(sums(60), endpoint)), model, 60)
    assert len(model.bodies) < 2 * len(model.answered)


def test_an_exhausted_quota_pauses_and_resuming_finishes(worker, model, endpoint):
    quota = [25]
    no_money = ("Used up", "insufficient_quota")
    model.script = lambda prompt, body: (
        error(429, *no_money) if len(model.answered) >= quota[0] else right_sum(prompt)
    )
    job = worker.wait(evaluate(sums(60), endpoint))
    assert (job.state, job.calls_paid) == ("paused", len(model.answered))
    assert "Add credit" in job.notice
    assert not Trace.objects.exclude(correct=True).exclude(state="pending").exists()
    quota[0] = 1000
    lifecycle.resume(job)
    assert_solved_once(worker.wait(job), model, 60)


def test_refused_parameters_are_adapted_to_and_remembered(worker, model, endpoint):
    def reasoning_model(prompt, body):
        refused = [name for name in ("max_tokens", "temperature") if name in body]
        return error(400, f"Unsupported parameter: '{refused[0]}'.") if refused else right_sum(prompt)

    model.script, endpoint.max_tokens, dataset = reasoning_model, 500, sums(10)
    assert_solved_once(worker.wait(evaluate(dataset, endpoints.save(endpoint))), model, 10)
    endpoint.refresh_from_db()
    assert endpoint.adaptations == ["max_tokens", "temperature"]
    model.forget()
    worker.wait(evaluate(dataset, endpoints.save(endpoint), fresh=True))
    assert [body.get("max_completion_tokens") for body in model.bodies] == [500] * 20
    endpoint.reasoning_effort = "none"
    assert endpoints.save(endpoint).adaptations == []


@pytest.mark.parametrize(
    ("setting", "wrong", "says"),
    [
        ("model", "typo", "no such model"),
        ("extra_body", {"top_k": -1}, "Bad top_k"),
        ("base_url", None, "stays down"),
    ],
)
def test_a_wrong_setting_pauses_with_the_cause_and_correcting_it_resumes(
    worker, model, endpoint, setting, wrong, says
):
    def picky(prompt, body):
        if body["model"] == "typo":
            return error(404, "The model does not exist", "model_not_found")
        return error(400, "Bad top_k") if "top_k" in body else right_sum(prompt)

    model.script, right = picky, getattr(endpoint, setting)
    setattr(endpoint, setting, wrong or f"http://127.0.0.1:{free_port()}/v1")
    job = worker.wait(evaluate(sums(10), endpoints.save(endpoint)))
    assert (job.state, job.runs.get().done) == ("paused", 0)
    assert says in job.notice
    setattr(endpoint, setting, right)
    endpoints.save(endpoint)
    lifecycle.resume(job)
    assert_solved_once(worker.wait(job), model, 10)


def test_an_endpoint_that_only_fails_pauses_rather_than_failing_every_problem(worker, model, endpoint):
    model.script = lambda prompt, body: error(503, "Loading")
    job = worker.wait(evaluate(sums(10), endpoint))
    assert (job.state, job.runs.get().failed) == ("paused", 0)


def test_one_result_never_mixes_two_models(worker, model, endpoint):
    model.script = right_sum
    job = worker.wait(evaluate(sums(10), endpoint, "single", calls=4))
    endpoint.model = "another"
    endpoints.save(endpoint)
    with pytest.raises(Conflict, match="two models"):
        lifecycle.resume(job, Caps())


@pytest.mark.parametrize("status", [400, 500])
def test_a_problem_that_the_endpoint_fails_on_is_not_wrong_and_can_be_retried(
    worker, model, endpoint, status
):
    trouble = "context length exceeded" if status == 400 else "Crashed"
    model.script = lambda prompt, body: error(status, trouble) if "Sum 3:" in prompt else right_sum(prompt)
    job = worker.wait(evaluate(sums(6), endpoint))
    assert (job.state, report_of(job)["failed"], report_of(job)["accuracy"]) == ("done", 1, None)
    failed = Trace.objects.get(state="failed")
    assert failed.correct is None
    assert trouble in failed.error
    model.script = right_sum
    assert lifecycle.retry_failed(job) == 1
    assert_solved_once(worker.wait(job), model, 6)


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (completion("", "\\boxed{1} but wait", "length"), "cut off"),
        (completion("", "Hello there, how can I help?"), "no reply gave an answer"),
        (completion("", "We think at length. " * 20 + "\\boxed{1}"), "word for word"),
    ],
)
def test_what_undermines_a_result_is_said_plainly(worker, model, endpoint, reply, says):
    model.script, dataset = lambda prompt, body: reply, sums(4)
    for problem in dataset.problems.all():
        dataset.problems.filter(pk=problem.pk).update(text="A long story. " * 400 + problem.text)
    (warning,) = report_of(worker.wait(evaluate(dataset, endpoint)))["warnings"]
    assert says in warning


@pytest.mark.parametrize("status", [400, 500])
def test_a_few_bad_prompts_that_are_all_that_is_left_do_not_hold_a_job_up(worker, model, endpoint, status):
    model.script = lambda prompt, body: error(status, "Something odd") if "Sum" in prompt else "42"
    job = worker.wait(evaluate(sums(4), endpoint))
    assert (job.state, report_of(job)["failed"]) == ("done", 4)
