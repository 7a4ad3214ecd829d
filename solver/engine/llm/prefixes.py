"""Lets one call put a prefix in the provider's cache before the other calls with that prefix are sent."""

import asyncio
import time
from dataclasses import replace

from solver.engine.llm.calls import Ask, Completion, PartialReply, Request

_KEPT_SECONDS = 240  # providers keep a prefix for five minutes after its last use
_LONGEST_WAIT = 5


class CacheWarmer:
    """A prefix is cached once a reply to it begins. Calls sent before that would each pay for all of it."""

    def __init__(self) -> None:
        self._last_sent: dict[int, float] = {}
        self._first_replies: dict[int, PartialReply] = {}

    async def send(self, request: Request, send: Ask) -> Completion:
        prefix, now = hash(request.cacheable_prefix), time.monotonic()
        cold = now > self._last_sent.get(prefix, -_KEPT_SECONDS) + _KEPT_SECONDS
        if cold:
            self._last_sent = {key: at for key, at in self._last_sent.items() if at > now - _KEPT_SECONDS}
        self._last_sent[prefix] = now
        if not cold:
            while (first := self._first_replies.get(prefix)) and not (first.text or first.thinking):
                if time.monotonic() > now + _LONGEST_WAIT:
                    self._first_replies.pop(prefix)
                await asyncio.sleep(0.02)
            return await send(request)
        first = self._first_replies[prefix] = request.partial or PartialReply()
        try:
            return await send(replace(request, partial=first))
        finally:
            self._first_replies.pop(prefix, None)
