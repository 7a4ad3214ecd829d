"""Jobs against servers that behave as real providers are reported to."""

import importlib
import itertools

import pytest
from django.apps import apps
from django.db import connection, transaction

from kace_web.demo.simulator.server import completion
from solver import endpoints
from solver.jobs import lifecycle
from solver.models import Attempt, Reply, Trace
from tests.endpoint import error
from tests.launching import evaluate, report_of, right_sum, sums


def answer(prompt):
    return right_sum(prompt) if "Sum" in prompt else "42"


@pytest.mark.parametrize(
    ("field", "status", "says"),
    [
        ("stream", 400, "Your organization must be verified to stream this model."),
        ("stream_options", 422, "stream_options: Extra inputs are not permitted"),
        ("temperature", 400, "`temperature` may only be set to 1 when thinking is enabled."),
    ],
)
def test_what_a_server_refuses_is_left_out_and_remembered(worker, model, endpoint, field, status, says):
    model.script = lambda prompt, body: error(status, says) if field in body else right_sum(prompt)
    job = worker.wait(evaluate(sums(2), endpoint))
    endpoint.refresh_from_db()
    assert (report_of(job)["accuracy"], job.calls_paid, endpoint.adaptations) == (1, 4, [field])


@pytest.mark.parametrize(
    ("status", "says", "code", "advice"),
    [
        (400, "This model's maximum context length is 32768 tokens. You requested 32900.", None, "token cap"),
        (413, "Request too large for model `m` on tokens per minute (TPM): Limit 8000", None, "token cap"),
        (400, "Your credit balance is too low to access the Anthropic API.", None, "Add credit"),
        (404, "This model is only supported in v1/responses.", None, "another model"),
        (
            404,
            "The API deployment for this resource does not exist.",
            "DeploymentNotFound",
            "deployment's name",
        ),
        (403, "Forbidden", None, "valid key"),
    ],
)
def test_a_setting_that_fails_every_prompt_pauses_the_job(
    worker, model, endpoint, status, says, code, advice
):
    model.script, endpoint.max_tokens = lambda prompt, body: error(status, says, code), 32768
    job = worker.wait(evaluate(sums(3), endpoints.save(endpoint)))
    assert (job.state, job.runs.get().failed, job.calls_paid) == ("paused", 0, 0)
    assert job.notice.startswith('The endpoint "model", as solver: ')
    assert advice in job.notice


@pytest.mark.parametrize("trouble", ["blocked", "dropped", "empty", "truncated"])
def test_one_bad_prompt_fails_its_trace_alone_and_stores_nothing(worker, model, endpoint, trouble):
    def script(prompt, body):
        if "Sum 1:" not in prompt:
            return answer(prompt)
        if trouble == "dropped":
            model.request.transport.abort()
        if trouble == "truncated":
            return {**completion(prompt, "\\boxed{2}"), "usage": {"prompt_tokens": 100}}
        return completion(prompt, "", None) if trouble == "empty" else error(403, "Request blocked")

    model.script, dataset = script, sums(4)
    long = dataset.problems.get(answer="2")
    dataset.problems.filter(pk=long.pk).update(text="A long story. " * 400 + long.text)
    job = worker.wait(evaluate(dataset, endpoint))
    assert (job.state, report_of(job)["failed"], Reply.objects.count()) == ("done", 1, 6)
    model.script = right_sum
    lifecycle.retry_failed(job)
    assert report_of(worker.wait(job))["by_tier"]["ES"]["correct"] == 4


def test_a_stored_reply_to_a_truncated_prompt_is_drawn_again_once(worker, model, endpoint):
    model.script, dataset = right_sum, sums(1)
    dataset.problems.update(text="A long story. " * 400 + dataset.problems.get().text)
    worker.wait(evaluate(dataset, endpoint))
    Reply.objects.update(input_tokens=100)
    assert [worker.wait(evaluate(dataset, endpoint)).calls_paid for _ in range(2)] == [2, 0]


def test_flex_waits_out_its_429s_halves_the_price_and_shares_replies(worker, model, endpoint):
    sent, usage = itertools.count(), {"prompt_tokens": 1000, "completion_tokens": 1000}

    def script(prompt, body):
        if next(sent) < 24:
            return error(429, "Resource Unavailable", **{"retry-after-ms": "1"})
        tier = "default" if "Sum 0:" in prompt else body["service_tier"]
        return {**completion(prompt, right_sum(prompt)), "usage": usage, "service_tier": tier}

    model.script, endpoint.flex, dataset = script, True, sums(2)
    job = worker.wait(evaluate(dataset, endpoints.save(endpoint), "single"))
    assert (job.calls_paid, job.cost_paid, job.saved_by_flex) == pytest.approx((2, 0.0075, 0.0025))
    endpoint.flex = False
    again = worker.wait(evaluate(dataset, endpoints.save(endpoint), "single"))
    assert (again.calls_paid, report_of(again)["cost"]) == pytest.approx((0, 0.0075))


@pytest.mark.parametrize(
    ("price", "given", "each"),
    [(0.1, {}, 0.00149), (0.1, {"cost": 0.0012}, 0.0012), (None, {"cost": 0.00149}, 0.00149)],
)
def test_cached_tokens_count_at_their_price_or_the_servers(worker, model, endpoint, price, given, each):
    usage = {
        "prompt_tokens": 10_000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 9900},
    }
    model.script = lambda prompt, body: {**completion(prompt, right_sum(prompt)), "usage": usage | given}
    endpoint.cached_input_price = price
    job = worker.wait(evaluate(sums(20), endpoints.save(endpoint), cost=0.03))
    assert job.cost_paid == pytest.approx(job.calls_paid * each)
    assert 0.024 <= job.cost_paid <= 0.03
    assert job.saved_by_caching == pytest.approx(job.calls_paid * 9900 * 0.9e-6)


def test_replies_that_were_misread_are_healed(worker, model, endpoint):
    model.script, dataset = right_sum, sums(5)
    worker.wait(evaluate(dataset, endpoint, "single"))
    misread = [
        ("", "stop", 0),
        ("\\boxed{2} 1" + "0" * 40, "stop", 0),
        ("So $\\boxed{3}$.", "refused", 9),
        ("We start with \\boxed{4}, and", "refused", 9),
        ("\\boxed{5}", "stop", 0),
    ]
    for attempt, (text, finish, tokens) in zip(
        Attempt.objects.order_by("trace__problem"), misread, strict=True
    ):
        Reply.objects.filter(pk=attempt.reply_id).update(text=text, finish=finish, output_tokens=tokens)
    with transaction.atomic():
        importlib.import_module("solver.migrations.0007_heal_misread_replies").heal(apps, None)
    job = worker.wait(evaluate(dataset, endpoint, "single"))
    answers = Trace.objects.filter(run__job=job).order_by("problem").values_list("answer", flat=True)
    assert (job.calls_paid, list(answers)) == (1, ["1", "", "3", "", "5"])
    assert Attempt.objects.filter(reply__text="").count() == 1


def test_a_statement_that_can_never_work_pauses_its_job_and_holds_up_no_other(worker, model, endpoint):
    model.script = right_sum
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE solver_attempt RENAME COLUMN guessed TO gone")
        try:
            job = worker.wait(evaluate(sums(1), endpoint))
        finally:
            cursor.execute("ALTER TABLE solver_attempt RENAME COLUMN gone TO guessed")
    assert (job.state, "unexpected" in job.notice) == ("paused", True)
    lifecycle.resume(job)
    assert worker.wait(job).state == "done"
