"""An OpenAI-compatible endpoint on loopback that replays recorded solutions, and counts what it serves.

    python -m benchmarks.replay [--recording FILE.jsonl.gz] [--port 8901] [--latency 0.5] [--chunks 20]

A recording has a line for each problem: {"problem", "answer", "samples": [{"text" or "answer", "tokens"}]}.
A request gets the next sample of the problem whose text it contains. Cards change nothing, so this
measures the solver loop, never learning. Without a recording it answers `synthetic_problem`s.
"""

import argparse
import asyncio
import gzip
import json
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from aiohttp import web

SYNTHETIC = re.compile(r"Load problem (\d+):")
WORKING = "We expand the expression, collect like terms and check the result. " * 30


class Sample(NamedTuple):
    text: str
    tokens: int


def recorded_sample(row: dict[str, Any]) -> Sample:
    """Most recordings keep only the answer and the length of the solution."""
    if row.get("text"):
        text = row["text"]
    elif row.get("answer") is None:
        text = "I could not finish this problem."
    else:
        text = f"The final answer is $\\boxed{{{row['answer']}}}$."
    return Sample(text, row.get("tokens") or len(text) // 4)


def synthetic_problem(number: int) -> dict[str, str]:
    return {"problem": f"Load problem {number}: what is {number} + 1?", "answer": str(number + 1)}


def synthetic_sample(number: int, draw: int) -> Sample:
    """A third of the problems are easy, a third middling and a third hard."""
    rng = random.Random(number * 1000 + draw)
    right = rng.random() < (0.95, 0.55, 0.2)[number % 3]
    answer = number + 1 if right else number + rng.randint(2, 12)
    return Sample(f"{WORKING}\\boxed{{{answer}}}", 500)


def squeeze(text: str) -> str:
    return "".join(text.split())


class Endpoint:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.recorded: list[tuple[str, list[Sample]]] = []
        if options.recording:
            with gzip.open(options.recording, "rt", encoding="utf-8") as lines:
                for row in map(json.loads, lines):
                    samples = [recorded_sample(sample) for sample in row["samples"]]
                    self.recorded.append((squeeze(row["problem"]), samples))
            self.recorded.sort(key=lambda entry: -len(entry[0]))
        self.matches: dict[str, int | None] = {}
        self.rewind()

    def rewind(self) -> None:
        self.rng = random.Random(0)
        self.draws: Counter[int] = Counter()
        self.counts: Counter[str] = Counter()
        self.in_flight = self.peak = 0
        self.first = self.last = self.busy = 0.0

    def match(self, prompt: str) -> int | None:
        if not self.recorded:
            found = SYNTHETIC.search(prompt)
            return int(found[1]) if found else None
        if prompt not in self.matches:
            text = squeeze(prompt)
            hits = (i for i, (problem, _) in enumerate(self.recorded) if problem in text)
            self.matches[prompt] = next(hits, None)
        return self.matches[prompt]

    def sample(self, problem: int) -> Sample:
        draw = self.draws[problem]
        self.draws[problem] += 1
        if not self.recorded:
            return synthetic_sample(problem, draw)
        samples = self.recorded[problem][1]
        return samples[draw % len(samples)]

    async def complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        self.counts["requests"] += 1
        prompt = "\n".join(
            content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
            for content in (message["content"] or "" for message in body["messages"])
        )
        problem = self.match(prompt)
        if problem is None:
            self.counts["unmatched"] += 1
            samples = [Sample("This endpoint has no recording for that prompt.", 9)]
        else:
            samples = [self.sample(problem) for _ in range(body.get("n") or 1)]
            self.counts["samples"] += len(samples)
        reply = self.completion(body["model"], prompt, samples)
        tier = reply["service_tier"] = body.get("service_tier", "default")
        self.counts[f"{tier} input"] += reply["usage"]["prompt_tokens"]
        self.counts[f"{tier} output"] += reply["usage"]["completion_tokens"]
        with self.serving() as delay:
            if body.get("stream"):
                return await self.stream(request, reply, delay)
            await asyncio.sleep(delay)
        return web.json_response(reply)

    async def stream(self, request: web.Request, reply: dict[str, Any], delay: float) -> web.StreamResponse:
        def event(**fields: Any) -> bytes:
            return f"data: {json.dumps({**reply, 'usage': None, **fields})}\n\n".encode()

        text, chunks = reply["choices"][0]["message"]["content"], self.options.chunks
        response, end = (
            web.StreamResponse(headers={"Content-Type": "text/event-stream"}),
            time.monotonic() + delay,
        )
        await response.prepare(request)
        for number in range(chunks):
            await asyncio.sleep(max(end - time.monotonic(), 0) / (chunks - number))
            piece = text[len(text) * number // chunks : len(text) * (number + 1) // chunks]
            last = number == chunks - 1
            choice = {"index": 0, "delta": {"content": piece}, "finish_reason": "stop" if last else None}
            if last:
                usage = event(choices=[], usage=reply["usage"])
                await response.write_eof(event(choices=[choice]) + usage + b"data: [DONE]\n\n")
            else:
                await response.write(event(choices=[choice]))
        return response

    @contextmanager
    def serving(self) -> Iterator[float]:
        delay = self.options.latency * self.rng.uniform(1 - self.options.jitter, 1 + self.options.jitter)
        self.first = self.first or time.monotonic()
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            yield delay
        finally:
            self.in_flight -= 1
            self.busy += delay
            self.last = time.monotonic()

    def completion(self, model: str, prompt: str, samples: list[Sample]) -> dict[str, Any]:
        read, written = len(prompt) // 4, sum(sample.tokens for sample in samples)
        return {
            "id": f"chatcmpl-{self.counts['requests']}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [
                {
                    "index": index,
                    "finish_reason": "stop",
                    "message": {"role": "assistant", "content": sample.text},
                }
                for index, sample in enumerate(samples)
            ],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }

    async def stats(self, _: web.Request) -> web.Response:
        span = self.last - self.first
        return web.json_response(
            {
                **{"requests": 0, "samples": 0, "unmatched": 0},
                **self.counts,
                "peak_in_flight": self.peak,
                "mean_in_flight": self.busy / span if span > 0 else 0,
                "seconds": span,
            }
        )

    async def reset(self, _: web.Request) -> web.Response:
        self.rewind()
        return web.json_response({})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--recording", help="a .jsonl.gz file of recorded samples")
    parser.add_argument("--port", type=int, default=8901)
    parser.add_argument("--latency", type=float, default=0, help="mean seconds a reply takes")
    parser.add_argument("--jitter", type=float, default=0.5, help="the share by which that time varies")
    parser.add_argument("--chunks", type=int, default=1, help="the pieces of a streamed reply")
    options = parser.parse_args()

    endpoint = Endpoint(options)
    app = web.Application(client_max_size=32 << 20)
    app.add_routes(
        [
            web.post("/v1/chat/completions", endpoint.complete),
            web.get("/stats", endpoint.stats),
            web.post("/reset", endpoint.reset),
        ]
    )
    web.run_app(app, host="127.0.0.1", port=options.port, backlog=4096, access_log=None)


if __name__ == "__main__":
    main()
