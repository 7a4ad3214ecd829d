"""Solves a problem during an HTTP request, for /v1 and the playground. Stored replies are not reused."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from queue import Empty, SimpleQueue

from django.conf import settings
from django.http import HttpRequest, StreamingHttpResponse

from cards.models import Tree
from solver import endpoints
from solver.engine import tree as engine
from solver.engine.llm import background
from solver.engine.llm.arriving import ArrivingReplies
from solver.engine.policy import method_named
from solver.engine.result import checked_problem
from solver.engine.solve import Solution, Solver
from solver.errors import InvalidInput
from solver.models import Endpoint

HEARTBEAT_SECONDS = 1.0
RETRY_AFTER = {"Retry-After": "5"}
_POLL_SECONDS = 0.1

_lock = threading.Lock()
_active_solves: set["LiveSolve"] = set()
_connections: dict[int, background.SharedConnection] = {}


class TooManySolves(Exception):
    """The limit on concurrent solves has been reached."""


def max_concurrent_solves() -> int:
    """Half of the web threads: a solve blocks one for minutes, and pages need the rest."""
    return max(1, settings.KACE_WEB_THREADS // 2)


def default_endpoint(tree: Tree) -> Endpoint | None:
    """The solver endpoint of the tree's latest training run, or else the only endpoint if there is one."""
    launches = tree.runs.filter(training=True).order_by("-run").values_list("run__job__endpoints", flat=True)
    learned_with = (launches.first() or {}).get("solver", {}).get("id")
    if learned_with and (endpoint := Endpoint.objects.filter(pk=learned_with).first()):
        return endpoint
    some = list(Endpoint.objects.all()[:2])
    return some[0] if len(some) == 1 else None


def endpoint_for(tree: Tree, reference: str) -> Endpoint:
    if endpoint := default_endpoint(tree):
        return endpoint
    names = list(Endpoint.objects.order_by("name").values_list("name", flat=True)[:20])
    if not names:
        raise InvalidInput("There is no endpoint to solve with. An admin can add one.")
    raise InvalidInput(
        f'Add an endpoint to the model name, as in "{reference}/{names[0]}". Endpoints: {", ".join(names)}.'
    )


class LiveSolve:
    """Starts solving at once, within the concurrency limit. `close` cancels it and frees its slot."""

    def __init__(self, request: HttpRequest, content: engine.Tree, endpoint: Endpoint, problem: str) -> None:
        problem, solver = checked_problem(problem), Solver(content, method_named(content.policy.method))
        shared = _shared_connection(endpoint)
        # Only Waitress provides this. Other servers notice a disconnect when a write fails.
        self._client_disconnected: Callable[[], bool] = request.META.get("waitress.client_disconnected", bool)
        self._steps: SimpleQueue[Solution | None] = SimpleQueue()
        self.arriving = ArrivingReplies()
        with _lock:
            if len(_active_solves) >= max_concurrent_solves():
                limit = max_concurrent_solves()
                raise TooManySolves(
                    f"The server is at its limit of {limit} solves at once. Try again shortly."
                )
            _active_solves.add(self)
        self._future = background.submit(self._solve(solver, shared, problem))
        self._future.add_done_callback(lambda _: self._steps.put(None))

    def steps(self, heartbeat: float | None = None) -> Iterator[Solution | None]:
        """Yields the partial solution after each step, or None as a heartbeat, until the solve ends."""
        last_yield = time.monotonic()
        while not self._client_disconnected():
            try:
                if (step := self._steps.get(timeout=_POLL_SECONDS)) is None:
                    return
            except Empty:
                if time.monotonic() - last_yield < (heartbeat or HEARTBEAT_SECONDS):
                    continue
                step = None
            last_yield = time.monotonic()
            yield step
        self.close()

    def solution(self) -> Solution | None:
        """Call after `steps` ends. Returns None if the client disconnected. May raise EndpointError."""
        try:
            return self._future.result()
        except CancelledError:
            return None

    def close(self) -> None:
        self._future.cancel()
        with _lock:
            _active_solves.discard(self)

    async def _solve(self, solver: Solver, shared: background.SharedConnection, problem: str) -> Solution:
        def watch(solution: Solution) -> None:
            self._steps.put(replace(solution, attempts=[*solution.attempts], cards={**solution.cards}))

        async with shared.use() as ask:
            return await solver.solve(problem, self.arriving.watching(ask), watch=watch)


def streamed(chunks: Iterator[str], solve: LiveSolve, content_type: str) -> StreamingHttpResponse:
    # Without the second header, nginx buffers the heartbeats.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_ClosingBody(chunks, solve), content_type=content_type, headers=headers)


class _ClosingBody:
    """Closes the solve with the response. A generator's `finally` would not run if it never started."""

    def __init__(self, chunks: Iterator[str], solve: LiveSolve) -> None:
        self._chunks, self.close = chunks, solve.close

    def __iter__(self) -> Iterator[str]:
        return self._chunks


def _shared_connection(endpoint: Endpoint) -> background.SharedConnection:
    wanted = background.SharedConnection(
        endpoints.connection(endpoint), endpoint.concurrency, endpoint.adaptations
    )
    with _lock:
        known = _connections.get(endpoint.pk)
        if not known or (known.connection, known.concurrency) != (wanted.connection, wanted.concurrency):
            known = _connections[endpoint.pk] = wanted
        return known
