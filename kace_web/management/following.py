"""Works on one job in a command's own process, and shows its progress on standard error."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.db import InterfaceError, InternalError, OperationalError, connection
from django.urls import reverse
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskProgressColumn, TextColumn

from kace_web.management.base import ACTOR
from kace_web.server.supervisor import last_url
from learner.job_kinds import JOB_KINDS
from solver.datasets.progress import Report
from solver.grading import regrading
from solver.jobs import caps, lifecycle
from solver.jobs.progress import abandoned_calls_warning, progress
from solver.models import Job
from solver.prices import dollars

WAITING_FOR_REVIEW = 3
INTERRUPTED = 130
_LOG_SECONDS = 10
_SHOW_SECONDS = 1


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Report]:
    """For an import. It shows only on a terminal."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TaskProgressColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting")
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total or 1)


class _Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = (TextColumn("{task.description}", markup=False), BarColumn(20), MofNCompleteColumn())
        figures = TextColumn("{task.fields[figures]}", markup=False)
        self.bar = Progress(
            *columns,
            figures,
            console=console,
            auto_refresh=False,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self.bar.add_task("Starting", figures="")
        self._logged = ("", 0.0)
        self._retry_told = 0.0
        self._fault_told = False

    def show(self, now: dict[str, Any]) -> None:
        parts = [f"{tier} {count:,}" for tier, count in now["exits"].items() if count]
        parts.append(f"paid {now['calls_paid']:,} calls, {now['tokens_paid']:,} tokens")
        parts += [dollars(now["cost_paid"])] if now["cost_paid"] is not None else []
        parts += [f"{now['calls_a_second']:.1f} calls/s"] if now["calls_a_second"] else []
        parts += [f"{timedelta(seconds=round(now['seconds_left']))} left"] if now["seconds_left"] else []
        phase, figures, clock = now["phase"], " · ".join(parts), time.monotonic()
        self.bar.update(
            self._task, description=phase, completed=now["done"], total=now["total"], figures=figures
        )
        self.bar.refresh()
        if (
            self.bar.disable
            and phase
            and (phase != self._logged[0] or clock > self._logged[1] + _LOG_SECONDS)
        ):
            self._logged = phase, clock
            say(f"{phase} · {now['done']:,}/{now['total']:,} · {figures}")
        if now["retrying"] and clock > self._retry_told + 3 * _LOG_SECONDS:
            self._retry_told = clock
            say(f"Retrying: {now['retrying']}")
        if now["storage_fault"] and not self._fault_told:
            say(f"No calls are being sent. {now['storage_fault']} The job then goes on by itself.")
        self._fault_told = bool(now["storage_fault"])


def follow(job: Job) -> int:
    """Returns the exit status, once the job has stopped running. Ctrl-C and SIGTERM pause it."""
    interrupts: list[int] = []
    if threading.current_thread() is threading.main_thread():
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda number, _: interrupts.append(number))
    if job.state == Job.State.RUNNING:
        _work(job, interrupts)
    job.refresh_from_db()
    if job.state == Job.State.WAITING:
        round_ = job.rounds.order_by("pk").last()
        link = f"{reverse('review', args=[round_.tree_id])}?round={round_.number}" if round_ else "/"
        say(f"{job.notice}\nReview them at {last_url()}{link} (with `kace serve` running).")
        return WAITING_FOR_REVIEW
    if job.state != Job.State.DONE:
        say(" ".join([f"Job {job.pk} is {job.state}.", job.notice, *abandoned_calls_warning(job)]))
        if job.notice == caps.NOTICE and job.created_by != ACTOR:
            say(f"The cap is {job.created_by}'s. To change it, give `kace job resume {job.pk}` a higher one.")
        elif job.state == Job.State.PAUSED:
            higher_cap = " with a higher cap" if job.notice == caps.NOTICE else ""
            # Other commands than `kace grading` cause a regrading, but only once.
            command = f"`kace job resume {job.pk}`" if job.kind == regrading.KIND else "the command again"
            say(f"To go on, run {command}{higher_cap}.")
        return INTERRUPTED if interrupts else 1
    if failed := job.runs.filter(failed__gt=0).first():
        error = failed.traces.exclude(error="").values_list("error", flat=True).first()
        say(f"Some problems are unscored: {error}\n`kace job retry {job.pk}` tries them again.")
        return 1
    if job.kind == regrading.KIND and regrading.result(job).unscored:
        say("Some traces are unscored. Once the grader works, `kace grading DATASET --regrade` scores them.")
        return 1
    return 0


def follow_regrading(dataset_id: int) -> None:
    """For a command that may have changed answers or the grading. Exits if a regrading ends badly."""
    for job in regrading.jobs_of(dataset_id).filter(state=Job.State.RUNNING, created_by=ACTOR):
        status = follow(job)
        say(f"{job.title}, job {job.pk}. {regrading.result(job)}")
        if status:
            sys.exit(status)
    for job in regrading.jobs_of(dataset_id).filter(state=Job.State.PAUSED):
        say(f"Job {job.pk} is paused. {job.notice}\nTo go on, run `kace job resume {job.pk}`.")


def _work(job: Job, interrupts: list[int]) -> None:
    from solver.worker.runtime import GRACE_SECONDS, Runtime  # openai takes most of a second to import

    runtime, display, deadline = Runtime(), _Display(), float("inf")
    work = runtime.run_whole_job(job.pk, JOB_KINDS[job.kind].script)
    next_showing = 0.0
    try:
        with display.bar:
            while len(interrupts) < 2 and time.monotonic() < deadline and not wait([work], 0.25).done:
                if signal.SIGTERM in interrupts:
                    deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
                # The worker waits for a database that is restarting or full, so the display does too.
                with suppress(OperationalError, InterfaceError, InternalError):
                    connection.close_if_unusable_or_obsolete()
                    if interrupts and lifecycle.pause(job, f"Interrupted at the {ACTOR}."):
                        say("Pausing. Waiting for the replies in flight; Ctrl-C again gives them up.")
                    if time.monotonic() > next_showing:
                        next_showing = time.monotonic() + _SHOW_SECONDS
                        job.refresh_from_db()
                        display.show(progress(job))
        if work.done():
            work.result()
    finally:
        runtime.stop(grace=0)
