"""A worker's connection to one endpoint, shared by all its jobs."""

import asyncio
from contextlib import suppress
from dataclasses import astuple

from django.conf import settings

from solver import endpoints
from solver.engine.llm.calls import Completion, Connection, Request
from solver.engine.llm.client import Client
from solver.engine.llm.rate_limiter import Lane, Throttle
from solver.engine.llm.retries import Caller
from solver.models import Endpoint
from solver.worker import leases
from solver.worker.database import Database

TICK = 0.25


class Station:
    def __init__(self, worker: str, endpoint: Endpoint, database: Database) -> None:
        self.endpoint = endpoint
        self.throttle = Throttle(0)
        self._worker = worker
        self._database = database
        self._lines: dict[str, tuple[Client, Caller]] = {}
        self._calls = 0
        self._leasing: asyncio.Task[None] | None = None
        self._called = asyncio.Event()

    def line(self, connection: Connection) -> tuple[Client, Caller]:
        """Jobs launched with other sampling settings need a client of their own, but share the slots."""
        signature = repr((self.endpoint.epoch, astuple(connection)))
        if signature not in self._lines:
            client = Client(connection, self.endpoint.adaptations)
            self._lines[signature] = client, Caller(client.send, self.throttle, settings.KACE_OUTAGE_SECONDS)
        return self._lines[signature]

    async def call(self, line: tuple[Client, Caller], request: Request, lane: Lane) -> Completion:
        self._calls += 1
        self._called.set()
        if self._leasing is None:
            self._leasing = asyncio.create_task(self._keep_lease())
        try:
            return await line[1].call(request, lane)
        finally:
            self._calls -= 1

    async def close(self) -> None:
        if self._leasing:
            self._leasing.cancel()
            with suppress(asyncio.CancelledError):
                await self._leasing
        for client, _ in self._lines.values():
            await client.close()

    async def _keep_lease(self) -> None:
        throttle, endpoint_id = self.throttle, self.endpoint.pk
        while True:
            await self._called.wait()
            while self._calls or self._called.is_set():
                self._called.clear()
                in_use = max(throttle.slots, throttle.active)
                throttle.resize(
                    await self._database.run(leases.share_slots, self._worker, endpoint_id, in_use)
                )
                await asyncio.sleep(TICK)
            throttle.resize(0)
            await self._database.run(leases.release_slots, self._worker, endpoint_id)

    async def remember_refusals(self, client: Client) -> None:
        endpoint = self.endpoint
        if not client.refused.issubset(endpoint.adaptations):
            refused = client.refused.union(endpoint.adaptations)
            endpoint.adaptations = sorted(refused)
            await self._database.run(endpoints.remember_refusals, endpoint.pk, endpoint.epoch, refused)
