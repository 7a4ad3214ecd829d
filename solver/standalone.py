"""Use an exported tree from Python, with no database, server or Django. See docs/exports.md.

tree = load("tree.json")
model = tree.connect(base_url="http://127.0.0.1:11434/v1", model="qwen3")
print(model.solve("What is the sum of the divisors of 360?").answer)
"""

import asyncio
import warnings
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

from solver.engine.domains import domain_named
from solver.engine.export import Export, read_export
from solver.engine.files import read_file
from solver.engine.llm import addresses, background
from solver.engine.llm.calls import Ask, Connection, EndpointError, Fault
from solver.engine.policy import LOCKED_TIERS, method_named
from solver.engine.reading import Reading, card_context
from solver.engine.result import Result, checked_problem
from solver.engine.solve import Solver
from solver.engine.tree import ANY_DOMAIN
from solver.errors import InvalidInput

__all__ = ["ConnectedTree", "EndpointError", "ExportedTree", "InvalidInput", "Result", "load"]

T = TypeVar("T")


def load(path: str | Path) -> "ExportedTree":
    """Reads an exported tree. One that was edited by hand loads with a warning."""
    export = read_export(read_file(path))
    if export.edited:
        warnings.warn(export.edit_notice, stacklevel=2)
    return ExportedTree(export)


class ExportedTree:
    def __init__(self, export: Export) -> None:
        self._tree = export.tree
        self.name, self.version, self.hash = export.name, export.version, export.tree.hash
        self.domains, self.cards = export.tree.domains, export.tree.cards

    def __repr__(self) -> str:
        return f"<ExportedTree {self.name}@{self.version}, {len(self.cards)} cards>"

    def context(self, tier: str, domain: str) -> str:
        """The cards of a block, exactly as the solver's prompt shows them. Empty if it has none."""
        tiers = [stage.tier for stage in LOCKED_TIERS]
        if tier.upper() not in tiers:
            raise InvalidInput(f'There is no tier "{tier}". Choose from: {", ".join(tiers)}.')
        known = domain_named(domain, (*self.domains, ANY_DOMAIN))
        if known is None:
            raise InvalidInput(f'There is no domain "{domain}". Choose from: {", ".join(self.domains)}.')
        reading = method_named(self._tree.policy.method).reading or Reading()
        if reading.picker:
            raise InvalidInput(f"This tree picks cards for each problem by {reading.picker}, not by block.")
        return card_context(self._tree, reading.cards(self._tree, tier.upper(), known))

    def connect(
        self,
        *,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int = 8,
        method: str | None = None,
        **sampling: Any,
    ) -> "ConnectedTree":
        """`sampling`: temperature, max_tokens, reasoning_effort, extra_body, embedding_model, timeout.

        Without `api_key`, OPENAI_API_KEY is sent, but only to the URL that it belongs to.
        """
        url = addresses.tidy_url(base_url or addresses.environment_url() or "")
        if not url:
            raise InvalidInput("Give the endpoint's base URL, or set OPENAI_BASE_URL or OPENAI_API_KEY.")
        addresses.check_url(url)
        key = (addresses.environment_key(url) if api_key is None else api_key).strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The API key contains a non-ASCII or control character. Copy it again.")
        if concurrency < 1:
            raise InvalidInput("The concurrency must be at least 1.")
        solver = Solver(self._tree, method_named(method or self._tree.policy.method))
        connection = Connection(url, model, key, **sampling)
        return ConnectedTree(solver, background.SharedConnection(connection, concurrency))


class ConnectedTree:
    """A tree and a model. Threads and tasks may share it, and then share its concurrency."""

    def __init__(self, solver: Solver, shared: background.SharedConnection) -> None:
        self._solver, self._shared = solver, shared

    def solve(self, problem: str, *, subject: str = "") -> Result:
        """Also works while an event loop is running, as in a notebook."""
        return _wait(self._solve(checked_problem(problem), subject))

    async def asolve(self, problem: str, *, subject: str = "") -> Result:
        return await asyncio.wrap_future(background.submit(self._solve(checked_problem(problem), subject)))

    def solve_many(self, problems: Iterable[str]) -> list[Result | EndpointError]:
        """Results in order. A problem whose calls failed gets the error in its place, so no other is lost."""
        return _wait(self._solve_many(_checked_problems(problems)))

    async def asolve_many(self, problems: Iterable[str]) -> list[Result | EndpointError]:
        return await asyncio.wrap_future(background.submit(self._solve_many(_checked_problems(problems))))

    async def _solve(self, problem: str, subject: str) -> Result:
        async with self._shared.use() as ask:
            return Result.of(await self._solver.solve(problem, ask, subject=subject))

    async def _solve_many(self, problems: list[str]) -> list[Result | EndpointError]:
        outcomes: dict[int, Result | EndpointError] = {}
        waiting = enumerate(problems)

        async def solve_remaining(ask: Ask) -> None:
            for index, problem in waiting:
                try:
                    outcomes[index] = Result.of(await self._solver.solve(problem, ask))
                except EndpointError as error:
                    outcomes[index] = error
                    if error.fault is Fault.FATAL:
                        outcomes.update((unsent, error) for unsent, _ in waiting)

        async with self._shared.use() as ask, asyncio.TaskGroup() as group:
            for _ in range(min(self._shared.concurrency, len(problems))):
                group.create_task(solve_remaining(ask))
        return [outcomes[index] for index in range(len(problems))]


def _checked_problems(problems: Iterable[str]) -> list[str]:
    if isinstance(problems, str):
        raise InvalidInput("Give a list of problems, or call solve() for one.")
    return [checked_problem(problem) for problem in problems]


def _wait(work: Coroutine[Any, Any, T]) -> T:
    future = background.submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, a notebook would go on paying unseen.
