"""A web process's calls to one endpoint. Somebody is waiting for each, so they go ahead of all runs."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from threading import Event
from uuid import uuid4

from django.conf import settings
from django.db import DatabaseError

from solver.engine.llm import background
from solver.engine.llm.calls import Completion, Request
from solver.engine.llm.client import Client
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter
from solver.engine.llm.retries import Retrier
from solver.models import Endpoint
from solver.worker import leases
from solver.worker.connection_pool import ConnectionPool
from solver.worker.database import POLL_SECONDS, Database

# Slots stay with us for one or two such spells after their last use, so a next tier need not win them back.
_SPELL_SECONDS = 1
# The lease outlasts its calls, so that steady traffic never waits for the database.
_LINGER_SECONDS = 30
_POLL_SECONDS_WHEN_SHORT = 0.05
_WRITE_SECONDS = 0.5


class LivePool(ConnectionPool):
    def __init__(self, endpoint: Endpoint, before_sending: Callable[[], Awaitable[None]]) -> None:
        self._before_sending = before_sending
        self._abandoned = Event()
        super().__init__(uuid4().hex, endpoint, Database("lease", self._abandoned))
        # One group for all solves, so that they are served in the order in which they came.
        self.group = CallGroup()
        self._turns = RateLimiter(endpoint.concurrency)
        self._peak = self._last_peak = 0
        self._spell_began = self._last_busy = 0.0
        self._short = asyncio.Event()
        self.solves = 0

    @property
    def is_full(self) -> bool:
        return self.solves >= self.endpoint.concurrency + settings.KACE_QUEUE_SIZE

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Only as many solves begin as can keep the endpoint busy, so their later tiers wait little."""
        self._turns.resize(self.endpoint.concurrency)
        await self._turns.acquire(self.group)
        try:
            yield
        finally:
            self._turns.release()

    async def close(self) -> None:
        self._abandoned.set()
        await super().close()
        with suppress(DatabaseError):  # the lease then expires
            await self._database.run(leases.release_slots, self._worker, self.endpoint.pk)
        self._database.close()

    def _retrier(self, client: Client) -> Retrier:
        async def send(request: Request) -> Completion:
            await self._before_sending()
            return await client.send(request)

        return Retrier(send, self.limiter, background.OUTAGE_SECONDS)

    def _note_call(self) -> None:
        super()._note_call()
        self._peak, self._last_busy = max(self._peak, self._calls), time.monotonic()
        if self._is_short():
            self._short.set()

    def _is_short(self) -> bool:
        return self.limiter.slots < min(self._calls, self.endpoint.concurrency)

    def _wanted(self) -> int:
        now = time.monotonic()
        if self._calls:
            self._last_busy = now
        if now > self._spell_began + _SPELL_SECONDS:
            stale = now > self._spell_began + 2 * _SPELL_SECONDS
            self._last_peak, self._peak, self._spell_began = 0 if stale else self._peak, self._calls, now
        return max(self._peak, self._last_peak)

    async def _keep_lease(self) -> None:
        while True:
            await self._called.wait()
            while self._calls or time.monotonic() < self._last_busy + _LINGER_SECONDS:
                self._short.clear()
                await self._renew()
                with suppress(TimeoutError):
                    async with asyncio.timeout(
                        _POLL_SECONDS_WHEN_SHORT if self._is_short() else POLL_SECONDS
                    ):
                        await self._short.wait()
            self._called.clear()
            with self._using_if_slow(self.limiter.slots):
                self.limiter.resize(0)
                await self._database.run(leases.release_slots, self._worker, self.endpoint.pk)
            self.limiter.resize(0)

    async def _renew(self) -> None:
        limiter = self.limiter
        asking = (self._worker, self.endpoint.pk, max(limiter.slots, limiter.active), self._wanted())
        offer = await self._database.run(leases.offer_slots, *asking)
        if offer is None:  # The endpoint was deleted, so no run is using it.
            return limiter.resize(self.endpoint.concurrency)
        if offer.is_recorded:
            return limiter.resize(offer.slots)
        with self._using_if_slow(offer.slots):
            limiter.resize(await self._database.run(leases.share_slots, *asking))

    @contextmanager
    def _using_if_slow(self, slots: int) -> Iterator[None]:
        """Around a write. While the database takes none, nobody else can take these slots either."""
        timer = asyncio.get_running_loop().call_later(_WRITE_SECONDS, self.limiter.resize, slots)
        try:
            yield
        finally:
            timer.cancel()
