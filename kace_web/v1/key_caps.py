"""Holds a key to its caps. As in a job, each call reserves its worst case before it is sent."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from django.db import transaction

from kace_web.accounts import keys
from kace_web.models import Key
from kace_web.v1.live_solve import Plan, Usage
from solver import endpoints
from solver.engine.llm.calls import Completion, Request
from solver.engine.policy import method_named
from solver.errors import InvalidInput
from solver.jobs import caps
from solver.jobs.caps import Amount, Denial, Grant, Need
from solver.worker.database import Batcher, Database

if TYPE_CHECKING:
    from solver.worker.live_pool import LivePool
    from solver.worker.role_endpoint import RoleEndpoint

_POLL_SECONDS = 0.05
_SHORTEST_CALL = (100, 16)  # tokens read and written

# A key's id, and a call that asks for room, or what an ended call adds to its reservation. None
# changes nothing, and only waits for the changes before it.
_Change = tuple[int, Need | Amount] | None


class KeyCaps:
    """One for each server process. Reservations are in the keys' rows, so caps hold across processes."""

    def __init__(self, database: Database) -> None:
        self._changes = Batcher(database, self._store, urgent=True)
        self._in_flight: Counter[int] = Counter()
        self._lines: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._endpoints: dict[LivePool, RoleEndpoint] = {}

    def admit(self, key: Key, plan: Plan) -> None:
        """Refuses, before anything is paid, a request whose first attempts cannot fit."""
        used = [endpoints.launch_settings(each) for each in (plan.solver, plan.classifier) if each]
        unpriced = [each["name"] for each in used if not endpoints.is_priced(each)]
        if key.max_cost is not None and unpriced:
            raise InvalidInput(
                f'The key "{key}" has a cap on money, and "{unpriced[0]}" has no prices. '
                "An admin can enter them."
            )
        calls = method_named(plan.method).stages[0].attempts
        least = Need(Amount(calls, 0, calls * endpoints.cost(used[0], *_SHORTEST_CALL)))
        if caps.decide(key.caps, key.used, least, bool(self._in_flight[key.pk])) is Denial.EXHAUSTED:
            raise keys.CapReached(key)

    async def pay(
        self,
        key: Key,
        pool: "LivePool",
        request: Request,
        send: Callable[[Request, Usage], Awaitable[Completion]],
    ) -> Completion:
        """`send` adds what the call was billed for to the Usage that it is given."""
        endpoint, spent = self._endpoint(pool), Usage()
        grant = await self._reserve(key, need := endpoint.need(request))
        try:
            reply = await send(request := replace(request, limit=grant.limit), spent)
        finally:
            self._settle(key, grant, spent)
        endpoint.learn_from(request, reply, spent.cost)
        if (grant.limit or 0) < need.wanted and endpoint.was_cut_by_limit(request, reply):
            raise keys.CapReached(key)
        return reply

    async def close(self) -> None:
        """Waits until what the last calls cost is stored."""
        for _ in range(2):  # a reservation that nobody waits for any more is given back in the next write
            await self._changes.submit(None)
        self._lines.clear()
        self._endpoints.clear()

    def _endpoint(self, pool: "LivePool") -> "RoleEndpoint":
        from solver.worker.role_endpoint import RoleEndpoint  # openai is slow to import

        launched = endpoints.launch_settings(pool.endpoint)
        if pool not in self._endpoints or self._endpoints[pool].launched != launched:
            self._endpoints[pool] = RoleEndpoint(pool, launched)
        return self._endpoints[pool]

    async def _reserve(self, key: Key, need: Need) -> Grant:
        line = self._lines[key.pk]
        grant = Denial.WAIT if line.locked() else await self._ask(key, need)
        if grant is Denial.WAIT:
            async with line:
                while (grant := await self._ask(key, need)) is Denial.WAIT:
                    await asyncio.sleep(_POLL_SECONDS)
        if not isinstance(grant, Grant):
            raise keys.CapReached(key)
        return grant

    async def _ask(self, key: Key, need: Need) -> Grant | Denial | None:
        asked = self._changes.submit((key.pk, need))

        def give_back(_: object) -> None:
            if not asked.exception() and isinstance(grant := asked.result(), Grant):
                self._settle(key, grant, Usage())

        try:
            return await asyncio.shield(asked)
        except asyncio.CancelledError:
            asked.add_done_callback(give_back)
            raise

    def _settle(self, key: Key, grant: Grant, spent: Usage) -> None:
        self._changes.submit((key.pk, Amount(spent.calls - 1, 0, spent.cost - grant.reserved.cost)))

    def _store(self, changes: Sequence[_Change]) -> list[Grant | Denial | None]:
        in_flight = self._in_flight.copy()
        with transaction.atomic():
            locked = {pk: keys.locked(pk) for pk in sorted({each[0] for each in changes if each})}
            results = [_apply(locked[each[0]], each[1], in_flight) if each else None for each in changes]
            for key in locked.values():
                keys.save_use(key)
        self._in_flight = in_flight
        return results


def _apply(key: Key, change: Need | Amount, in_flight: Counter[int]) -> Grant | Denial | None:
    if isinstance(change, Amount):
        keys.count(key, change)
        in_flight[key.pk] -= 1
        return None
    grant = caps.decide(key.caps, key.used, change, bool(in_flight[key.pk]))
    if isinstance(grant, Grant):
        keys.count(key, grant.reserved)
        in_flight[key.pk] += 1
    return grant
