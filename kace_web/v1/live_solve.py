"""Solves a problem during an HTTP request, for /v1 and the playground. Stored replies are not reused."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Self

from kace_web.server.pacing import pacing
from solver import endpoints, prices
from solver.engine import tree as engine
from solver.engine.llm.arriving import ArrivingReplies
from solver.engine.llm.calls import Ask, Completion, EndpointError, PartialReply, Request
from solver.engine.policy import method_named
from solver.engine.result import checked_problem
from solver.engine.solve import Solution, Solver
from solver.models import Endpoint, Snapshot

if TYPE_CHECKING:
    from solver.worker.live_pool import LivePool

RETRY_AFTER = {"Retry-After": "5"}
_KEPT_TREES = 32

# Only the server's event loop touches these.
_pools: dict[int, "LivePool"] = {}
_solving: set[asyncio.Task[Solution]] = set()


class TooManySolves(Exception):
    """The endpoint's queue is full."""


@dataclass(frozen=True)
class Plan:
    """What a problem is solved with. Without a method or classifier, the tree's method and the solver."""

    tree: engine.Tree
    solver: Endpoint
    classifier: Endpoint | None = None
    method: str = ""


@dataclass
class Usage:
    """All that was paid for. A call that was broken off counts with as much as had arrived."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0

    def add(self, endpoint: Endpoint, request: Request, reply: Completion) -> None:
        self.calls += 1
        self.input_tokens += reply.input_size(request)
        self.output_tokens += reply.output_size
        self.cost += prices.charge(endpoints.launch_settings(endpoint), request, reply).cost


# Stands between a solve and each of its calls. What it is given to send with also fills a Usage of its own.
Guard = Callable[
    ["LivePool", Request, Callable[[Request, Usage], Awaitable[Completion]]], Awaitable[Completion]
]


@lru_cache(_KEPT_TREES)
def frozen_tree(tree_hash: str) -> engine.Tree:
    """Kept, since reading a large tree takes longer than all else that we do for a request."""
    return Snapshot.load(tree_hash)


class LiveSolve:
    """A view makes it, which checks the input. On the event loop, `async with` starts it and stops it."""

    def __init__(self, plan: Plan, problem: str, context: str = "", guard: Guard | None = None) -> None:
        self._guard = guard
        self.problem, self.context = checked_problem(problem), context
        self.usage, self.arriving = Usage(), ArrivingReplies()
        self.on_step: Callable[[Solution], None] = lambda _: None
        self._endpoints = {"solver": plan.solver, "classifier": plan.classifier or plan.solver}
        self._connections = {role: endpoints.connection(one) for role, one in self._endpoints.items()}
        embedder = repr(self._connections["solver"])
        self._solver = _solver(_ByHash(plan.tree.hash, plan.tree), plan.method, embedder)
        import_module("solver.worker.live_pool")  # openai is slow to import, and would stall the loop

    async def __aenter__(self) -> Self:
        """Raises TooManySolves if the queue is full."""
        self._pools = {role: _pool(endpoint) for role, endpoint in self._endpoints.items()}
        pool = self._pools["solver"]
        if pool.is_full:
            raise TooManySolves(
                f'The queue for "{pool.endpoint}" is full, with {pool.solves:,} solves. Try again shortly.'
            )
        self._clients = {role: self._pools[role].client(one) for role, one in self._connections.items()}
        pool.solves += 1
        self.task = asyncio.create_task(self._solve())
        _solving.add(self.task)
        self.task.add_done_callback(self._leave_queue)
        return self

    async def __aexit__(self, *_: object) -> None:
        """Closes the calls in flight, which is what stops a model's server from writing on."""
        if self.task.cancel():
            await asyncio.wait([self.task])

    async def ends_within(self, seconds: float) -> bool:
        done, _ = await asyncio.wait([self.task], timeout=seconds)
        return bool(done)

    def _leave_queue(self, task: asyncio.Task[Solution]) -> None:
        self._pools["solver"].solves -= 1
        _solving.discard(task)

    async def _solve(self) -> Solution:
        async with self._pools["solver"].turn():
            ask = self.arriving.watching(self._ask)
            return await self._solver.solve(self.problem, ask, context=self.context, watch=self.on_step)

    async def _ask(self, request: Request) -> Completion:
        role = request.role if request.role in self._pools else "solver"
        pool = self._pools[role]
        return await pool.call(self._clients[role], request, pool.group, partial(self._pay, role))

    def _pay(self, role: str, request: Request, send: Ask) -> Awaitable[Completion]:
        counted = partial(self._send, self._endpoints[role], send)
        return self._guard(self._pools[role], request, counted) if self._guard else counted(request)

    async def _send(self, endpoint: Endpoint, send: Ask, request: Request, *also: Usage) -> Completion:
        arrived = request.partial or PartialReply()
        arrived.restart()
        try:
            reply = await send(replace(request, partial=arrived))
        except (EndpointError, asyncio.CancelledError) as error:
            if error.billed if isinstance(error, EndpointError) else arrived.sent:
                for usage in (self.usage, *also):
                    usage.add(endpoint, request, arrived.so_far())
            raise
        for usage in (self.usage, *also):
            usage.add(endpoint, request, reply)
        return reply


async def shut_down() -> None:
    """Gives the endpoints' slots back."""
    for task in _solving:
        task.cancel()
    await asyncio.gather(*_solving, return_exceptions=True)
    while _pools:
        await _pools.popitem()[1].close()
    _solver.cache_clear()


def _pool(endpoint: Endpoint) -> "LivePool":
    from solver.worker.live_pool import LivePool

    if endpoint.pk not in _pools:
        _pools[endpoint.pk] = LivePool(endpoint, pacing().turn)
    _pools[endpoint.pk].endpoint = endpoint
    return _pools[endpoint.pk]


@dataclass(frozen=True)
class _ByHash:
    hash: str
    tree: engine.Tree = field(compare=False)


@lru_cache(_KEPT_TREES)
def _solver(known: _ByHash, method: str, embedder: str) -> Solver:
    """Kept with its index of the cards. Their embeddings hold only for one `embedder`."""
    return Solver(known.tree, method_named(method or known.tree.policy.method))
