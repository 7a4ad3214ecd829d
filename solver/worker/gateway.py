"""The path of a job's model call: join the same call in flight, else reuse the stored reply, else pay."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from solver.engine.llm.calls import Ask, Completion, EndpointError, Fault, Halted, PartialReply, Request
from solver.engine.llm.rate_limiter import CallGroup
from solver.errors import InvalidInput
from solver.jobs import caps, lifecycle, replies
from solver.jobs.caps import Amount, Denial, Grant, caps_of
from solver.jobs.progress import trim_rate_window
from solver.models import Endpoint, Job
from solver.worker.database import POLL_SECONDS
from solver.worker.resources import Resources
from solver.worker.role_endpoint import RoleEndpoint

log = logging.getLogger(__name__)

_REDRAWN = 1000  # above any attempt's number


@dataclass(slots=True)
class _Call:
    """One reply that is wanted. It may take several requests, each of which is paid for."""

    endpoint: RoleEndpoint
    request: Request
    key: str
    run_id: int | None
    cut_at: int = 0  # the last limit from the job's caps that cut the reply short


class _Signal:
    """Wakes what waits on it in this process. Changes in other processes are found by polling."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def send(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._event.wait()


class Gateway:
    """One job's access to its models on one worker. It enforces the job's caps and its pauses."""

    def __init__(self, resources: Resources, job_id: int) -> None:
        self.resources = resources
        self.job = Job(pk=job_id)
        self.group = CallGroup(before_sending=resources.reply_writer.catch_up)
        self.capped = False
        # While this worker solves the job's runs, that loop polls for the script and the command too.
        self.solving = False
        self._roles: dict[str, RoleEndpoint] = {}
        self._unreserved_calls = 0
        self._closed = self._pausing = False
        self._changed, self._room_freed = _Signal(), _Signal()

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
            stored = await self.resources.reply_reader.submit(key)
            if stored and request.purpose != "embed" and stored.prompt_was_truncated(request):
                # Release 0.1.0 stored these. Its traces keep theirs, and this call gets a key of its own.
                again = replace(request, attempt=request.attempt + _REDRAWN)
                completion = await self.ask(again, seed=seed, repeat=repeat, run_id=run_id)
            else:
                completion = stored or await self._buy(_Call(endpoint, request, key, run_id))
            return completion
        finally:
            in_flight.pop(key).set_result(completion)

    async def _buy(self, call: _Call) -> Completion:
        endpoint, client = call.endpoint, call.endpoint.client
        try:
            while True:
                completion = await endpoint.pool.call(
                    client, call.request, self.group, partial(self._pay, call)
                )
                await endpoint.pool.save_refused_parameters(client)
                if completion.key:  # or else a cap cut it short, and it is drawn again with more room
                    return completion
        except EndpointError as error:
            error.source = f'The endpoint "{endpoint.launched["name"]}", as {call.request.role}'
            if error.fault is not Fault.FATAL:
                raise
            await self.pause_on(error)
            raise Halted from None
        except Exception as error:
            # At once: the problem's other attempts may be waiting for room that this call still holds.
            await self.pause_on(error)
            raise Halted from None

    async def _pay(self, call: _Call, request: Request, send: Ask) -> Completion:
        """Every try and every probe comes through here."""
        await self.resources.reply_writer.wait_for_room(self.group)
        if self.capped:
            async with call.endpoint.reserving:
                reserved, limit = await self._reserve(call, request)
                try:
                    return await self._send(call, replace(request, limit=limit), send, reserved)
                finally:
                    self._room_freed.send()
        self._unreserved_calls += 1
        try:
            return await self._send(call, request, send, None)
        finally:
            self._unreserved_calls -= 1

    async def _reserve(self, call: _Call, request: Request) -> Grant:
        while self._unreserved_calls:  # sent before there was a cap, and not counted until they are stored
            await self.group.sleep(0.2)
        while True:
            self.group.raise_if_halted()
            need = call.endpoint.need(request, call.cut_at)
            grant = await self.resources.reservations.submit((self.job.pk, need))
            if isinstance(grant, Grant):
                # A reply that came meanwhile may have shown that the server ignores limits.
                if not grant.limit or grant.limit >= call.endpoint.need(request, call.cut_at).least:
                    return grant
                worker = self.resources.worker
                await self.resources.database.run(caps.release, worker, self.job.pk, grant.reserved)
            elif grant is Denial.EXHAUSTED:
                await self.pause(caps.NOTICE)
            else:
                await self._room_freed.wait()

    async def _send(self, call: _Call, request: Request, send: Ask, reserved: Amount | None) -> Completion:
        """Sends one request and records its cost. What it returns has a key only if it was stored."""
        endpoint, resources = call.endpoint, self.resources
        if (arriving := request.partial) is None:
            request = replace(request, partial=(arriving := PartialReply()))
        arriving.restart()
        try:
            reply = await send(request)
        except Exception as error:
            if billed := _billed_for(endpoint, request, arriving, error):
                spent = endpoint.spent(request, billed)
                await self._store(replies.PaidCall(None, self.job.pk, call.run_id, *spent, reserved))
            elif reserved:
                await resources.database.run(caps.release, resources.worker, self.job.pk, reserved)
            raise
        amount, charge = endpoint.spent(request, reply)
        kept = None
        if request.messages is call.request.messages:  # not a probe
            endpoint.learn_from(request, reply, amount.cost)
            if endpoint.was_cut_by_limit(request, reply):
                call.cut_at = request.limit or 0
            else:
                kept = replace(reply, key=call.key)
        paid = replies.PaidCall(kept, self.job.pk, call.run_id, amount, charge, reserved)
        return await self._store(paid) or reply

    async def _store(self, paid: replies.PaidCall) -> Completion | None:
        try:
            return await self.resources.reply_writer.submit(paid)
        except Exception as error:
            await self.pause_on(error)  # at once, or the calls that waited for this one would leave
            raise

    async def refresh(self) -> bool:
        """Reads the job and its endpoints again. Returns whether this worker should go on with it."""
        job, current = await self.resources.database.run(_read_job, self.job.pk)
        if job.state != Job.State.RUNNING or self._closed or self._pausing:
            self._halt()
            if job.state == Job.State.CANCELLED:
                self.group.abort()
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
                raise InvalidInput(
                    f'The model behind "{launched["name"]}", the {role}, was changed while this job ran.'
                )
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
        if isinstance(error, EndpointError) and error.source:
            await self.pause(f"{error.source}: {error}")
        elif isinstance(error, InvalidInput | EndpointError):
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
        self._changed.send()

    async def wait_for_change(self) -> None:
        await self._changed.wait()

    def _halt(self) -> None:
        self.group.halted.set()
        self._cancel_queued_calls()

    def _cancel_queued_calls(self) -> None:
        for endpoint in self._roles.values():
            endpoint.pool.limiter.cancel_waiting(self.group)


def _billed_for(
    endpoint: RoleEndpoint, request: Request, arriving: PartialReply, error: Exception
) -> Completion | None:
    """What a request that failed may have been billed for. None if it cost nothing."""
    if not isinstance(error, EndpointError):
        return arriving.so_far() if arriving.sent else None
    if error.fault in (Fault.TIMEOUT, Fault.LOST):
        return endpoint.presumed(request, arriving.so_far())
    return arriving.so_far() if error.billed else None


def _read_job(job_id: int) -> tuple[Job, dict[int, Endpoint]]:
    job = Job.objects.get(pk=job_id)
    trim_rate_window(job)
    return job, Endpoint.objects.in_bulk([launched["id"] for launched in job.endpoints.values()])
