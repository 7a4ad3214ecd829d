"""Retries failed calls, and tells a bad prompt from an outage. No other layer retries."""

import asyncio
import math
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from solver.engine.llm.calls import Ask, Completion, EndpointError, Fault, Halted, Request, user_message
from solver.engine.llm.prefixes import CacheWarmer
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter

TRIES = 10
# These were probably billed in full, and took long.
FEWER_TRIES = {Fault.TIMEOUT: 2, Fault.LOST: 4}
# With this many different prompts failing and none succeeding, the endpoint is at fault.
OUTAGE_PROMPTS = 3
MOST_TIMED_OUT = 10
PROBE = "What is 6 times 7? Give only the number."
# Refusals that cost nothing, and for how many times `outage_seconds` each is waited out.
_WAITED_OUT = {Fault.THROTTLED: 5, Fault.NO_CAPACITY: 60}

# Wraps every try and every probe. A job reserves before it, and records what it cost.
Pay = Callable[[Request, Ask], Awaitable[Completion]]


def _unrecorded(request: Request, send: Ask) -> Awaitable[Completion]:
    return send(request)


class Retrier:
    """Sends requests to one endpoint. `outage_seconds` is how long an outage is waited out."""

    def __init__(
        self, send: Ask, limiter: RateLimiter, outage_seconds: float = 60, warmer: CacheWarmer | None = None
    ) -> None:
        self._send = send
        self.limiter = limiter
        self.outage_seconds = outage_seconds
        self._warmer = warmer
        self._last_reply = 0.0
        self._sending = 0
        self._probing = asyncio.Lock()
        self._probed, self._probe_answered = -math.inf, False
        self._failing_prompts: set[int] = set()

    async def call(self, request: Request, group: CallGroup, pay: Pay = _unrecorded) -> Completion:
        faults: Counter[Fault] = Counter()
        first_failure = 0.0
        try:
            while True:
                try:
                    return await pay(request, partial(self._try, group, faults.total()))
                except EndpointError as error:
                    if not faults:
                        first_failure = time.monotonic()
                        group.retrying += 1
                    faults[error.fault] += 1
                    group.last_error = str(error)
                    probe = partial(self._probe, request, group, pay)
                    await self._raise_unless_retryable(error, faults, first_failure, probe)
                    delay = 0 if error.fault in _WAITED_OUT else self._delay(error, faults.total())
                if delay:
                    await group.sleep(delay)
        finally:
            group.retrying -= bool(faults)

    async def _try(self, group: CallGroup, tries_before: int, request: Request) -> Completion:
        await self.limiter.acquire(group, request.cacheable_prefix, first=bool(tries_before))
        try:
            if self._warmer and request.cacheable_prefix:
                return await self._warmer.send(request, partial(self._send_once, group))
            return await self._send_once(group, request)
        except EndpointError as error:
            if error.fault is Fault.THROTTLED:
                self.limiter.slow_down()
            if error.fault in _WAITED_OUT and not self._asks_too_long_a_wait(error):
                # Keep the slot while waiting, or the next call would take it and be refused too.
                group.retrying, group.last_error = group.retrying + 1, str(error)
                with suppress(Halted):
                    await group.sleep(self._delay(error, tries_before + 1))
                group.retrying -= 1
            raise
        finally:
            self.limiter.release()

    async def _send_once(self, group: CallGroup, request: Request) -> Completion:
        self._sending += 1
        try:
            completion = await group.unless_aborted(self._send, request)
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
        self,
        error: EndpointError,
        faults: Counter[Fault],
        first_failure: float,
        tiny_call_works: Callable[[], Awaitable[bool]],
    ) -> None:
        fault = error.fault
        silent_for = time.monotonic() - max(first_failure, self._last_reply)
        widespread = len(self._failing_prompts) >= OUTAGE_PROMPTS
        # A key that is revoked during a job looks like a blocked prompt.
        in_doubt = widespread or not self._last_reply or fault is Fault.FILTERED
        if error.advice and in_doubt and not await tiny_call_works():
            raise EndpointError(f"{error} {error.advice}", Fault.FATAL)
        if fault in (Fault.FATAL, Fault.TOO_LONG, Fault.FILTERED, Fault.REJECTED):
            raise error
        if fault in _WAITED_OUT:
            # Long replies in flight can fill the server for minutes without anything being wrong.
            stuck = silent_for > _WAITED_OUT[fault] * self.outage_seconds and not self._sending
            if stuck or self._asks_too_long_a_wait(error):
                advice = "Wait for the limit to reset" if fault is Fault.THROTTLED else "Wait, or turn it off"
                raise EndpointError(f"{error} {advice}.", Fault.FATAL)
            return
        endpoint_is_down = widespread or fault is Fault.UNREACHABLE
        # An address that has never answered is more likely wrong than down.
        never_reached = fault is Fault.UNREACHABLE and not self._last_reply
        costly = fault in FEWER_TRIES and faults[fault] >= FEWER_TRIES[fault]
        if endpoint_is_down and (costly or silent_for > self.outage_seconds / (6 if never_reached else 1)):
            # Replies that time out are billed, so many of them stop the job even if the endpoint is up.
            too_slow = fault is Fault.TIMEOUT and len(self._failing_prompts) > MOST_TIMED_OUT
            if fault is not Fault.UNREACHABLE and not too_slow and await tiny_call_works():
                raise error
            raise EndpointError(f"The endpoint stays down. {error}", Fault.FATAL)
        others_get_through = self._last_reply > first_failure and silent_for < self.outage_seconds / 6
        spent = costly or sum(count for kind, count in faults.items() if kind not in _WAITED_OUT) >= TRIES
        if spent and (others_get_through or not endpoint_is_down):
            raise error

    async def _probe(self, failed: Request, group: CallGroup, pay: Pay) -> bool:
        """Whether a tiny call succeeds. If so, the failing prompts are at fault and the endpoint is not."""
        tiny = replace(failed, messages=user_message(PROBE), shared=0, partial=None)
        async with self._probing:
            if time.monotonic() > self._probed + self.outage_seconds / 6:
                try:
                    await pay(tiny, partial(self._send_probe, group))
                    self._probe_answered = True
                except EndpointError as error:
                    self._probe_answered = error.fault in _WAITED_OUT
                self._probed = time.monotonic()
            return self._probe_answered

    async def _send_probe(self, group: CallGroup, request: Request) -> Completion:
        await self.limiter.acquire(group, first=True)
        try:
            async with asyncio.timeout(self.outage_seconds):
                return await group.unless_aborted(self._send, request)
        except TimeoutError:
            raise EndpointError("A tiny prompt got no reply in time.", Fault.TIMEOUT) from None
        finally:
            self.limiter.release()

    def _asks_too_long_a_wait(self, error: EndpointError) -> bool:
        return (error.retry_after or 0) > 15 * self.outage_seconds

    def _delay(self, error: EndpointError, tries: int) -> float:
        if error.retry_after is not None:
            asked = min(error.retry_after, 15 * self.outage_seconds)
            return asked * random.uniform(1, 1.25) + self.outage_seconds / 1200
        return self.outage_seconds / 120 * min(2 ** min(tries - 1, 5), 20) * random.uniform(0.5, 1)
