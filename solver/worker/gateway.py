"""The path of a job's model call: join the same call in flight, else reuse the stored reply, else pay."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from solver import endpoints
from solver.engine.llm.calls import Completion, EndpointError, Fault, Halted, Request
from solver.engine.llm.rate_limiter import CallGroup
from solver.errors import InvalidInput
from solver.jobs import caps, lifecycle, replies
from solver.jobs.caps import Amount, Grant, caps_of
from solver.jobs.progress import trim_rate_window
from solver.models import Endpoint, Job
from solver.worker.connection_pool import ConnectionPool
from solver.worker.database import POLL_SECONDS
from solver.worker.resources import Resources

log = logging.getLogger(__name__)

# Output tokens reserved for a reply of unknown size. Short replies come back first, so it shrinks slowly.
_LONG_REPLY = 32_000
_HALVED_AFTER_REPLIES = 10


class RoleEndpoint:
    """The endpoint that plays one role in a job, with the settings that the job was launched with."""

    def __init__(self, pool: ConnectionPool, launched: dict[str, Any]) -> None:
        self.pool = pool
        # Reserving only for calls that are next in line keeps the estimates of their size fresh.
        self.reserving = asyncio.Semaphore(pool.endpoint.concurrency + 8)
        self._replies = self._longest = 0
        self.configure(launched)

    def configure(self, launched: dict[str, Any]) -> None:
        self.launched = launched
        self.client = self.pool.client(endpoints.connection(self.pool.endpoint, launched))

    def expected(self, request: Request) -> Amount:
        prior = _LONG_REPLY * _HALVED_AFTER_REPLIES // (_HALVED_AFTER_REPLIES + self._replies)
        return self._amount(request.size // 2, self.launched["max_tokens"] or max(self._longest, prior))

    def spent(self, request: Request, completion: Completion) -> Amount:
        self._replies += 1
        self._longest = max(self._longest, completion.output_size)
        return self._amount(completion.input_size(request), completion.output_size)

    def _amount(self, input_tokens: int, output_tokens: int) -> Amount:
        cost = endpoints.cost(self.launched, input_tokens, output_tokens)
        return Amount(1, input_tokens + output_tokens, cost)


class Gateway:
    """One job's access to its models on one worker. It enforces the job's caps and its pauses."""

    def __init__(self, resources: Resources, job_id: int) -> None:
        self.resources = resources
        self.job = Job(pk=job_id)
        self.group = CallGroup()
        self.capped = False
        self._roles: dict[str, RoleEndpoint] = {}
        self._unreserved_calls = 0
        self._closed = self._pausing = False
        self._changed = asyncio.Event()

    def endpoint(self, role: str) -> RoleEndpoint:
        return self._roles[lifecycle.role_playing(self.job, role)]

    async def ask(
        self, request: Request, *, seed: int, repeat: int = 0, run_id: int | None = None
    ) -> Completion:
        self.group.raise_if_halted()
        endpoint, in_flight = self.endpoint(request.role), self.resources.calls_in_flight
        key = replies.reply_key(endpoint.launched, request, repeat, seed)
        while key in in_flight:
            if joined := await asyncio.shield(in_flight[key]):
                return joined
        in_flight[key] = asyncio.get_running_loop().create_future()
        completion = None
        try:
            completion = await self.resources.reply_reader.submit(key)
            if completion is None and self.capped:
                async with endpoint.reserving:
                    reserved = await self._reserve(endpoint, request)
                    completion = await self._call_and_store(endpoint, request, key, run_id, reserved)
            elif completion is None:
                self._unreserved_calls += 1
                try:
                    completion = await self._call_and_store(endpoint, request, key, run_id, None)
                finally:
                    self._unreserved_calls -= 1
            return completion
        finally:
            in_flight.pop(key).set_result(completion)

    async def _reserve(self, endpoint: RoleEndpoint, request: Request) -> Amount:
        while self._unreserved_calls:  # sent before there was a cap, and not counted until they are stored
            await self.group.sleep(0.2)
        while True:
            self.group.raise_if_halted()
            amount = endpoint.expected(request)
            grant = await self.resources.reservations.submit((self.job.pk, amount))
            if grant is Grant.GRANTED:
                return amount
            if grant is Grant.EXHAUSTED:
                await self.pause(caps.NOTICE)
            await self.group.sleep(0.2)

    async def _call_and_store(
        self, endpoint: RoleEndpoint, request: Request, key: str, run_id: int | None, reserved: Amount | None
    ) -> Completion:
        resources, client = self.resources, endpoint.client
        try:
            completion = await endpoint.pool.call(client, request, self.group)
        except (EndpointError, Halted) as error:
            if isinstance(error, EndpointError) and error.fault is Fault.FATAL:
                await self.pause(f"{endpoint.launched['name']}: {error}")
                error = Halted()
            if reserved:
                await resources.database.run(caps.release, resources.worker, self.job.pk, reserved)
            raise error from None
        spent = endpoint.spent(request, completion)
        paid = replies.PaidCall(replace(completion, key=key), self.job.pk, run_id, spent, reserved)
        completion = await resources.reply_writer.submit(paid)
        await endpoint.pool.save_refused_parameters(client)
        return completion

    async def refresh(self) -> bool:
        """Reads the job and its endpoints again. Returns whether this worker should go on with it."""
        job, current = await self.resources.database.run(_read_job, self.job.pk)
        if job.state != Job.State.RUNNING or self._closed or self._pausing:
            self._halt()
            return False
        self.group.halted.clear()
        try:
            self._apply(job, current)
        except InvalidInput as error:
            await self.pause(str(error))
            return False
        await self._report_retries()
        return True

    def _apply(self, job: Job, current: dict[int, Endpoint]) -> None:
        self.job = job
        was_capped, self.capped = self.capped, bool(caps_of(job))
        if self.capped and not was_capped:
            self._cancel_queued_calls()  # they are made again, with a reservation
        for role, launched in job.endpoints.items():
            endpoint = current.get(launched["id"])
            if endpoint is None or endpoint.epoch != launched["epoch"]:
                raise InvalidInput(f'The model behind "{launched["name"]}" was changed while this job ran.')
            pool = self.resources.pool(endpoint)
            if role in self._roles:
                self._roles[role].configure(launched)
            else:
                self._roles[role] = RoleEndpoint(pool, launched)

    async def _report_retries(self) -> None:
        """Any worker may set the job's note. Only the one that runs its script clears it."""
        note = self.group.last_error if self.group.retrying else ""
        if note != self.job.retrying and (note or self.job.worker == self.resources.worker):
            running = Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING)
            await self.resources.database.run(running.update, retrying=note)

    async def pause(self, notice: str) -> None:
        if not self.group.halted.is_set():
            self._halt()
            self._pausing = True  # or a refresh that read the job just before would lift the halt
            try:
                await self.resources.database.run(lifecycle.pause, Job(pk=self.job.pk), notice)
            finally:
                self._pausing = False

    async def pause_on(self, error: Exception) -> None:
        """Pauses the job with the error as its notice, unless the job is being halted anyway."""
        if isinstance(error, InvalidInput | EndpointError):
            await self.pause(str(error))
        elif not isinstance(error, Halted):
            log.error("Job %s hit an unexpected error", self.job.pk, exc_info=error)
            await self.pause(f"KACE hit an unexpected {type(error).__name__}. The worker's log has more.")

    def close(self) -> None:
        """Sends no more calls, because the worker is stopping. The job stays running, for other workers."""
        self._closed = True
        self._halt()
        self.notify()

    def notify(self) -> None:
        """Wakes whatever waits on this job in this process, ahead of its next poll."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait_for_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._changed.wait()

    def _halt(self) -> None:
        self.group.halted.set()
        self._cancel_queued_calls()

    def _cancel_queued_calls(self) -> None:
        for endpoint in self._roles.values():
            endpoint.pool.limiter.cancel_waiting(self.group)


def _read_job(job_id: int) -> tuple[Job, dict[int, Endpoint]]:
    job = Job.objects.get(pk=job_id)
    trim_rate_window(job)
    return job, Endpoint.objects.in_bulk([launched["id"] for launched in job.endpoints.values()])
