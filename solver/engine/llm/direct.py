"""Asks a model with retries but no storage, for exported trees, the playground and connection tests."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial

from solver.engine.llm.calls import Ask, Connection
from solver.engine.llm.client import Client
from solver.engine.llm.rate_limiter import CallGroup, RateLimiter
from solver.engine.llm.retries import Retrier

# Somebody is waiting for this very answer, so an outage is reported sooner than in a run.
OUTAGE_SECONDS = 10


@asynccontextmanager
async def connect(
    connection: Connection,
    *,
    concurrency: int = 8,
    refused: Iterable[str] = (),
    outage_seconds: float = OUTAGE_SECONDS,
) -> AsyncIterator[Ask]:
    client = Client(connection, refused)
    try:
        yield partial(Retrier(client.send, RateLimiter(concurrency), outage_seconds).call, group=CallGroup())
    finally:
        await client.close()
