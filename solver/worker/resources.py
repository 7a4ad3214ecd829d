"""What all the jobs on one worker share."""

import asyncio
import uuid
from functools import partial
from threading import Event

from solver.engine.llm.calls import Completion
from solver.jobs import caps, replies
from solver.models import Endpoint
from solver.worker.connection_pool import ConnectionPool
from solver.worker.database import Batcher, Database
from solver.worker.reply_writer import ReplyWriter


class Resources:
    def __init__(self) -> None:
        self.worker = uuid.uuid4().hex
        # Set when the worker gives up waiting for a database that is down.
        self.abandoned = Event()
        self.database = Database("database", self.abandoned)
        self.calls_in_flight: dict[str, asyncio.Future[Completion | None]] = {}
        self.reply_reader = Batcher(self.database, replies.look_up)
        self.reply_writer = ReplyWriter(self.worker, self.database)
        self.reservations = Batcher(self.database, partial(caps.reserve, self.worker))
        self._pools: dict[int, ConnectionPool] = {}

    def pool(self, endpoint: Endpoint) -> ConnectionPool:
        if endpoint.pk not in self._pools:
            self._pools[endpoint.pk] = ConnectionPool(self.worker, endpoint, self.database)
        self._pools[endpoint.pk].endpoint = endpoint
        return self._pools[endpoint.pk]

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.close()
