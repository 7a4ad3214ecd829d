"""A worker process: one event loop for all its jobs, and one heartbeat."""

import asyncio
import gc
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from weakref import WeakValueDictionary

from django.conf import settings

from solver.jobs import runs
from solver.models import Job
from solver.storage import files
from solver.worker import leases
from solver.worker.database import Database
from solver.worker.gateway import Gateway
from solver.worker.resources import Resources
from solver.worker.script import ScriptFunction, run_script
from solver.worker.solving import solve_open_runs

log = logging.getLogger(__name__)

GRACE_SECONDS = 20

Part = Literal["script", "solving"]
Work = Callable[[Gateway], Coroutine[Any, Any, None]]


@dataclass
class _Running:
    task: asyncio.Task[None]
    asked_again: bool = False


class Runtime:
    """Its public methods may be called from any thread. Work that it is doing already is not begun twice."""

    def __init__(self) -> None:
        # Thousands of calls are alive at once, and by default the collector keeps walking over them.
        gc.set_threshold(50_000)
        self._resources = Resources()
        self.id = self._resources.worker
        self._heartbeat = Database("heartbeat", self._resources.abandoned)
        self.gateways: WeakValueDictionary[int, Gateway] = WeakValueDictionary()
        self._running: dict[tuple[Part, int], _Running] = {}
        self._stopping = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="loop", daemon=True).start()
        self._submit(self._heartbeat.run(leases.beat, self.id)).result()
        self._submit(self._beat())

    def run_script(self, job_id: int, script: ScriptFunction) -> Future[None]:
        return self._submit(self._run("script", job_id, partial(run_script, function=script)))

    def solve(self, job_id: int) -> Future[None]:
        return self._submit(self._run("solving", job_id, solve_open_runs))

    def run_whole_job(self, job_id: int, script: ScriptFunction) -> Future[None]:
        """For a command, which takes no tasks from the broker and works on its own job alone."""
        return self._submit(self._run_whole_job(job_id, script))

    def is_running(self, part: Part, job_id: int) -> bool:
        return (part, job_id) in self._running

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Sends nothing more, stores the replies that come within `grace`, and frees what it holds."""
        self._submit(self._stop(grace)).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _submit(self, work: Coroutine[Any, Any, None]) -> Future[None]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _gateway(self, job_id: int) -> Gateway:
        return self.gateways.setdefault(job_id, Gateway(self._resources, job_id))

    async def _run(self, part: Part, job_id: int, work: Work) -> None:
        if running := self._running.get((part, job_id)):
            # It may have just found nothing left to do, and so miss what it is now asked for.
            running.asked_again = True
            return
        gateway = self._gateway(job_id)
        while not self._stopping:
            running = self._running[part, job_id] = _Running(asyncio.create_task(work(gateway)))
            try:
                await asyncio.wait([running.task])
            finally:
                del self._running[part, job_id]
                gateway.notify()
            if not running.task.cancelled():
                running.task.result()
            if not running.asked_again:
                return

    async def _run_whole_job(self, job_id: int, script: ScriptFunction) -> None:
        gateway, database = self._gateway(job_id), self._resources.database
        unclaimed = Job.objects.filter(pk=job_id, worker="")
        unsolved = runs.unfinished().filter(job_id=job_id)
        async with asyncio.TaskGroup() as parts:
            while True:
                if gateway.solving and self.is_running("script", job_id):
                    pass
                elif not await gateway.refresh():
                    # It may be resumed while its last calls end.
                    if not (self.is_running("script", job_id) or self.is_running("solving", job_id)):
                        return
                elif await database.run(unclaimed.exists):
                    parts.create_task(self._run("script", job_id, partial(run_script, function=script)))
                elif not self.is_running("solving", job_id) and await database.run(unsolved.exists):
                    parts.create_task(self._run("solving", job_id, solve_open_runs))
                await gateway.wait_for_change()

    async def _beat(self) -> None:
        lease, loop = settings.KACE_LEASE_SECONDS, asyncio.get_running_loop()
        steady_since = loop.time() - lease
        while True:
            began = loop.time()
            await self._heartbeat.run(lambda: leases.beat(self.id, self._resources.reply_writer.fault))
            # If this beat was held up, so were the others': give them time before judging them dead.
            if loop.time() - began > lease / 3:
                steady_since = loop.time()
            if loop.time() - steady_since > lease / 3:
                await self._heartbeat.run(leases.release_dead_workers)
            await self._heartbeat.run(files.trim_log)
            await asyncio.sleep(lease / 5)

    async def _stop(self, grace: float) -> None:
        self._stopping = True
        tasks = [running.task for running in self._running.values()]
        for gateway in list(self.gateways.values()):
            gateway.close()
        if tasks:
            await asyncio.wait(tasks, timeout=grace)
        self._resources.abandoned.set()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._resources.close()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        try:
            await self._heartbeat.run(leases.sign_off, self.id)
        except Exception as error:
            log.warning("Could not sign off, so this worker's claims will expire instead: %s", error)
        self._resources.database.close()
        self._heartbeat.close()
