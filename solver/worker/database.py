"""Lets an event loop use the database: in other threads, in batches, and across restarts."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Generic, ParamSpec, TypeVar

from django.db import Error, connection

from solver.storage import faults

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

# How often a worker reads a running job's state and its share of an endpoint.
POLL_SECONDS = 0.25
LONGEST_BATCH_WAIT = 0.05


class Database:
    """One thread and its connection. What it is given must be safe to run again."""

    def __init__(self, name: str, abandoned: Event) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._abandoned = abandoned
        self.fault = ""  # what it is waiting out

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run_with_retries, call)

    def close(self, *, wait: bool = True) -> None:
        self._thread.submit(lambda: connection.close())
        self._thread.shutdown(wait=wait)

    def _run_with_retries(self, call: Callable[[], T]) -> T:
        """Replies in hand are paid for, so a database that is restarting, busy or full is waited for."""
        while True:
            try:
                result = call()
            except Error as error:
                cause = faults.cause_of(error)
                if cause and not self.fault:
                    log.warning("Waiting for the database. %s (%s)", cause, " ".join(str(error).split()))
                self.fault = cause
                if not cause:
                    raise
                connection.close()
                if self._abandoned.wait(0.5):
                    raise
            else:
                self.fault = ""
                return result


class Batcher(Generic[T, R]):
    """Gathers items into one call of `flush`, which returns a result for each.

    An `urgent` one does not pause between calls, since a client waits for each item.
    """

    def __init__(
        self, database: Database, flush: Callable[[Sequence[T]], Sequence[R]], *, urgent: bool = False
    ) -> None:
        self._database = database
        self._longest_wait = 0 if urgent else LONGEST_BATCH_WAIT
        self._flush = flush
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._drainer: asyncio.Task[None] | None = None

    def submit(self, item: T) -> asyncio.Future[R]:
        result = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        if self._drainer is None or self._drainer.done():
            self._drainer = asyncio.create_task(self._drain())
        return result

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            started = time.monotonic()
            try:
                results = await self._database.run(self._flush, [item for item, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            # The busier the process, the larger the groups, and the less each item costs.
            await asyncio.sleep(min(self._longest_wait, 4 * (time.monotonic() - started)))
