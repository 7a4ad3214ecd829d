"""A job's progress, as pages, the API and commands all show it."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from solver.jobs import caps, spend
from solver.jobs.runs import unfinished
from solver.jobs.tallies import Tally
from solver.models import Job, Run
from solver.prices import dollars
from solver.worker.health import Health, health

RATE_SPAN = timedelta(seconds=20)
RATE_CALLS = 100


def current_runs(job: Job) -> list[Run]:
    """The runs being solved, or else the last one."""
    runs = job.runs.defer("card_reads", "report", "options").order_by("pk")
    return list(runs & unfinished()) or list(runs.reverse()[:1])


def calls_used(job: Job) -> int:
    """The calls of its runs, reused or paid, plus those paid for between runs, such as the teacher's."""
    runs = list(job.runs.only("job", "tally", "calls_paid"))
    return job.calls_paid + sum(Tally.of(run).total.calls - run.calls_paid for run in runs)


def trim_rate_window(job: Job) -> None:
    """Drops the older half of the window that the call rate is measured over, once it holds enough calls."""
    span, calls = timezone.now() - job.resumed, job.calls_paid - job.calls_at_resume
    if span > RATE_SPAN and calls >= RATE_CALLS:
        same_span = Job.objects.filter(pk=job.pk, resumed=job.resumed)
        same_span.update(resumed=job.resumed + span / 2, calls_at_resume=job.calls_at_resume + calls // 2)


def abandoned_calls_warning(job: Job) -> list[str]:
    """Why a job may reach a cap that its spend is well below."""
    if not (caps.caps_of(job) and (lost := caps.abandoned(job)).calls):
        return []
    cost = f" and {dollars(lost.cost)}" if lost.cost else ""
    return [
        f"Calls that were in flight when a worker stopped may have been billed: {lost.calls:,}. "
        f"They count against the caps at their worst case, {lost.tokens:,} tokens{cost}."
    ]


def progress(job: Job) -> dict[str, Any]:
    runs, now = current_runs(job), timezone.now()
    done, total = sum(run.done for run in runs), sum(run.total for run in runs)
    tallies = [Tally.of(run) for run in runs]
    abandoned = abandoned_calls_warning(job)
    running = job.state == Job.State.RUNNING
    elapsed = max((now - job.resumed).total_seconds(), 0.5)
    workers, storage_fault = health() if running else Health(0, "")
    rate = (0 if storage_fault else job.calls_paid - job.calls_at_resume) / elapsed if running else None
    # In calls rather than time so far, which would count the pauses.
    left = (
        sum(run.calls_paid for run in runs) / done * (total - done) / rate
        if rate and 0 < done < total
        else None
    )
    if job.kind == Job.IMPORT:
        done, total = (job.output or {}).get("progress", (0, 0))
    return {
        "state": job.state,
        "phase": job.phase,
        "notice": job.notice,
        "retrying": job.retrying if running else "",
        "no_worker": running and elapsed > 3 and not workers and not storage_fault,
        "storage_fault": storage_fault,
        "done": done,
        "solved": sum(run.solved for run in runs),
        "total": total,
        "failed": sum(job.runs.filter(failed__gt=0).values_list("failed", flat=True)),
        "exits": {tier: sum(tally.by_tier()[tier].traces for tally in tallies) for tier in Tally().by_tier()},
        "calls_paid": job.calls_paid,
        "calls_lost": job.calls_lost,
        "tokens_paid": job.tokens_paid,
        "cost_paid": job.cost_paid if spend.is_known(job) else None,
        "calls_a_second": rate,
        "seconds_left": left,
        "warnings": [*(tallies[-1].warnings() if tallies else []), *abandoned],
        "abandoned": abandoned,
    }
