"""Keeps pages fast during a burst at /v1. They share one event loop and the GIL, so the burst gives way."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache

# Fewer steps in line than this are a solve or two, which are never held up.
_BURST = 8
# A request that takes longer is no page but an import or a download, which the burst does not wait for.
_PAGE_SECONDS = 0.2
_STEPS_A_PASS = 4


class Pacing:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._time = loop.time
        self._line, self._no_pages = asyncio.Semaphore(_STEPS_A_PASS), asyncio.Event()
        self._waiting = self._pages = 0
        self._pause_from = self._pause_until = 0.0

    @asynccontextmanager
    async def page(self) -> AsyncIterator[None]:
        self._pages, self._pause_until = self._pages + 1, self._time() + _PAGE_SECONDS
        self._no_pages.clear()
        try:
            yield
        finally:
            self._pages -= 1
            if not self._pages:
                self._no_pages.set()

    async def turn(self) -> None:
        """Comes before a step of a solve. Only a few begin in each pass of the loop, so passes are short."""
        async with self._holding(self._line):
            await asyncio.sleep(0)
            began = self._time()
            if self._waiting >= _BURST and self._pages and self._pause_from < began < self._pause_until:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(self._pause_until):
                        await self._no_pages.wait()
                # However many pages there are, the burst keeps a third of the time.
                self._pause_from = self._time() + (self._time() - began) / 2

    @asynccontextmanager
    async def turn_in(self, threads: asyncio.Semaphore) -> AsyncIterator[None]:
        """For a step that runs in one of `threads`."""
        async with self._holding(threads):
            await self.turn()
            yield

    @asynccontextmanager
    async def _holding(self, places: asyncio.Semaphore) -> AsyncIterator[None]:
        self._waiting += 1
        try:
            await places.acquire()
        finally:
            self._waiting -= 1
        try:
            yield
        finally:
            places.release()


_pacing_of = lru_cache(1)(Pacing)


def pacing() -> Pacing:
    """That of the running event loop."""
    return _pacing_of(asyncio.get_running_loop())
