import asyncio
import hmac
import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from solver.datasets.store import NewProblem, add_problems
from solver.grading import webhook as webhooks
from solver.grading.verdicts import GraderError
from solver.jobs import lifecycle
from solver.models import Attempt, Dataset, Trace, WebhookVerdict
from tests.conftest import ROOT, until
from tests.launching import evaluate, report_of, sums
from tests.servers import free_port, is_listening
from tests.solver.grading.graded import answering, grade_by, marks

pytestmark = pytest.mark.django_db(transaction=True)


def test_only_an_admin_sets_or_sees_a_webhook(api, caller_for, client_for, webhook):
    dataset, reviewer = sums(1), caller_for("reviewer")
    page = f"/datasets/{dataset.pk}/grading/"
    assert "Only an admin" in grade_by(reviewer, dataset, 400, webhook_url=webhook.url)["detail"]
    client = client_for("reviewer")
    form = {
        "grader": "webhook",
        "webhook_url": webhook.url,
        "seen": client.get(page).context["form"]["seen"].value(),
    }
    assert "only an admin may set" in client.post(page, form).text
    assert Dataset.objects.get().grader == ""

    secret = grade_by(api, dataset, webhook_url=webhook.url)["webhook_secret"]
    assert secret not in Dataset.objects.get().encrypted_webhook_secret
    for change in ({"webhook_url": ""}, {"webhook_secret": "mine"}):
        grade_by(reviewer, dataset, 400, **change)
    kept = grade_by(reviewer, dataset, answer_kind={"name": "text"})
    assert (kept["grader"], kept["webhook_url"], kept["webhook_secret"]) == ("webhook", None, None)
    for role in ("viewer", "reviewer", "admin"):
        text = client_for(role).get(page).text
        assert (webhook.url in text) == (secret in text) == (role == "admin")


def test_bad_settings_are_refused(api, webhook):
    dataset = sums(1)
    for url in ("grade", webhook.url.replace("http", "ftp"), webhook.url + "?key=1"):
        assert "must be an http" in grade_by(api, dataset, 400, webhook_url=url)["detail"]
    assert "address too" in grade_by(api, dataset, 400, webhook_secret="alone")["detail"]


def test_each_answer_is_posted_once_with_a_signature(api, webhook, model, endpoint, worker):
    dataset, model.script = sums(2), answering(1)
    grade_by(api, dataset, webhook_url=webhook.url, webhook_secret="shared")
    worker.wait(evaluate(dataset, endpoint, repeats=2))
    worker.wait(evaluate(dataset, endpoint, fresh=True))
    assert marks() == [True, True, False, False, True, False]
    assert set(Attempt.objects.values_list("reason", flat=True)) == {"Compared."}
    assert [json.loads(body) for body in sorted(body for _, body in webhook.received)] == [
        {
            "problem": f"Sum {n}: what is {n} + 1?",
            "reply": "\\boxed{1}",
            "answer": "1",
            "reference": f"{n + 1}",
        }
        for n in range(2)
    ]
    for headers, body in webhook.received:
        assert headers["X-KACE-Signature"] == "sha256=" + hmac.new(b"shared", body, "sha256").hexdigest()


def test_a_failure_leaves_traces_unscored_until_a_free_retry(api, webhook, model, endpoint, worker):
    dataset, model.script, working = sums(2), answering(1), webhook.script
    grade_by(api, dataset, webhook_url=webhook.url)
    webhook.script = lambda body: (503, b"") if body["reference"] == "2" else working(body)
    job = worker.wait(evaluate(dataset, endpoint))
    assert (marks(), list(report_of(job)["accuracy_range"])) == ([True, None], [0.5, 1])
    assert Trace.objects.get(state="failed").error == "The webhook answered with HTTP 503."
    webhook.script = working
    api.post(f"jobs/{job.pk}/retry/")
    assert (report_of(worker.wait(job))["accuracy"], len(model.bodies), Attempt.objects.count()) == (
        0.5,
        4,
        4,
    )


def test_a_bad_reply_is_never_a_verdict(api, webhook, monkeypatch):
    grade_by(api, sums(1), webhook_url=webhook.url)
    dataset, released = Dataset.objects.get(), threading.Event()

    async def nothing_stored(function, *args, **kwargs):
        assert not args, "a verdict was stored"

    def fails_with(cause):
        with pytest.raises(GraderError, match=cause) as raised:
            asyncio.run(webhooks.Webhook(dataset, nothing_stored).grade("P", "1", "1", "R"))
        assert "127.0.0.1" not in str(raised.value)

    for reply, cause in [
        ({"pass": "false"}, "must answer with JSON"),
        ({"pass": 1}, "must answer with JSON"),
        ({"reason": "No verdict."}, "must answer with JSON"),
        ([True], "must answer with JSON"),
        ((200, b"<html>\xff"), "must answer with JSON"),
        ({"pass": True, "reason": "long" * 17_000}, "longer than 64 KB"),
        ((307, b""), "HTTP 307"),
        ((500, b'{"pass": true}'), "HTTP 500"),
        ((0, b""), "broke off"),
    ]:
        webhook.script, webhook.received = lambda body, reply=reply: reply, []
        fails_with(cause)
        assert len(webhook.received) == 3
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.02)
    webhook.script = lambda body: released.wait() and (0, b"")
    fails_with("did not answer within")
    released.set()


def test_a_paused_job_posts_nothing_more(api, webhook, model, endpoint, worker):
    dataset, model.script, released = sums(12), answering(1), threading.Event()
    grade_by(api, dataset, webhook_url=webhook.url)
    webhook.script = lambda body: released.wait() and {"pass": True}
    job = evaluate(dataset, endpoint, "single")
    until(lambda: len(webhook.received) == webhooks.CONCURRENCY)
    lifecycle.pause(job, "Paused.")
    until(worker.runtime.gateways[job.pk].group.halted.is_set)
    released.set()
    worker.wait(job)
    assert len(webhook.received) == webhooks.CONCURRENCY
    lifecycle.resume(job)
    assert (worker.wait(job).state, marks(), WebhookVerdict.objects.count()) == ("done", [True] * 12, 12)


def test_the_manuals_webhook_checks_sql(api, model, endpoint, worker, tmp_path):
    code, port = (
        re.search(r"```python\n(.*?)```", (ROOT / "docs/graders.md").read_text(), re.S)[1],
        free_port(),
    )
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript("CREATE TABLE item (name, price); INSERT INTO item VALUES ('pen', 2), ('ink', 9);")
    answers = {
        "SELECT name\nFROM item WHERE price >= 6": (True, ""),
        "SELECT name FROM item": (False, ""),
        "SELECT title FROM item": (False, "no such column: title"),
        "DELETE FROM item": (False, "readonly"),
        "VACUUM INTO 'copy.db'": (False, "attached"),
    }
    gold, replies = "SELECT name FROM item WHERE price > 5", list(answers)
    problems = [NewProblem(f"Which items cost more than 5? Shop {n}", gold) for n in range(len(answers))]
    dataset = add_problems("sql", problems, split="test", actor="ada").dataset
    model.script = lambda prompt, body: f"Answer:\n```sql\n{replies[int(prompt[-1])]}\n```"
    url = f"http://127.0.0.1:{port}/"
    secret = grade_by(api, dataset, answer_kind={"name": "text"}, webhook_url=url)["webhook_secret"]
    command = [sys.executable, "-c", code.replace("8700", str(port))]
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "SECRET": secret}) as server:
        try:
            until(lambda: is_listening(port))
            worker.wait(evaluate(dataset, endpoint, "single"))
            found = {row[0]: row[1:] for row in Attempt.objects.values_list("answer", "correct", "reason")}
            for answer, (correct, reason) in answers.items():
                assert found[answer][0] is correct and reason in found[answer][1]
            grade_by(api, dataset, webhook_secret="another")
            worker.wait(api.post(f"datasets/{dataset.pk}/regrade/")["id"])
            assert set(Trace.objects.values_list("error", flat=True)) == {
                "The webhook answered with HTTP 403."
            }
        finally:
            server.terminate()
    assert [path.name for path in tmp_path.iterdir()] == ["shop.db"]
