"""Runs a job's script: the async function that starts its runs and asks its other models.

One worker runs it at a time. After a pause or a crash it runs again from the top, so each of its writes
must be harmless to repeat. Its model calls are free the second time.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from django.db import transaction

from solver.engine.llm.calls import Completion, Halted, Request
from solver.jobs import lifecycle, runs
from solver.models import Job
from solver.worker import leases
from solver.worker.database import POLL_SECONDS, Database

if TYPE_CHECKING:
    # Pages import the scripts' modules, and should not wait for openai.
    from solver.worker.gateway import Gateway

P = ParamSpec("P")
T = TypeVar("T")
ScriptFunction = Callable[["Script"], Awaitable[None]]


class Script:
    """What a script may do. Each method raises Halted once the job has stopped running."""

    def __init__(self, gateway: "Gateway", database: Database) -> None:
        self._gateway = gateway
        self._database = database

    @property
    def job(self) -> Job:
        return self._gateway.job

    @property
    def worker(self) -> str:
        return self._gateway.resources.worker

    def model(self, role: str) -> str:
        return lifecycle.endpoint_for(self.job, role)["model"]

    async def ask(self, request: Request, *, seed: int = 0) -> Completion:
        return await self._gateway.ask(request, seed=self.job.seed + seed)

    async def read(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a function that queries the database, away from the event loop."""
        self._gateway.group.raise_if_halted()
        return await self._database.run(function, *args, **kwargs)

    async def write(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `read`, in a transaction that happens only if this worker still holds the running job."""

        @transaction.atomic
        def while_held() -> T:
            held = Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING, worker=self.worker)
            if not held.select_for_update(no_key=True).values_list("pk"):
                raise Halted
            return function(*args, **kwargs)

        return await self.read(while_held)

    async def set_phase(self, phase: str) -> None:
        await self.write(Job.objects.filter(pk=self.job.pk).update, phase=phase)

    async def runs_finished(self) -> None:
        """Waits while the workers solve every run that the job has started."""
        unfinished = runs.unfinished().filter(job_id=self.job.pk)
        self._gateway.notify()
        while await self.read(unfinished.exists):
            await self._gateway.wait_for_change()
            while self._gateway.solving and not self._gateway.group.halted.is_set():
                await self._gateway.wait_for_change()


async def run_script(gateway: "Gateway", function: ScriptFunction) -> None:
    """Returns once the job has stopped running, or at once if another worker runs its script."""
    resources, job_id = gateway.resources, gateway.job.pk
    # The job may be resumed while its halted script still waits for replies in flight.
    while await gateway.refresh() and await resources.database.run(
        leases.claim_script, resources.worker, job_id
    ):
        running = asyncio.create_task(_run_once(gateway, function))
        try:
            while not (await asyncio.wait([running], timeout=POLL_SECONDS))[0]:
                if not gateway.solving:
                    await gateway.refresh()
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            await resources.database.run(leases.release_script, resources.worker, job_id)


async def _run_once(gateway: "Gateway", function: ScriptFunction) -> None:
    # A thread of its own, so that building long prompts holds up no reply.
    database = Database(f"job-{gateway.job.pk}", gateway.resources.abandoned)
    script = Script(gateway, database)
    try:
        await script.runs_finished()
        await function(script)
        await script.runs_finished()
        await script.write(lifecycle.finish, Job(pk=gateway.job.pk))
    except Exception as error:
        await gateway.pause_on(error)
    finally:
        database.close(wait=False)
