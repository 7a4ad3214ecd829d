import asyncio
from datetime import timedelta

from django.utils import timezone

from solver.engine.llm.calls import Completion
from solver.engine.tree import Tree
from solver.jobs import replies, runs
from solver.jobs.caps import Amount
from solver.models import Job, Lease, Problem, Trace, Worker
from solver.prices import Charge
from solver.worker import leases, traces
from tests.conftest import until
from tests.launching import evaluate, learn, new_tree, sums


def one_claimed(endpoint, repeats=1):
    dataset = sums(2)
    job = evaluate(dataset, endpoint)
    run = runs.start(
        job, "step", runs.RunPlan("t", Tree(), "single", runs.sample(dataset.problems.all(), None), repeats)
    )
    leases.beat("old")
    leases.beat("new")
    return job, run, leases.claim_traces("old", job.pk, run.pk, endpoint.pk, 1)[0]


def result(claimed, answer):
    trace = Trace(claimed.id, claimed.run_id, claimed.problem_id, state="solved", answer=answer, correct=True)
    return traces.FinishedTrace(trace, claimed.answer)


def test_a_worker_that_lost_its_lease_writes_nothing_over_its_successor(endpoint):
    job, run, claimed = one_claimed(endpoint)
    assert leases.claim_script("old", job.pk)
    assert not leases.claim_script("new", job.pk)
    Worker.objects.filter(pk="old").update(heartbeat=timezone.now() - timedelta(seconds=16))
    leases.release_dead_workers()
    assert leases.claim_script("new", job.pk)
    assert leases.claim_traces("new", job.pk, run.pk, endpoint.pk, 1) == [claimed]
    leases.beat("old")
    for worker in ("old", "new", "old"):
        traces.write(worker, [result(claimed, worker)])
    run.refresh_from_db()
    assert (Trace.objects.get(pk=claimed.id).answer, run.solved) == ("new", 1)


def test_a_script_that_lost_its_lease_proposes_nothing(worker, model, endpoint, demo_dataset):
    tree = new_tree()

    async def taken_over(prompt, body):
        while prompt.startswith("You are the teacher") and not stolen:
            await asyncio.sleep(0.01)

    model.script, stolen = taken_over, []
    job = learn(tree, demo_dataset, endpoint)
    until(lambda: model.prompts("teacher"))
    leases.beat("successor")
    stolen.append(Job.objects.filter(pk=job.pk).update(worker="successor"))
    until(lambda: not worker.runtime.is_running("script", job.pk))
    assert not tree.proposals.exists()
    leases.sign_off("successor")
    assert worker.wait(job).state == "waiting"
    assert len(set(model.prompts("teacher"))) == len(model.prompts("teacher"))


def test_a_problem_stays_with_one_worker_so_that_no_call_is_made_by_two(endpoint):
    job, run, claimed = one_claimed(endpoint, repeats=3)
    others = leases.claim_traces("new", job.pk, run.pk, endpoint.pk, 10)
    assert len(others) == 3
    assert claimed.problem_id not in {trace.problem_id for trace in others}


def test_the_reply_stored_first_is_the_one_that_votes(endpoint):
    job = evaluate(sums(1), endpoint)
    for worker in ("first", "second"):
        call = replies.PaidCall(Completion(worker, key="key"), job.pk, None, Amount(1), Charge(), None)
        assert replies.store(worker, [call])[0].text == "first"


def test_slots_pass_to_a_second_worker_only_as_the_first_frees_them(endpoint):
    assert leases.share_slots("a", endpoint.pk, in_use=0) == 32
    assert leases.share_slots("b", endpoint.pk, in_use=0) == 0
    assert leases.share_slots("a", endpoint.pk, in_use=20) == 16
    assert leases.share_slots("b", endpoint.pk, in_use=0) == 12
    assert sum(Lease.objects.values_list("slots", flat=True)) == 32


def test_a_verdict_on_an_answer_that_was_corrected_meanwhile_is_not_kept(endpoint):
    job, run, claimed = one_claimed(endpoint)
    Problem.objects.filter(pk=claimed.problem_id).update(answer="99")
    traces.write("old", [result(claimed, claimed.answer)])
    assert leases.claim_traces("old", job.pk, run.pk, endpoint.pk, 1) == [claimed._replace(answer="99")]


def test_web_processes_get_what_they_want_first_and_a_dead_one_gives_it_back(endpoint):
    assert leases.share_slots("web", endpoint.pk, in_use=0, wanted=2) == 32
    assert leases.share_slots("worker", endpoint.pk, in_use=0) == 0
    assert leases.share_slots("web", endpoint.pk, in_use=2, wanted=2) == 2
    assert leases.share_slots("worker", endpoint.pk, in_use=0) == 30
    assert leases.share_slots("other web", endpoint.pk, in_use=0, wanted=500) == 0
    assert leases.share_slots("worker", endpoint.pk, in_use=5) == 0
    assert leases.share_slots("other web", endpoint.pk, in_use=0, wanted=500) == 25

    leases.beat("worker")
    Lease.objects.filter(worker="other web").update(renewed=timezone.now() - timedelta(seconds=16))
    assert leases.share_slots("worker", endpoint.pk, in_use=5) == 30
    leases.release_dead_workers()
    assert set(Lease.objects.values_list("worker", flat=True)) == {"web", "worker"}
