"""Stores a worker's replies, and holds back its calls while storing is behind."""

import asyncio
import math
import time
from collections.abc import Sequence

from solver.engine.llm.calls import Completion
from solver.engine.llm.rate_limiter import CallGroup
from solver.jobs import replies
from solver.storage import faults
from solver.worker.database import POLL_SECONDS, Batcher, Database

# While every older reply is stored, calls leave without waiting for a commit.
_KEEPING_UP_SECONDS = 0.15
_SLOW_SECONDS = 5


class ReplyWriter:
    def __init__(self, worker: str, database: Database) -> None:
        self._worker = worker
        self._database = database
        self._batcher = Batcher(database, self._store)
        self._latest: asyncio.Future[Completion | None] | None = None
        self._behind_since = self._stored_until = self._disk_checked = -math.inf
        self._shortage = ""

    def submit(self, call: replies.PaidCall) -> asyncio.Future[Completion | None]:
        if not self._behind:
            self._behind_since = time.monotonic()
        self._latest = self._batcher.submit(call)
        return self._latest

    async def wait_for_room(self, group: CallGroup) -> None:
        """For a call that has no slot yet, so that a job which waits for space takes none from others."""
        while True:
            if time.monotonic() > self._disk_checked + POLL_SECONDS:
                self._disk_checked, self._shortage = time.monotonic(), faults.shortage()
            if not self._shortage:
                return
            await group.sleep(1)

    async def catch_up(self) -> None:
        """For a call about to leave: waits until the reply whose slot it took is stored."""
        if self._latest and self._behind and time.monotonic() > self._stored_until + _KEEPING_UP_SECONDS:
            await asyncio.wait([self._latest])

    @property
    def fault(self) -> str:
        """Why calls are held back, if it is for longer than a commit."""
        slow = self._behind and time.monotonic() > max(self._behind_since, self._stored_until) + _SLOW_SECONDS
        return self._database.fault or (
            "The database is slow to store replies. Check its load, its locks and its disk." if slow else ""
        )

    @property
    def _behind(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def _store(self, calls: Sequence[replies.PaidCall]) -> list[Completion | None]:
        began = time.monotonic()
        stored = replies.store(self._worker, calls)
        self._stored_until = began
        return stored
