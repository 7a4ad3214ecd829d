"""One worker's work on one job, for as long as the job runs."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from threading import Event
from typing import Any

from django.conf import settings
from django.db.models import F
from django.utils.module_loading import import_string

from solver.engine.llm.calls import EndpointError, Halted
from solver.engine.policy import method_named
from solver.engine.solve import Solver
from solver.errors import InvalidInput
from solver.jobs import lifecycle
from solver.jobs.progress import follow_recent_rate
from solver.models import Endpoint, Job, Run, Snapshot, Worker
from solver.worker import leases, traces
from solver.worker.database import Batcher, Database
from solver.worker.gateway import Account, Gateway
from solver.worker.script import Script
from solver.worker.stations import TICK

log = logging.getLogger(__name__)
_FEWEST_IN_HAND = 48


@dataclass
class _Status:
    job: Job
    endpoints: dict[int, Endpoint]
    open_runs: list[Run]
    workers: int


def _status(job_id: int) -> _Status:
    job = Job.objects.get(pk=job_id)
    follow_recent_rate(job)
    endpoints = Endpoint.objects.in_bulk([launched["id"] for launched in job.endpoints.values()])
    open_runs = (
        job.runs.filter(total__gt=F("solved") + F("failed")).defer("tally", "card_reads").order_by("pk")
    )
    return _Status(job, endpoints, list(open_runs), Worker.objects.count())


class Shift:
    def __init__(
        self, job_id: int, gateway: Gateway, results: Batcher[traces.Result, Any], abandoned: Event
    ) -> None:
        self._account = Account(gateway, Job(pk=job_id))
        self._job_id = job_id
        self._worker = gateway.worker
        self._database = gateway.database
        self._results = results
        self._abandoned = abandoned
        self._in_hand: set[asyncio.Task[None]] = set()
        self._script: asyncio.Task[None] | None = None
        self._solvers: dict[int, Solver] = {}
        self._refill_below = 1
        self._wake = asyncio.Event()
        self._runs_ended = asyncio.Event()
        self._leaving = False

    def leave(self) -> None:
        self._leaving = True
        self._account.halt()
        self._wake.set()

    async def work(self) -> None:
        try:
            while await self._tick():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), TICK)
        finally:
            unfinished = [*self._in_hand, *filter(None, [self._script])]
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
            await self._database.run(leases.release_traces, self._worker, self._job_id)

    async def _tick(self) -> bool:
        self._wake.clear()
        status = await self._database.run(_status, self._job_id)
        running = status.job.state == Job.State.RUNNING and not self._leaving
        if not running or not status.open_runs:
            self._runs_ended.set()
        if not running:
            self._account.halt()
            self._refill_below = 1
            return bool(self._in_hand or self._script)
        self._account.lane.halted.clear()
        try:
            self._account.update(status.job, status.endpoints)
            await self._report_retrying(status.job)
            await self._start_script(status.job)
            await self._claim(status)
        except InvalidInput as error:
            await self._account.pause(str(error))
        return True

    async def _report_retrying(self, job: Job) -> None:
        lane = self._account.lane
        note = lane.last_error if lane.retrying else ""
        if note != job.retrying and (note or job.worker == self._worker):
            running = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING)
            await self._database.run(running.update, retrying=note)

    async def _claim(self, status: _Status) -> None:
        if not self._in_hand:
            # Nothing is being solved, so any claim in this worker's name is left over.
            await self._database.run(leases.release_traces, self._worker, self._job_id)
        if not status.open_runs:
            return
        # Enough traces that the slots stay full while others wait for a commit or their next tier.
        station = self._account.route("solver").station
        fair_share = station.endpoint.concurrency // max(status.workers, 1)
        wanted = max(_FEWEST_IN_HAND, 2 * station.throttle.slots, 2 * fair_share)
        self._refill_below = wanted * 3 // 4
        for run in status.open_runs:
            if len(self._in_hand) >= self._refill_below:
                return
            solver = await self._solver(run)
            room = wanted - len(self._in_hand)
            for claimed in await self._database.run(
                leases.claim_traces, self._worker, self._job_id, run.pk, station.endpoint.pk, room
            ):
                task = asyncio.create_task(self._solve(claimed, run, solver))
                self._in_hand.add(task)
                task.add_done_callback(self._put_down)
        if len(self._in_hand) < self._refill_below:
            self._refill_below = 1

    async def _solver(self, run: Run) -> Solver:
        if run.pk not in self._solvers:
            tree = await self._database.run(Snapshot.load, run.snapshot_id)
            self._solvers[run.pk] = Solver(tree, method_named(run.method))
        return self._solvers[run.pk]

    async def _solve(self, claimed: leases.ClaimedTrace, run: Run, solver: Solver) -> None:
        try:
            settings_then = self._account.route("solver").launched
            result = await traces.solve(claimed, run, solver, self._account)
            # If the endpoint was corrected meanwhile, these are another solver's attempts.
            if self._account.route("solver").launched == settings_then:
                await self._results.submit(result)
        except Exception as error:
            await self._halt_on(error)

    def _put_down(self, task: asyncio.Task[None]) -> None:
        self._in_hand.discard(task)
        if len(self._in_hand) < self._refill_below:
            self._wake.set()

    async def _start_script(self, job: Job) -> None:
        free = self._script is None and job.worker in ("", self._worker)
        if free and await self._database.run(leases.claim_script, self._worker, job.pk):
            self._script = asyncio.create_task(self._run_script(job))

    async def _run_script(self, job: Job) -> None:
        # A thread of its own, so that building long prompts holds up no reply.
        database = Database(f"job-{job.pk}", self._abandoned)
        script = Script(self._account, database, self._until_runs_end)
        try:
            steps = await script.read(import_string, settings.KACE_JOB_SCRIPTS[job.kind])
            await script.runs_finished()
            await steps(script)
            await script.runs_finished()
            await script.write(lifecycle.finish, Job(pk=job.pk))
        except Exception as error:
            await self._halt_on(error)
        finally:
            database.close(wait=False)
            await self._database.run(leases.release_script, self._worker, job.pk)
            self._script = None
            self._wake.set()

    async def _until_runs_end(self) -> None:
        self._runs_ended.clear()
        self._wake.set()
        await self._runs_ended.wait()

    async def _halt_on(self, error: Exception) -> None:
        if isinstance(error, InvalidInput | EndpointError):
            await self._account.pause(str(error))
        elif not isinstance(error, Halted):
            log.error("Job %s hit an unexpected error", self._job_id, exc_info=error)
            await self._account.pause(
                f"KACE hit an unexpected {type(error).__name__}. The worker's log has more."
            )
