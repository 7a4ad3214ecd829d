"""Limits the calls in flight to an endpoint, shares them among jobs, and lowers the limit after a 429."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable

from solver.engine.llm.calls import Ask, Completion, Halted, Request

# One refusal costs a slot and ten replies earn it back, so the limit settles at what the server takes.
_RECOVERY = 0.1


class CallGroup:
    """One job's calls. They share a queue in the rate limiter, and are halted together."""

    def __init__(self, before_sending: Callable[[], Awaitable[None]] | None = None) -> None:
        self._before_sending = before_sending
        self.halted = asyncio.Event()
        self.retrying = 0
        self.last_error = ""
        self._in_flight: set[asyncio.Timeout] = set()

    async def unless_aborted(self, send: Ask, request: Request) -> Completion:
        if self._before_sending:
            await self._before_sending()
        self.raise_if_halted()
        try:
            async with asyncio.timeout(None) as scope:
                self._in_flight.add(scope)
                return await send(request)
        except TimeoutError:
            raise Halted from None
        finally:
            self._in_flight.discard(scope)

    def abort(self) -> None:
        """Closes the connections of the calls in flight."""
        while self._in_flight:
            self._in_flight.pop().reschedule(0)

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


class _Queue:
    """A group's waiting calls. Those with one prefix leave together, while the provider has it cached."""

    def __init__(self) -> None:
        self.leaving: deque[asyncio.Future[None]] = deque()
        self.by_prefix: defaultdict[str, deque[asyncio.Future[None]]] = defaultdict(deque)

    def __bool__(self) -> bool:
        return bool(self.leaving or self.by_prefix)

    def pop(self) -> asyncio.Future[None]:
        if not self.leaving:
            self.leaving = self.by_prefix.pop(next(iter(self.by_prefix)))
        return self.leaving.popleft()


class RateLimiter:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.active = 0
        self._backoff_limit = float("inf")
        self._queues: defaultdict[CallGroup, _Queue] = defaultdict(_Queue)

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

    async def acquire(self, group: CallGroup, prefix: str = "", *, first: bool = False) -> None:
        group.raise_if_halted()
        if not self._queues and self.active < self.limit:
            self.active += 1
            return
        turn = asyncio.get_running_loop().create_future()
        if first:
            self._queues[group].leaving.appendleft(turn)
        else:
            self._queues[group].by_prefix[prefix].append(turn)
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
        queue = self._queues.pop(group, None)
        while queue:
            if not (turn := queue.pop()).done():
                turn.set_exception(Halted())

    def _start_waiting(self) -> None:
        """Groups take turns, so a short job is not stuck behind a long one."""
        while self._queues and self.active < self.limit:
            group = next(iter(self._queues))
            queue = self._queues.pop(group)
            turn = queue.pop()
            if queue:
                self._queues[group] = queue
            if not turn.done():
                self.active += 1
                turn.set_result(None)
