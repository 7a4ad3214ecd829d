"""Solves a job's pending traces on one worker. Any number of workers may do so at once."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import DatabaseError

from solver.engine.llm.arriving import ArrivingReplies
from solver.engine.llm.calls import Halted
from solver.engine.policy import method_named
from solver.engine.solve import Solver
from solver.grading import judge
from solver.grading.graders import Grader
from solver.jobs import runs
from solver.models import Dataset, Run, Snapshot, Worker
from solver.worker import leases, traces, watching
from solver.worker.database import POLL_SECONDS, Batcher
from solver.worker.gateway import Gateway

_FEWEST_CLAIMED = 48
# How often a worker that is busy with traces looks for more.
_LOOK_SECONDS = 1


async def solve_open_runs(gateway: Gateway) -> None:
    """Returns once the job has no pending trace or has stopped running, and its calls have ended."""
    gateway.solving = True
    try:
        await _TraceQueue(gateway).drain()
    except DatabaseError as error:
        await gateway.pause_on(error)
    finally:
        gateway.solving = False


class _TraceQueue:
    """Keeps enough traces claimed, each solved in an asyncio task, that the endpoint stays busy."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._job_id = gateway.job.pk
        self._worker = gateway.resources.worker
        self._database = gateway.resources.database
        self._writer = Batcher(self._database, partial(traces.write, self._worker))
        self._solving: set[asyncio.Task[None]] = set()
        self._solvers: dict[int, Solver] = {}
        self._graders: dict[int, Grader] = {}
        self._loading_grader = asyncio.Lock()
        self._arriving: dict[int, ArrivingReplies] = {}
        self._next_showing = self._next_look = 0.0
        self._refill_below = 1
        self._needs_refill = asyncio.Event()

    async def drain(self) -> None:
        try:
            while await self._poll():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._needs_refill.wait(), POLL_SECONDS)
        finally:
            for task in self._solving:
                task.cancel()
            await asyncio.gather(*self._solving, return_exceptions=True)
            await self._database.run(leases.release_traces, self._worker, self._job_id)

    async def _poll(self) -> bool:
        """Returns whether anything is left to wait for."""
        self._needs_refill.clear()
        running = await self._gateway.refresh()
        if running and len(self._solving) >= self._refill_below and time.monotonic() < self._next_look:
            await self._show_watched_traces()
            return True
        self._next_look = time.monotonic() + _LOOK_SECONDS
        open_runs, workers = await self._database.run(_open_runs, self._job_id) if running else ([], 0)
        if open_runs:
            await self._claim(open_runs, workers)
        else:
            self._refill_below = 1
        await self._show_watched_traces()
        return bool(open_runs or self._solving)

    async def _show_watched_traces(self) -> None:
        if self._arriving and time.monotonic() > self._next_showing:
            self._next_showing = time.monotonic() + watching.SHOW_SECONDS
            for pk in await self._database.run(watching.watched, self._worker, self._job_id):
                if arriving := self._arriving.get(pk):
                    await self._database.run(watching.show, pk, arriving.so_far())

    async def _claim(self, open_runs: list[Run], workers: int) -> None:
        if not self._solving:
            # Nothing is being solved, so any claim in this worker's name is left over.
            await self._database.run(leases.release_traces, self._worker, self._job_id)
        # Enough traces that the slots stay full while others wait for a commit or their next tier.
        pool = self._gateway.endpoint(open_runs[0].role("solver")).pool
        fair_share = pool.endpoint.concurrency // max(workers, 1)
        wanted = max(_FEWEST_CLAIMED, 2 * pool.limiter.slots, 2 * fair_share)
        self._refill_below = wanted * 3 // 4
        for run in open_runs:
            if len(self._solving) >= self._refill_below:
                return
            solver = await self._solver(run)
            room = wanted - len(self._solving)
            for claimed in await self._database.run(
                leases.claim_traces, self._worker, self._job_id, run.pk, pool.endpoint.pk, room
            ):
                task = asyncio.create_task(self._solve(claimed, run, solver))
                self._solving.add(task)
                task.add_done_callback(self._trace_ended)
        if len(self._solving) < self._refill_below:
            self._refill_below = 1

    async def _solver(self, run: Run) -> Solver:
        if run.pk not in self._solvers:
            tree = await self._database.run(Snapshot.load, run.snapshot_id)
            self._solvers[run.pk] = Solver(tree, method_named(run.method))
        return self._solvers[run.pk]

    async def _load_grader(self, dataset_id: int) -> Grader:
        async with self._loading_grader:
            if dataset_id not in self._graders:
                dataset = await self._database.run(Dataset.objects.get, pk=dataset_id)
                if dataset.judge_id:
                    await self._database.run(judge.add_to_job, self._job_id, dataset.judge_id)
                    if not await self._gateway.refresh():
                        raise Halted
                ask = partial(self._gateway.ask, seed=0)
                self._graders[dataset_id] = Grader(dataset, self._gateway.job, ask, self._run_unless_halted)
            return self._graders[dataset_id]

    async def _run_unless_halted(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._gateway.group.raise_if_halted()
        return await self._database.run(function, *args, **kwargs)

    async def _solve(self, claimed: leases.ClaimedTrace, run: Run, solver: Solver) -> None:
        arriving = self._arriving[claimed.id] = ArrivingReplies()
        try:
            settings_before = self._gateway.endpoint(run.role("solver")).launched
            grader = self._graders.get(claimed.dataset_id) or await self._load_grader(claimed.dataset_id)
            finished = await traces.solve(claimed, run, solver, grader, self._gateway, arriving)
            # If the endpoint was corrected meanwhile, these are another solver's attempts.
            if self._gateway.endpoint(run.role("solver")).launched == settings_before:
                await self._writer.submit(finished)
        except Exception as error:
            await self._gateway.pause_on(error)
        finally:
            self._arriving.pop(claimed.id, None)

    def _trace_ended(self, task: asyncio.Task[None]) -> None:
        self._solving.discard(task)
        if len(self._solving) < self._refill_below:
            self._needs_refill.set()


def _open_runs(job_id: int) -> tuple[list[Run], int]:
    """With the number of workers that share them."""
    found = runs.unfinished().filter(job_id=job_id).defer("tally", "card_reads").order_by("pk")
    return list(found), Worker.objects.count()
