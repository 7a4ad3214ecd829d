"""Retries failed calls, and tells a bad prompt from an outage. No other layer retries."""

import asyncio
import math
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from solver.engine.llm.calls import Completion, EndpointError, Fault, Request, user_message
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter

TRIES = 10
# A reply that timed out was probably billed, and took long.
TRIES_AFTER_TIMEOUT = 2
# With this many different prompts failing and none succeeding, the endpoint is at fault.
OUTAGE_PROMPTS = 3
MOST_TIMED_OUT = 10
PROBE = "What is 6 times 7? Give only the number."


class Retrier:
    """Sends requests to one endpoint. `outage_seconds` is how long an outage is waited out."""

    def __init__(
        self,
        send: Callable[[Request], Awaitable[Completion]],
        limiter: RateLimiter,
        outage_seconds: float = 60,
    ) -> None:
        self._send = send
        self.limiter = limiter
        self.outage_seconds = outage_seconds
        self._last_reply = 0.0
        self._sending = 0
        self._probing = asyncio.Lock()
        self._probed, self._probe_answered = -math.inf, False
        self._failing_prompts: set[int] = set()

    async def call(self, request: Request, group: CallGroup) -> Completion:
        faults: Counter[Fault] = Counter()
        first_failure = 0.0
        try:
            while True:
                await self.limiter.acquire(group)
                try:
                    group.raise_if_halted()
                    return await self._send_once(request)
                except EndpointError as error:
                    if not faults:
                        first_failure = time.monotonic()
                        group.retrying += 1
                    faults[error.fault] += 1
                    group.last_error = str(error)
                    await self._raise_unless_retryable(request, error, faults, first_failure)
                    delay = self._delay(error, faults.total())
                    if error.fault is Fault.THROTTLED:
                        # Keep the slot while waiting, or the next call would take it and be refused too.
                        self.limiter.slow_down()
                        await group.sleep(delay)
                        continue
                finally:
                    self.limiter.release()
                await group.sleep(delay)
        finally:
            group.retrying -= bool(faults)

    async def _send_once(self, request: Request) -> Completion:
        self._sending += 1
        try:
            completion = await self._send(request)
        except EndpointError:
            self._failing_prompts.add(hash(request.messages[0]["content"]))
            raise
        finally:
            self._sending -= 1
        self._last_reply = time.monotonic()
        self._failing_prompts.clear()
        self.limiter.speed_up()
        return completion

    async def _raise_unless_retryable(
        self, request: Request, error: EndpointError, faults: Counter[Fault], first_failure: float
    ) -> None:
        fault = error.fault
        silent_for = time.monotonic() - max(first_failure, self._last_reply)
        widespread = len(self._failing_prompts) >= OUTAGE_PROMPTS
        in_doubt = widespread or not self._last_reply
        if fault is Fault.REJECTED and in_doubt and not await self._probe(request):
            raise EndpointError(str(error), Fault.FATAL)
        if fault in (Fault.FATAL, Fault.TOO_LONG, Fault.FILTERED, Fault.REJECTED):
            raise error
        if fault is Fault.THROTTLED:
            # Long replies in flight can fill the server for minutes without anything being wrong.
            stuck = silent_for > 5 * self.outage_seconds and not self._sending
            if stuck or (error.retry_after or 0) > 15 * self.outage_seconds:
                raise EndpointError(f"{error} Wait for the limit to reset.", Fault.FATAL)
            return
        endpoint_is_down = widespread or fault is Fault.UNREACHABLE
        # An address that has never answered is more likely wrong than down.
        never_reached = fault is Fault.UNREACHABLE and not self._last_reply
        if endpoint_is_down and silent_for > self.outage_seconds / (6 if never_reached else 1):
            # Replies that time out are billed, so many of them stop the job even if the endpoint is up.
            costly = fault is Fault.TIMEOUT and len(self._failing_prompts) > MOST_TIMED_OUT
            if fault is not Fault.UNREACHABLE and not costly and await self._probe(request):
                raise error
            raise EndpointError(f"The endpoint stays down. {error}", Fault.FATAL)
        others_get_through = self._last_reply > first_failure and silent_for < self.outage_seconds / 6
        spent = (
            faults.total() - faults[Fault.THROTTLED] >= TRIES or faults[Fault.TIMEOUT] >= TRIES_AFTER_TIMEOUT
        )
        if spent and (others_get_through or not endpoint_is_down):
            raise error

    async def _probe(self, failed: Request) -> bool:
        """Whether a tiny call succeeds. If so, the failing prompts are at fault and the endpoint is not."""
        async with self._probing:
            if time.monotonic() > self._probed + self.outage_seconds / 6:
                try:
                    async with asyncio.timeout(self.outage_seconds):
                        await self._send(Request(failed.purpose, user_message(PROBE)))
                    self._probe_answered = True
                except (EndpointError, TimeoutError):
                    self._probe_answered = False
                self._probed = time.monotonic()
            return self._probe_answered

    def _delay(self, error: EndpointError, tries: int) -> float:
        if error.retry_after is not None:
            return (
                min(error.retry_after, 15 * self.outage_seconds) * random.uniform(1, 1.25)
                + self.outage_seconds / 1200
            )
        return self.outage_seconds / 120 * min(2 ** (tries - 1), 20) * random.uniform(0.5, 1)
