"""Solves on one event loop in a thread of its own, for callers in any thread or on any other loop."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from solver.engine.llm.calls import Ask, Connection
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter
from solver.engine.llm.retries import Retrier

T = TypeVar("T")
# Somebody is waiting for this very answer, so an outage is reported sooner than in a run.
OUTAGE_SECONDS = 10
_starting = threading.Lock()
# By process id, since a forked child inherits the loop but not the thread that runs it.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Cancelling the future cancels the work, with its calls in flight."""
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="kace-solves", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loops[os.getpid()])


class SharedConnection:
    """Solves that overlap share one client and one limit. The last to finish closes the client."""

    def __init__(self, connection: Connection, concurrency: int, refused: Iterable[str] = ()) -> None:
        from solver.engine.llm.client import Client  # openai is slow to import, and would stall the loop

        self.connection, self.concurrency, self.refused = connection, concurrency, set(refused)
        self._new_client = partial(Client, connection, self.refused)
        self._users = 0

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Ask]:
        """Only on the loop of `submit`. Connecting never yields to it, so this needs no lock."""
        if not self._users:
            self._client = self._new_client()
            self._retrier = Retrier(self._client.send, RateLimiter(self.concurrency), OUTAGE_SECONDS)
        self._users += 1
        try:
            yield partial(self._retrier.call, group=CallGroup())
        finally:
            self._users -= 1
            if not self._users:
                await self._client.close()
