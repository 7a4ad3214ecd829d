"""Limits the calls in flight to an endpoint, shares them among jobs, and lowers the limit after a 429."""

import asyncio
from collections import deque

from solver.engine.llm.calls import Halted

# One refusal costs a slot and ten replies earn it back, so the limit settles at what the server takes.
_RECOVERY = 0.1


class CallGroup:
    """One job's calls. They share a queue in the rate limiter, and are halted together."""

    def __init__(self) -> None:
        self.halted = asyncio.Event()
        self.retrying = 0
        self.last_error = ""

    def raise_if_halted(self) -> None:
        if self.halted.is_set():
            raise Halted

    async def sleep(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self.halted.wait()
        except TimeoutError:
            return
        raise Halted


class RateLimiter:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.active = 0
        self._backoff_limit = float("inf")
        self._queues: dict[CallGroup, deque[asyncio.Future[None]]] = {}

    @property
    def limit(self) -> int:
        return int(min(self.slots, self._backoff_limit))

    def resize(self, slots: int) -> None:
        self.slots = slots
        self._start_waiting()

    def slow_down(self) -> None:
        self._backoff_limit = max(1, min(self._backoff_limit, self.slots) - 1)

    def speed_up(self) -> None:
        self._backoff_limit += _RECOVERY

    async def acquire(self, group: CallGroup) -> None:
        group.raise_if_halted()
        if not self._queues and self.active < self.limit:
            self.active += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(group, deque()).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.exception() is None:
                self.release()
            raise

    def release(self) -> None:
        self.active -= 1
        self._start_waiting()

    def cancel_waiting(self, group: CallGroup) -> None:
        for turn in self._queues.pop(group, ()):
            if not turn.done():
                turn.set_exception(Halted())

    def _start_waiting(self) -> None:
        """Groups take turns, so a short job is not stuck behind a long one."""
        while self._queues and self.active < self.limit:
            group = next(iter(self._queues))
            queue = self._queues.pop(group)
            turn = queue.popleft()
            if queue:
                self._queues[group] = queue
            if not turn.done():
                self.active += 1
                turn.set_result(None)
