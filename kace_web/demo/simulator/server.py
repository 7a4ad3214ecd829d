"""Serves a model on loopback, in a thread, in OpenAI's format."""

import asyncio
import random
import re
import threading
import zlib
from typing import Any, Self

from aiohttp import web

from kace_web.demo.simulator.model import SimulatedModel

NAME = "simulated"
_DIMENSIONS = 256


class SimulatedEndpoint:
    def __init__(self, latency: float = 0, port: int = 0) -> None:
        self.model = SimulatedModel()
        self.latency = latency
        self.port = port
        self.calls = 0
        self.url = ""
        self._loop = asyncio.new_event_loop()

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, name="simulated model", daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _listen(self) -> None:
        app = web.Application(client_max_size=32 << 20)
        app.router.add_post("/v1/chat/completions", self.complete)
        app.router.add_post("/v1/embeddings", self.embed)
        app.router.add_get("/v1/models", self.models)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()
        except OSError:
            await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def complete(self, request: web.Request) -> web.StreamResponse:
        prompt = "\n".join(message["content"] for message in (await request.json())["messages"])
        self.calls += 1
        await asyncio.sleep(self.latency * random.uniform(0.5, 1.5))
        return web.json_response(completion(prompt, self.model.reply(prompt)))

    async def embed(self, request: web.Request) -> web.Response:
        self.calls += 1
        vector = [0] * _DIMENSIONS
        for word in re.findall(r"[a-z]{4,}", (await request.json())["input"].lower()):
            vector[zlib.crc32(word[:6].encode()) % _DIMENSIONS] += 1
        return web.json_response({"data": [{"embedding": vector}], "usage": {"prompt_tokens": sum(vector)}})

    async def models(self, _: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": NAME, "object": "model"}]})


def completion(prompt: str, text: str | None, finish: str = "stop") -> dict[str, Any]:
    return {
        "model": NAME,
        "choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text or "") // 4},
    }
