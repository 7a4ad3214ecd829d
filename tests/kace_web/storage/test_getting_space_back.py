"""Pruning replies and deleting jobs, and what is kept from both."""

import json
import os
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from cards import proposals, versions
from cards.models import Proposal
from cards.proposals import Draft
from kace_web.storage import cleaning, deleting, pruning
from kace_web.storage.sizes import sizes
from learner.measuring import comparisons
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver.errors import Conflict
from solver.jobs.caps import NO_CAPS
from solver.models import Attempt, Job, Reply, Trace
from solver.storage import files
from tests.launching import ADA, add_card, evaluate, learn, new_tree, report_of, right_sum, sums


@pytest.fixture
def solved(worker, model, endpoint):
    """A finished evaluation of five problems, with two replies of about 20 kB each."""
    model.script = lambda prompt, body: f"{os.urandom(20_000).hex()} {right_sum(prompt)}"
    return worker.wait(evaluate(dataset := sums(5), endpoint)), dataset


def clean(days=0, jobs=False, replies=True, preview=False):
    return cleaning.clean(cleaning.days_ago(days), jobs=jobs, replies=replies, preview=preview)


def grow_old():
    Job.objects.update(
        created=F("created") - timedelta(days=100), finished=F("finished") - timedelta(days=100)
    )
    Reply.objects.update(created=F("created") - timedelta(days=100))


def test_pruning_gains_what_the_preview_said_and_changes_no_result(solved, worker, endpoint, client_for):
    (job, dataset), admin = solved, client_for("admin")
    form = {"days": 90, "replies": "on"}
    assert "nothing that old" in admin.post("/storage/", form).text
    grow_old()
    files.compact()
    report, size, foreseen = report_of(job), sizes(), clean(90, preview=True)
    assert (foreseen.pruning.replies, foreseen.pruning.tokens) == (10, job.tokens_paid)
    assert foreseen.pruning.cost == pytest.approx(job.cost_paid)
    assert size.parts["Replies"] == pytest.approx(foreseen.size, rel=0.5)

    before = re.search(r'name="before" value="(.*?)"', admin.post("/storage/", form).text)[1]
    assert Reply.objects.count() == 10
    for count in (10, 0):
        assert (
            f"Replies pruned: {count}."
            in admin.post("/storage/", form | {"before": before}, follow=True).text
        )
    if connection.vendor == "sqlite":
        assert size.database - sizes().database == pytest.approx(foreseen.size, rel=0.15)
    job.runs.update(report=None)
    assert report_of(job) == report

    assert worker.wait(evaluate(dataset, endpoint)).calls_paid == 10
    attempt = Attempt.objects.filter(trace__run__job=job).first()
    for part in ("reply", "text"):
        assert "was pruned" in admin.get(f"/attempts/{attempt.pk}/{part}/").text
    assert "Right" in admin.get(f"/traces/{attempt.trace_id}/").text
    line = next(admin.get(f"/runs/{job.runs.get().pk}/export/").streaming_content).splitlines()[0]
    for trace in (json.loads(line), admin.get(f"/api/traces/{attempt.trace_id}/").json()):
        assert [(each["pruned"], each["text"], each["finish"]) for each in trace["attempts"]] == [
            (True, "", "stop")
        ] * 2


def test_old_replies_that_a_recent_or_unfinished_job_uses_stay(solved, worker, endpoint):
    grow_old()
    recent = worker.wait(evaluate(solved[1], endpoint, limit=2))
    assert (recent.calls_paid, clean(90, preview=True).pruning.kept) == (0, 4)
    Job.objects.filter(pk=recent.pk).update(state="paused", finished=None)
    Reply.objects.create(key="teacher", finish="stop", created=timezone.now())
    found = clean(jobs=True)
    assert (found.pruning.replies, found.pruning.kept, found.deletion.jobs) == (6, 5, 1)
    assert not any(attempt.pruned for attempt in Attempt.objects.all())


def test_evidence_for_a_card_or_a_version_is_neither_pruned_nor_deleted(solved, worker, endpoint):
    (job, dataset), tree = solved, new_tree()
    add_card(tree, "Add", "MS", "algebra")
    cited = job.runs.get().traces.first()
    draft = Draft("Carry", "Sometimes.", "Carry the one.", "lemma", "MS", "algebra")
    proposals.propose(tree, "add", ADA, draft=draft).traces.add(cited)
    arms = [arm_of("single"), arm_of(None, versions.freeze(tree, ADA))]
    selection = Selection.of(dataset, limit=2)
    compared = worker.wait(comparisons.launch(selection, arms, RoleEndpoints(endpoint), "ada", NO_CAPS, True))
    found = clean(jobs=True)
    assert (found.pruning.replies, found.deletion.jobs, found.jobs_kept) == (8, 0, 2)
    whole = {attempt.trace_id for attempt in Attempt.objects.all() if attempt.reply.text}
    assert whole == {cited.pk, *Trace.objects.filter(run__job=compared).values_list("pk", flat=True)}
    for kept, reason in ((job, "evidence for a card"), (compared, "frozen version")):
        with pytest.raises(Conflict, match=reason):
            deleting.delete_job(kept)


def test_a_round_is_deleted_only_if_it_proposed_nothing(worker, endpoint, demo_dataset, client_for):
    taught = worker.wait(learn(new_tree(), demo_dataset, endpoint, autopilot=True, limit=10))
    idle = worker.wait(learn(tree := new_tree("idle"), sums(3, split="train"), endpoint, autopilot=True))
    Proposal.objects.filter(tree=tree).delete()
    clean(jobs=True)
    assert list(Job.objects.all()) == [taught] != [idle]
    cited = Attempt.objects.filter(trace__in=Proposal.traces.through.objects.values("trace"))
    assert cited and all(attempt.reply.text for attempt in cited)
    viewer = client_for("viewer")
    for address in (
        f"/trees/{tree.pk}/rounds/",
        f"/trees/{tree.pk}/",
        f"/rounds/{taught.rounds.get().pk}/",
        "/",
    ):
        assert viewer.get(address).status_code == 200


def test_pruning_stops_for_a_running_job_and_for_new_evidence(solved, worker, endpoint, monkeypatch):
    worker.stop()
    running = evaluate(solved[1], endpoint)
    with pytest.raises(Conflict, match=f"Job {running.pk} is running"):
        clean()
    Job.objects.filter(pk=running.pk).update(endpoints={})  # as an import has, which holds nothing up
    plan = pruning._plan
    monkeypatch.setattr(pruning, "_plan", lambda before: (plan(before), versions.freeze(new_tree(), ADA))[0])
    with pytest.raises(Conflict, match="Start it again"):
        clean()
    assert Reply.objects.count() == 10


def test_a_deleted_job_leaves_its_replies_and_its_look_at_the_test_split(
    solved, worker, endpoint, client_for
):
    (job, dataset), admin = solved, client_for("admin")
    assert "5 traces" in admin.get(f"/jobs/{job.pk}/delete/").text
    assert [admin.post(f"/jobs/{job.pk}/delete/").status_code for _ in range(2)] == [302, 404]
    assert not (Job.objects.exists() or Trace.objects.exists() or Attempt.objects.exists())
    again = worker.wait(evaluate(dataset, endpoint))
    assert (again.calls_paid, report_of(again)["set_uses"]) == (0, 2)


def test_an_interrupted_deletion_can_be_seen_and_finished(solved, worker, endpoint, client_for):
    arms, admin = [arm_of("single"), arm_of("tiered")], client_for("admin")
    compared = worker.wait(
        comparisons.launch(Selection.of(solved[1]), arms, RoleEndpoints(endpoint), "ada", NO_CAPS)
    )
    for job in (solved[0], compared):
        deleting._begin(job.pk)
        job.runs.first().traces.first().delete()
        assert "partly deleted" in admin.get(f"/jobs/{job.pk}/").text
        for address in (
            "/jobs/",
            "/api/runs/",
            "/api/comparisons/",
            f"/api/comparisons/{compared.pk}/",
            "/",
            f"/runs/{job.runs.first().pk}/",
        ):
            assert admin.get(address).status_code == 200
        assert admin.delete(f"/api/jobs/{job.pk}/").status_code == 204
    assert not Trace.objects.exists()


def test_the_command_changes_nothing_without_yes(solved, kace):
    assert "Nothing was changed" in kace("storage", "clean", "--replies", "--days", 0).stdout
    assert "Replies: 10 go" in kace("storage", "clean", "--replies", "--jobs", "--days", 0, "--yes").stdout
    assert not Job.objects.exists()
