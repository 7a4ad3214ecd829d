"""Solves on one event loop in a thread of its own, for callers in any thread or on any other loop."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from solver.engine.llm.calls import Ask, Connection

T = TypeVar("T")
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
        from solver.engine.llm import direct  # openai is slow to import, and would stall the loop

        self.connection, self.concurrency = connection, concurrency
        self._connect = lambda: direct.connect(connection, concurrency=concurrency, refused=tuple(refused))
        self._users = 0
        self._open = AsyncExitStack()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Ask]:
        """Only on the loop of `submit`. Connecting never yields to it, so this needs no lock."""
        if not self._users:
            self._ask = await self._open.enter_async_context(self._connect())
        self._users += 1
        try:
            yield self._ask
        finally:
            self._users -= 1
            if not self._users:
                await self._open.pop_all().aclose()
