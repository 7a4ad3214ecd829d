"""Solves that a request waits for: the served model's and the playground's. They draw afresh."""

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
from solver.engine.policy import method_named
from solver.engine.result import checked_problem
from solver.engine.solve import Solution, Solver
from solver.errors import InvalidInput
from solver.models import Endpoint

HEARTBEAT_SECONDS = 1.0
RETRY_AFTER = {"Retry-After": "5"}
_LOOK_SECONDS = 0.1

_lock = threading.Lock()
_waiting: set["LiveSolve"] = set()
_connections: dict[int, background.SharedConnection] = {}


class Busy(Exception):
    """Every place is taken."""


def places() -> int:
    """A solve holds a thread for minutes, and the pages need the other half."""
    return max(1, settings.KACE_WEB_THREADS // 2)


def default_endpoint(tree: Tree) -> Endpoint | None:
    """The solver that the tree last learned with, else the only endpoint."""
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
        f'Say which endpoint solves, as in "{reference}/{names[0]}". There are: {", ".join(names)}.'
    )


class LiveSolve:
    """Takes a place and starts at once. `close` stops the spending and frees the place."""

    def __init__(self, request: HttpRequest, content: engine.Tree, endpoint: Endpoint, problem: str) -> None:
        problem, solver = checked_problem(problem), Solver(content, method_named(content.policy.method))
        shared = _shared_connection(endpoint)
        # Waitress offers this. Under another server, a departure shows when a write fails.
        self._client_left: Callable[[], bool] = request.META.get("waitress.client_disconnected", bool)
        self._steps: SimpleQueue[Solution | None] = SimpleQueue()
        with _lock:
            if len(_waiting) >= places():
                raise Busy(f"The server is at its limit of {places()} solves at once. Try again shortly.")
            _waiting.add(self)
        self._outcome = background.submit(self._solve(solver, shared, problem))
        self._outcome.add_done_callback(lambda _: self._steps.put(None))

    def steps(self) -> Iterator[Solution | None]:
        """The solution so far at each step, and None as a heartbeat. Ends when the solve does."""
        last_word = time.monotonic()
        while not self._client_left():
            try:
                if (step := self._steps.get(timeout=_LOOK_SECONDS)) is None:
                    return
            except Empty:
                if time.monotonic() - last_word < HEARTBEAT_SECONDS:
                    continue
                step = None
            last_word = time.monotonic()
            yield step
        self.close()

    def solution(self) -> Solution | None:
        """After the last step. None if the client left; raises EndpointError if the endpoint failed."""
        try:
            return self._outcome.result()
        except CancelledError:
            return None

    def close(self) -> None:
        self._outcome.cancel()
        with _lock:
            _waiting.discard(self)

    async def _solve(self, solver: Solver, shared: background.SharedConnection, problem: str) -> Solution:
        def watch(solution: Solution) -> None:
            self._steps.put(replace(solution, attempts=[*solution.attempts], cards={**solution.cards}))

        async with shared.use() as ask:
            return await solver.solve(problem, ask, watch=watch)


def streamed(chunks: Iterator[str], solve: LiveSolve, content_type: str) -> StreamingHttpResponse:
    # Without the second header, nginx holds the heartbeats back.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_Body(chunks, solve), content_type=content_type, headers=headers)


class _Body:
    """A response's body, which Django closes. A generator that never started would not run its `finally`."""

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
