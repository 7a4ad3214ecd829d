"""Jobs: their progress, and pausing, resuming, capping and cancelling them."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, numbers, texts, whole
from learner.job_kinds import JOB_KINDS
from solver.errors import Conflict
from solver.jobs import lifecycle, spend
from solver.jobs.caps import MAX_CAP, Caps, caps_of
from solver.jobs.progress import progress
from solver.models import Job

routes = Routes("Jobs")


class CapsSerializer(Input):
    """Limits on what a job newly pays for. At a cap it pauses. Null: no limit."""

    calls = whole(0, MAX_CAP, required=False, allow_null=True)
    tokens = whole(0, MAX_CAP, required=False, allow_null=True)
    cost = s.FloatField(min_value=0, max_value=MAX_CAP, required=False, allow_null=True)


def caps_in(body: Data) -> Caps:
    return Caps(**body.get("caps", {}))


class Progress(s.Serializer):
    done = s.IntegerField(help_text="Traces of the runs being solved, or else of the last run.")
    solved = s.IntegerField(help_text="Those of them that did not fail.")
    total = s.IntegerField()
    failed = s.IntegerField(help_text="Traces of all its runs whose model calls failed.")
    exits = s.DictField(child=s.IntegerField())
    cost_paid = s.FloatField(allow_null=True, help_text="Null where no endpoint has prices.")
    calls_lost = s.IntegerField(help_text="Paid calls that gave no reply to keep.")
    calls_a_second = s.FloatField(allow_null=True)
    seconds_left = s.FloatField(allow_null=True)
    retrying = s.CharField(help_text="The error that calls are being retried for.")
    no_worker = s.BooleanField(help_text="It cannot go on until a worker starts.")
    storage_fault = s.CharField(help_text="Why no call is sent: replies cannot be stored. Else empty.")
    warnings = texts()


class JobSerializer(Row):
    kind = s.ChoiceField(list(JOB_KINDS))
    caps = CapsSerializer()

    class Meta:
        model = Job
        fields = [
            *("id", "kind", "title", "state", "phase", "notice", "caps", "calls_paid", "tokens_paid"),
            *("created_by", "created", "finished"),
        ]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        found = super().load(ids)
        for job in found:
            job.caps = caps_of(job)
        return found


class JobDetail(JobSerializer):
    progress = Progress()
    savings = s.DictField(
        child=s.FloatField(), allow_null=True, help_text="Dollars saved by `reuse`, `caching` and `flex`."
    )
    arguments = s.DictField()
    output = s.DictField(allow_null=True, help_text="What an import, a regrading or a suggestion found.")
    endpoints = s.DictField(child=s.DictField(), help_text="For each role, the settings at launch.")
    runs = numbers(source="runs_ids", help_text="Those started so far, oldest first.")
    rounds = numbers(source="rounds_ids", help_text="While it waits for review, the last one is waiting.")
    trials = numbers(source="trials_ids")
    measurements = numbers(source="measurements_ids")

    class Meta:
        model = Job
        fields = [
            *JobSerializer.Meta.fields,
            "progress",
            "savings",
            "runs",
            "rounds",
            "trials",
            "measurements",
            "arguments",
            "output",
            "endpoints",
        ]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (job,) = super().load(ids)
        job.progress, job.savings = progress(job), spend.savings(job)
        for name in ("runs", "rounds", "trials", "measurements"):
            setattr(job, f"{name}_ids", getattr(job, name).order_by("pk").values_list("pk", flat=True))
        return [job]


class StateFilter(Paging):
    state = s.ChoiceField(Job.State.values, required=False)
    created_by = s.CharField(required=False)


class JobFilter(StateFilter):
    kind = s.ChoiceField(list(JOB_KINDS), required=False)


@routes.get("jobs/", query=JobFilter, pages=JobSerializer)
def list_jobs(request: Request, query: Data) -> QuerySet[Job]:
    """List jobs, newest first."""
    return Job.objects.filter(**query).order_by("-pk")


@routes.get("jobs/<int:pk>/", gives=JobDetail)
def get_job(request: Request, pk: int) -> Job:
    """Read a job and its progress. Poll it until its state is no longer `running`."""
    return find(Job, pk)


@routes.post("jobs/<int:pk>/pause/", gives=JobDetail)
def pause_job(request: Request, pk: int) -> Job:
    """Send no more calls. Replies in flight are still stored."""
    job = find(Job, pk)
    if not lifecycle.pause(job, f"Paused by {name_of(request)}.") and job.state != Job.State.PAUSED:
        raise Conflict(f"That job is {job.state}, so it cannot be paused.")
    return job


class Resumption(Input):
    caps = CapsSerializer(required=False, help_text="Those given replace the job's. The others stay.")


def _changed_caps(job: Job, changes: Data) -> Caps:
    return Caps(**vars(caps_of(job)) | changes)


@routes.post("jobs/<int:pk>/resume/", body=Resumption, gives=JobDetail)
def resume_job(request: Request, pk: int, body: Data) -> Job:
    """Resume a paused job."""
    job = find(Job, pk)
    lifecycle.resume(job, _changed_caps(job, body["caps"]) if "caps" in body else None)
    return job


@routes.patch("jobs/<int:pk>/caps/", body=CapsSerializer, gives=JobDetail)
def change_caps(request: Request, pk: int, body: Data) -> Job:
    """Change a job's caps. A paused job stays paused."""
    job = find(Job, pk)
    lifecycle.set_caps(job, _changed_caps(job, body))
    return job


@routes.post("jobs/<int:pk>/cancel/", gives=JobDetail)
def cancel_job(request: Request, pk: int) -> Job:
    """End a job. A new launch reuses its replies, unless it is a trial, a measurement or `fresh`."""
    lifecycle.cancel(job := find(Job, pk), name_of(request))
    return job


@routes.post("jobs/<int:pk>/retry/", gives=JobDetail)
def retry_job(request: Request, pk: int) -> Job:
    """Queue again the traces whose model calls failed."""
    lifecycle.retry_failed(job := find(Job, pk))
    return job
