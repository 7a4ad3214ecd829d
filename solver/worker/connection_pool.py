"""A worker's clients for one endpoint, and its share of that endpoint's concurrency."""

import asyncio
from contextlib import suppress
from dataclasses import astuple

from django.conf import settings

from solver import endpoints
from solver.engine.llm.calls import Completion, Connection, Request
from solver.engine.llm.client import Client
from solver.engine.llm.prefixes import CacheWarmer
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter
from solver.engine.llm.retries import Pay, Retrier
from solver.models import Endpoint
from solver.worker import leases
from solver.worker.database import POLL_SECONDS, Database


class ConnectionPool:
    """Shared by all the jobs of a worker that use the endpoint."""

    def __init__(self, worker: str, endpoint: Endpoint, database: Database) -> None:
        self.endpoint = endpoint
        self.limiter = RateLimiter(0)
        self._worker = worker
        self._database = database
        self._clients: dict[str, Client] = {}
        self._retriers: dict[Client, Retrier] = {}
        self._saved_refusals: dict[Client, set[str]] = {}
        self._calls = 0
        self._leasing: asyncio.Task[None] | None = None
        self._called = asyncio.Event()

    def client(self, connection: Connection) -> Client:
        """Jobs launched with other sampling settings need a client of their own, but share the limiter."""
        signature = repr((self.endpoint.epoch, astuple(connection)))
        if signature not in self._clients:
            # What was refused with one set of settings says nothing about another.
            current = connection == endpoints.connection(self.endpoint)
            client = Client(connection, set(self.endpoint.adaptations if current else ()))
            self._clients[signature], self._saved_refusals[client] = client, set(client.refused)
            self._retriers[client] = self._retrier(client)
        return self._clients[signature]

    async def call(self, client: Client, request: Request, group: CallGroup, pay: Pay) -> Completion:
        self._calls += 1
        self._note_call()
        try:
            return await self._retriers[client].call(request, group, pay)
        finally:
            self._calls -= 1

    async def save_refused_parameters(self, client: Client) -> None:
        if client.refused != self._saved_refusals[client]:
            refused = self._saved_refusals[client] = set(client.refused)
            await self._database.run(
                endpoints.save_refused_parameters, self.endpoint.pk, client.connection, refused
            )

    async def close(self) -> None:
        if self._leasing:
            self._leasing.cancel()
            with suppress(asyncio.CancelledError):
                await self._leasing
        for client in self._clients.values():
            await client.close()

    def _retrier(self, client: Client) -> Retrier:
        return Retrier(client.send, self.limiter, settings.KACE_OUTAGE_SECONDS, CacheWarmer())

    def _note_call(self) -> None:
        self._called.set()
        if self._leasing is None:
            self._leasing = asyncio.create_task(self._keep_lease())

    async def _keep_lease(self) -> None:
        """Holds a share of the endpoint's slots while there are calls, and gives it back when idle."""
        limiter, endpoint_id = self.limiter, self.endpoint.pk
        while True:
            await self._called.wait()
            while self._calls or self._called.is_set():
                self._called.clear()
                in_use = max(limiter.slots, limiter.active)
                limiter.resize(
                    await self._database.run(leases.share_slots, self._worker, endpoint_id, in_use)
                )
                await asyncio.sleep(POLL_SECONDS)
            limiter.resize(0)
            await self._database.run(leases.release_slots, self._worker, endpoint_id)
