"""Which Celery tasks each change of state sends, read from the embedded broker."""

import pytest
from django.db import transaction
from django.utils import timezone

from kace_web.celery import app
from kace_web.models import KeptText, ServedRequest
from learner.teaching import rounds
from solver.jobs import lifecycle
from solver.models import Job
from tests.conftest import until
from tests.launching import evaluate, learn, new_tree, sums


@pytest.fixture
def sent():
    def take():
        with app.connection() as broker, broker.SimpleQueue("kace", no_ack=True) as queue:
            return [queue.get_nowait().headers["task"] for _ in range(queue.qsize())]

    take()
    return take


def test_a_launch_is_enqueued_on_commit_and_only_once(sent, endpoint):
    dataset = sums(1)
    with transaction.atomic():
        job = evaluate(dataset, endpoint)
        assert sent() == []
    assert sent() == ["kace.evaluation"]
    evaluate(dataset, endpoint)
    lifecycle.pause(job, "Paused.")
    assert sent() == []
    lifecycle.resume(job)
    assert sent() == ["kace.evaluation"]


def test_a_round_enqueues_its_runs_and_its_continuation(sent, worker, endpoint, demo_dataset):
    job = worker.wait(learn(new_tree(), demo_dataset, endpoint, limit=10))
    assert (job.state, sorted(sent())) == ("waiting", ["kace.learning", "kace.solve"])
    worker.stop()
    rounds.continue_round(job.rounds.get(), "ada")
    assert sent() == ["kace.learning"]


def test_a_worker_takes_its_tasks_from_its_own_broker_and_erases_old_text(
    spawn, shared_environment, endpoint
):
    other_project = {"CELERY_BROKER_URL": "memory://", "KACE_LOG_LEVEL": "INFO"}
    job = evaluate(sums(2), endpoint)
    KeptText.objects.create(request=ServedRequest.objects.create(kept_until=timezone.now()), problem="Due")
    with app.connection() as broker:
        assert broker.SimpleQueue("kace").qsize()
        worker = spawn("worker", env={**shared_environment, **other_project})
        until(lambda: not broker.SimpleQueue("kace").qsize() and Job.objects.get(pk=job.pk).state == "done")
    assert "Task kace.evaluation" in worker.output()
    assert "Task kace.solve" in worker.output()
    until(lambda: not KeptText.objects.exists())
