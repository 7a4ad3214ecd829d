"""Launches jobs and changes their state. Workers notice a change within a quarter of a second."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from solver import endpoints as endpoint_settings
from solver.engine.text import digest
from solver.errors import Conflict, InvalidInput
from solver.jobs import dispatch, runs, spend
from solver.jobs.caps import NO_CAPS, Caps, caps_of
from solver.models import Endpoint, Job, Run, Trace


def launch(
    kind: str,
    title: str,
    arguments: dict[str, Any],
    *,
    endpoints: Mapping[str, Endpoint],
    actor: str,
    caps: Caps = NO_CAPS,
    fresh: bool = False,
) -> Job:
    """Creates a job, or resumes the unfinished one with the same arguments. A colleague's keeps its caps."""
    key = digest([kind, arguments, {role: endpoint.pk for role, endpoint in endpoints.items()}, fresh])
    created = {
        "kind": kind,
        "title": title,
        "arguments": arguments,
        "seed": secrets.randbits(48) + 1 if fresh else 0,
        "endpoints": {role: endpoint_settings.launch_settings(used) for role, used in endpoints.items()},
        "created_by": actor,
    }
    with transaction.atomic():
        job, new = Job.objects.get_or_create(arguments_key=key, state__in=Job.UNFINISHED, defaults=created)
        if caps and job.created_by == actor:
            set_caps(job, caps.over(caps_of(job)))
        elif not caps_of(job).within(caps):
            raise Conflict(
                f"{job.created_by} has launched the same already, as job {job.pk}, and it may spend more "
                "than your caps allow. Change that job's caps, or cancel it."
            )
        if job.state == Job.State.PAUSED:
            resume(job)
        elif new:
            _enqueue(job)
    return job


def role_playing(job: Job, role: str) -> str:
    """The solver plays the roles that were given no endpoint of their own."""
    return next(name for name in (role, "solver", *job.endpoints) if name in job.endpoints)


def endpoint_for(job: Job, role: str) -> dict[str, Any]:
    return job.endpoints[role_playing(job, role)]


def endpoint_of_run(run: Run, role: str) -> dict[str, Any]:
    return endpoint_for(run.job, run.role(role))


@transaction.atomic
def set_caps(job: Job, caps: Caps) -> None:
    spend.take_up_new_prices(job)
    unpriced = [used["name"] for used in job.endpoints.values() if not endpoint_settings.is_priced(used)]
    if caps.cost is not None and unpriced:
        raise InvalidInput(
            f'A cap on money needs prices, and "{unpriced[0]}" has none. Enter them, or cap tokens.'
        )
    job.max_calls, job.max_tokens, job.max_cost = astuple(caps)
    job.save(update_fields=["max_calls", "max_tokens", "max_cost"])


def pause(job: Job, notice: str) -> bool:
    """Sends nothing more. Calls in flight are paid for already, so their replies are still stored."""
    return _transition(job, [Job.State.RUNNING], Job.State.PAUSED, notice=notice)


def wait_for_review(job: Job, notice: str) -> bool:
    return _transition(job, [Job.State.RUNNING], Job.State.WAITING, notice=notice, retried_in_review=False)


def end_waiting(job: Job) -> bool:
    return _restart(job, [Job.State.WAITING])


def finish(job: Job) -> bool:
    return _transition(job, [Job.State.RUNNING], Job.State.DONE, phase="", finished=timezone.now())


def cancel(job: Job, actor: str) -> None:
    notice = f"Cancelled by {actor}. {job.reuse_note}"
    if not _transition(job, Job.UNFINISHED, Job.State.CANCELLED, notice=notice, finished=timezone.now()):
        raise Conflict("That job has already ended.")


@transaction.atomic
def resume(job: Job, caps: Caps | None = None) -> None:
    """Resumes a paused job, under new caps if given. For a running job, only sets the caps."""
    if not job.unfinished:
        raise Conflict("That job has ended, so it cannot be resumed.")
    if caps is not None:
        set_caps(job, caps)
    if job.state == Job.State.PAUSED:
        _reload_endpoint_settings(job)
        _restart(job, [Job.State.PAUSED])


def retry_failed(job: Job) -> int:
    """Queues again the traces whose model calls failed."""
    try:
        with transaction.atomic():
            job.refresh_from_db(from_queryset=Job.objects.select_for_update(no_key=True))
            if job.state == Job.State.CANCELLED:
                raise Conflict(f"That job was cancelled. {job.reuse_note}")
            retried = 0
            for run in job.runs.filter(failed__gt=0).select_for_update(no_key=True):
                count = run.traces.filter(state=Trace.State.FAILED).update(
                    state=Trace.State.PENDING, error=""
                )
                run.failed, run.report = run.failed - count, None
                run.save(update_fields=["failed", "report"])
                retried += count
            if retried:
                _reload_endpoint_settings(job)
                Job.objects.filter(pk=job.pk, state=Job.State.WAITING).update(retried_in_review=True)
                if not _restart(job, [Job.State.PAUSED, Job.State.WAITING, Job.State.DONE]):
                    dispatch.enqueue_on_commit(dispatch.SOLVE_TASK, job.pk)
    except IntegrityError:
        raise Conflict("A newer job with the same arguments is under way, and will try them again.") from None
    return retried


def _reload_endpoint_settings(job: Job) -> None:
    """Lets a corrected endpoint take effect, except where it would mix two solvers in one result."""
    spend.take_up_new_prices(job)
    measured = {run.role("solver") for run in job.runs.filter(solved__gt=0).only("job", "options")}
    for role, launched in job.endpoints.items():
        endpoint = Endpoint.objects.filter(pk=launched["id"]).first()
        if endpoint is None:
            raise Conflict(
                f'The endpoint "{launched["name"]}" was deleted. Launch the job again with another.'
            )
        if role not in measured:
            job.endpoints[role] = endpoint_settings.launch_settings(endpoint)
        elif endpoint.epoch != launched["epoch"]:
            same = endpoint.earlier_epoch == launched["epoch"]
            raise Conflict(
                f'The model behind "{endpoint.name}" changed after job {job.pk} began, and one result cannot '
                f"mix two models. Cancel job {job.pk} and launch it again."
                + (' Or, if it only moved or was renamed, save the endpoint as the "same model".' * same)
            )
    job.save(update_fields=["endpoints"])


def _restart(job: Job, states: list[Job.State]) -> bool:
    rate_window: dict[str, Any] = {"resumed": timezone.now(), "calls_at_resume": F("calls_paid")}
    if restarted := _transition(job, states, Job.State.RUNNING, finished=None, **rate_window):
        _enqueue(job)
    return restarted


def _enqueue(job: Job) -> None:
    dispatch.enqueue_on_commit(dispatch.script_task(job.kind), job.pk)
    if runs.unfinished().filter(job=job).exists():
        dispatch.enqueue_on_commit(dispatch.SOLVE_TASK, job.pk)


def _transition(
    job: Job, states: Iterable[Job.State], state: Job.State, notice: str = "", **fields: Any
) -> bool:
    jobs = Job.objects.filter(pk=job.pk, state__in=states)
    moved = jobs.update(state=state, notice=notice, retrying="", **fields)
    job.refresh_from_db()
    return bool(moved)
