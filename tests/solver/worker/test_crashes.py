"""Real processes, really killed."""

import asyncio
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from pathlib import Path

import psycopg
import pytest

from cards.models import Proposal
from learner.models import Consultation
from solver.models import Attempt, Job, Reply, Trace, Worker
from tests.conftest import ROOT, needs, run_kace, until
from tests.launching import evaluate, learn, new_tree, right_sum, sums
from tests.servers import Postgres, Redis, postgres_program

# Cards of one block that have the same title are merged.
PROPOSED = r"(?s)<card>.*?</title>|<change>.*?</change>"
QUICK_LEASES = {"KACE_LEASE_SECONDS": "2"}


@pytest.mark.slow
def test_a_round_killed_at_any_point_ends_whole(spawn, shared_environment, model, endpoint, demo_dataset):
    tree, model.latency, rng = new_tree(), 0.03, random.Random(1)
    command = ["learn", "tree", "--dataset", "demo", "--solver", "model", "--autopilot", "--json"]
    environment, stored = {**shared_environment, **QUICK_LEASES}, Counter()
    for role in ("solver", "diagnosis", "teacher", "opinion", "curator"):
        process = spawn(*command, env=environment)
        until(lambda role=role: model.prompts(role))
        time.sleep(rng.uniform(0, 0.06))
        process.kill()
        process.wait()
        stored[role] = Reply.objects.count() - stored.total()
        model.forget()
    assert spawn(*command, env=environment).wait(90) == 0

    job = Job.objects.get()
    assert job.calls_paid == Reply.objects.count() == stored.total() + len(model.bodies)
    assert all(run.solved == run.total == run.traces.filter(state="solved").count() for run in job.runs.all())
    assert Attempt.objects.count() == sum(Trace.objects.values_list("attempt_count", flat=True))
    asked = Consultation.objects.all()
    written = {(each.block, text) for each in asked for text in re.findall(PROPOSED, each.reply)}
    assert Proposal.objects.filter(direct=False).count() == len(written)
    assert Proposal.objects.filter(action="add", opinion__isnull=True).count() == 0 < tree.cards.count()


@pytest.mark.slow
def test_the_server_restarts_its_worker_and_takes_it_along(spawn, shared_environment, model, endpoint):
    model.script, model.latency = right_sum, 0.1
    environment = {**shared_environment, **QUICK_LEASES}
    server = spawn("serve", "--port", 0, env=environment)
    job = evaluate(sums(600), endpoint)

    def child():
        children = "".join(path.read_text() for path in Path(f"/proc/{server.pid}/task").glob("*/children"))
        return int(children.split()[0])

    until(lambda: len(model.bodies) > 100)
    os.kill(child(), signal.SIGKILL)
    until(lambda: len(model.bodies) > 400)
    url = re.search(r"http://\S+/", server.output())[0]
    assert json.load(urllib.request.urlopen(f"{url}healthz"))["status"] == "ok"
    server.kill()
    until(lambda: not Worker.objects.exists())
    stored = Reply.objects.count()
    assert stored < 1200
    model.forget()

    server = spawn("serve", "--port", 0, env=environment)
    until(lambda: Job.objects.get().state == "done")
    assert (len(model.bodies), job.runs.get().traces.filter(correct=True).count()) == (1200 - stored, 600)
    server.terminate()
    assert server.wait(30) == 0
    assert not Worker.objects.exists()


def test_an_interrupt_pauses_a_command_and_loses_no_reply(spawn, shared_environment, model, endpoint):
    model.script, model.latency = right_sum, 0.2
    sums(2000)
    for interrupt in (signal.SIGINT, signal.SIGTERM):
        before = len(model.bodies)
        process = spawn("eval", "sums", "--solver", "model", env=shared_environment)
        until(lambda before=before: len(model.bodies) > before)
        process.send_signal(interrupt)
        assert process.wait(30) == 130
        assert "Traceback" not in process.output()
        assert (Job.objects.get().state, Reply.objects.count()) == ("paused", len(model.bodies))


def test_a_command_works_only_on_its_own_job(kace, model, endpoint, demo_dataset):
    other = learn(new_tree(), demo_dataset, endpoint)
    assert kace("eval", "demo", "--solver", "model", "--limit", 2).returncode == 0
    assert not other.runs.exists()


@pytest.mark.slow
def test_two_workers_share_a_run_through_restarts_of_postgresql_and_redis(spawn, model, tmp_path):
    needs("redis-server")
    needs(postgres_program("initdb"))
    inspected = threading.Event()

    async def held_until_inspected(prompt, body):
        while len(model.bodies) > 400 and not inspected.is_set():
            await asyncio.sleep(0.05)
        return right_sum(prompt)

    model.script, model.latency = held_until_inspected, 0.1
    problems = tmp_path / "sums.jsonl"
    rows = ({"problem": f"Sum {n}: what is {n} + 1?", "answer": str(n + 1)} for n in range(400))
    problems.write_text("\n".join(map(json.dumps, rows)))
    with Postgres() as postgres, Redis() as redis:
        servers = {"DATABASE_URL": postgres.url, "KACE_BROKER_URL": redis.url}
        environment = {**os.environ, **servers, "KACE_HOME": str(tmp_path)}

        def kace(*arguments):
            done = run_kace(*arguments, env=environment)
            assert done.returncode == 0, done.stderr

        def value(query):
            with psycopg.connect(postgres.url) as connection:
                return connection.execute(query).fetchone()[0]

        assert "kace migrate" in run_kace("job", "list", env=environment).stderr
        kace("migrate")
        redis.kill()
        workers = [spawn("worker", env={**environment, "KACE_LOG_LEVEL": "INFO"}) for _ in range(2)]
        kace("dataset", "import", problems, "--name", "sums")
        kace("endpoint", "add", "model", "--base-url", model.url, "--model", "m", "--concurrency", 16)
        until(lambda: value("SELECT count(*) FROM solver_worker") == 2)
        redis.start()
        launch = (
            "from tests.launching import evaluate; evaluate(Dataset.objects.get(), Endpoint.objects.get())"
        )
        until(lambda: all("ready." in worker.output() for worker in workers))
        kace("shell", "-c", launch)
        until(lambda: value("SELECT count(*) FROM solver_lease WHERE slots = 8") == 2)
        until(lambda: value("SELECT count(DISTINCT worker) FROM solver_claim") == 2)
        inspect = [sys.executable, "-m", "celery", "-A", "kace_web", "inspect", "active", "--json"]
        active = json.loads(subprocess.check_output(inspect, env=environment, cwd=ROOT))
        assert sorted(sorted(task["name"] for task in tasks) for tasks in active.values()) == [
            ["kace.evaluation", "kace.solve"],
            ["kace.solve"],
        ]
        inspected.set()
        postgres.kill()
        postgres.start()
        until(lambda: value("SELECT state FROM solver_job") == "done")
        assert value("SELECT count(*) FROM solver_trace WHERE correct") == 400
        assert (len(model.bodies), model.peak) == (800, 16)

        redis.kill()
        kace("shell", "-c", launch.replace("get())", "get(), 'single', limit=3, fresh=True)"))
        until(lambda: value("SELECT count(*) FROM solver_job WHERE state = 'done'") == 2)

        secure = {**environment, "KACE_PUBLIC_URL": "https://kace.example.org"}
        assert run_kace("check", "--deploy", "--fail-level", "WARNING", env=secure).returncode == 0
        for worker in workers:
            worker.terminate()
        assert [worker.wait(30) for worker in workers] == [0, 0]
        assert value("SELECT count(*) FROM solver_worker") == 0
