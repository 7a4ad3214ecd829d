"""A worker: one event loop for the whole process, one heartbeat, and a shift for each job."""

import asyncio
import gc
import logging
import threading
import uuid
from concurrent.futures import Future
from functools import partial

from django.conf import settings

from solver.models import Job
from solver.worker import leases, traces
from solver.worker.database import Batcher, Database
from solver.worker.gateway import Gateway
from solver.worker.shift import Shift

log = logging.getLogger(__name__)
GRACE_SECONDS = 20


class Runtime:
    def __init__(self) -> None:
        # Thousands of calls are alive at once, and by default the collector keeps walking over them.
        gc.set_threshold(50_000)
        self.id = uuid.uuid4().hex
        self._abandoned = threading.Event()
        self._database = Database("database", self._abandoned)
        self._pulse = Database("heartbeat", self._abandoned)
        self._gateway = Gateway(self.id, self._database)
        self._results = Batcher(self._database, partial(traces.write, self.id))
        self._shifts: dict[int, tuple[Shift, asyncio.Task[None]]] = {}
        self._stopping = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="loop", daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._pulse.run(leases.beat, self.id), self._loop).result()
        asyncio.run_coroutine_threadsafe(self._beat(), self._loop)

    def unattended_jobs(self) -> list[int]:
        """Running jobs that this worker is not on."""
        running = Job.objects.filter(state=Job.State.RUNNING).order_by("pk").values_list("pk", flat=True)
        return [pk for pk in running if pk not in self._shifts]

    def take(self, job_id: int) -> Future[None]:
        """Works on a job until it stops running. Harmless if this worker is on it already."""
        return asyncio.run_coroutine_threadsafe(self._work_on(job_id), self._loop)

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Sends nothing more, stores the replies that come within `grace`, and frees what it holds."""
        asyncio.run_coroutine_threadsafe(self._stop(grace), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _work_on(self, job_id: int) -> None:
        if job_id in self._shifts or self._stopping:
            return
        shift = Shift(job_id, self._gateway, self._results, self._abandoned)
        task = asyncio.create_task(shift.work())
        self._shifts[job_id] = shift, task
        try:
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()
        finally:
            del self._shifts[job_id]

    async def _beat(self) -> None:
        lease, loop = settings.KACE_LEASE_SECONDS, asyncio.get_running_loop()
        steady_since = loop.time() - lease
        while True:
            began = loop.time()
            await self._pulse.run(leases.beat, self.id)
            # If this beat was held up, so were the others': give them time before judging them.
            if loop.time() - began > lease / 3:
                steady_since = loop.time()
            if loop.time() - steady_since > lease / 3:
                await self._pulse.run(leases.reap)
            await asyncio.sleep(lease / 5)

    async def _stop(self, grace: float) -> None:
        self._stopping = True
        tasks = [task for _, task in self._shifts.values()]
        for shift, _ in self._shifts.values():
            shift.leave()
        if tasks:
            await asyncio.wait(tasks, timeout=grace)
        self._abandoned.set()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._gateway.close()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        try:
            await self._pulse.run(leases.sign_off, self.id)
        except Exception as error:
            log.warning("Could not sign off, so this worker's claims will expire instead: %s", error)
        self._database.close()
        self._pulse.close()
