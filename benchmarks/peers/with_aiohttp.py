"""A bare HTTP loop that stores and grades nothing: the practical limit.

python -m benchmarks.peers.with_aiohttp PROBLEMS.jsonl BASE_URL CONCURRENCY
"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp

from benchmarks.peers.tiers import TIERS, last_boxed, plurality


async def main(path, base_url, concurrency):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        slots = asyncio.Semaphore(concurrency)

        async def attempt(problem):
            body = {"model": "replay", "messages": [{"role": "user", "content": problem}]}
            async with slots, session.post(f"{base_url}/chat/completions", json=body) as response:
                return last_boxed((await response.json())["choices"][0]["message"]["content"])

        async def solve(problem):
            for size in TIERS:
                if plurality(await asyncio.gather(*(attempt(problem) for _ in range(size))))[1] >= 2:
                    return

        await asyncio.gather(
            *(solve(json.loads(line)["problem"]) for line in Path(path).read_text().splitlines())
        )


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
