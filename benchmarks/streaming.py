"""Streamed chunks that the client reads in a second of its own CPU time, and its CPU time for a call.

python -m benchmarks.streaming
"""

import asyncio
import gc
import time

from benchmarks.harness import replay
from solver.engine.llm.calls import Connection, Request, user_message
from solver.engine.llm.client import Client

STREAMS = 512
CHUNKS = 200


async def cpu_seconds(url, rounds):
    client, request = Client(Connection(url, "replay")), Request("attempt", user_message("Load problem 1:"))
    await client.send(request)
    started = time.process_time()
    for _ in range(rounds):
        await asyncio.gather(*(client.send(request) for _ in range(STREAMS)))
    used = time.process_time() - started
    await client.close()
    return used / rounds


def main():
    gc.set_threshold(50_000)  # as in a worker
    with replay("--chunks", 1) as endpoint:
        calls = asyncio.run(cpu_seconds(endpoint.url, 4))
    # Slowly enough that the chunks arrive one by one, as a model's do.
    with replay("--chunks", CHUNKS, "--latency", 8) as endpoint:
        streams = asyncio.run(cpu_seconds(endpoint.url, 1))
    print(f"{1e6 * calls / STREAMS:,.0f} µs for a call of one chunk")
    chunks = STREAMS * CHUNKS
    print(f"{1e6 * streams / chunks:.1f} µs for a chunk, calls included: {chunks / streams:,.0f} a second")


if __name__ == "__main__":
    main()
