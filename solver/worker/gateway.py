"""The way from a job to a model: the stored reply, else the same call in flight, else a new call."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from solver import endpoints
from solver.engine.llm.calls import Completion, EndpointError, Fault, Halted, Request
from solver.engine.llm.rate_limiter import Lane
from solver.errors import InvalidInput
from solver.jobs import caps, lifecycle, replies
from solver.jobs.caps import Amount, Grant, caps_of
from solver.models import Endpoint, Job
from solver.worker.database import Batcher, Database
from solver.worker.stations import Station

# What is reserved for a reply of unknown size. Short replies come back first, so it fades slowly.
_LONG_REPLY = 32_000
_FADES_AFTER = 10


class Gateway:
    """One for each worker."""

    def __init__(self, worker: str, database: Database) -> None:
        self.worker = worker
        self.database = database
        self.stations: dict[int, Station] = {}
        self.flights: dict[str, asyncio.Future[Completion | None]] = {}
        self.lookups = Batcher(database, replies.look_up)
        self.purchases = Batcher(database, partial(replies.store, worker))
        self.reservations = Batcher(database, partial(caps.reserve, worker))

    def station(self, endpoint: Endpoint) -> Station:
        if endpoint.pk not in self.stations:
            self.stations[endpoint.pk] = Station(self.worker, endpoint, self.database)
        self.stations[endpoint.pk].endpoint = endpoint
        return self.stations[endpoint.pk]

    async def close(self) -> None:
        for station in self.stations.values():
            await station.close()


class Route:
    """How one job reaches one endpoint."""

    def __init__(self, station: Station, launched: dict[str, Any]) -> None:
        self.station = station
        # Reserving only for calls that are next in line keeps the guesses fresh.
        self.reserving = asyncio.Semaphore(station.endpoint.concurrency + 8)
        self._replies = self._longest = 0
        self.renew(launched)

    def renew(self, launched: dict[str, Any]) -> None:
        self.launched = launched
        self.line = self.station.line(endpoints.connection(self.station.endpoint, launched))

    def amount(self, input_tokens: int, output_tokens: int) -> Amount:
        return Amount(
            1, input_tokens + output_tokens, endpoints.cost(self.launched, input_tokens, output_tokens)
        )

    def expected(self, request: Request) -> Amount:
        guess = max(self._longest, _LONG_REPLY * _FADES_AFTER // (_FADES_AFTER + self._replies))
        return self.amount(request.size // 2, self.launched["max_tokens"] or guess)

    def spent(self, request: Request, completion: Completion) -> Amount:
        self._replies += 1
        self._longest = max(self._longest, completion.output_size)
        return self.amount(completion.input_size(request), completion.output_size)


class Account:
    """One job's use of the gateway: its endpoints, its caps, and whether it is halted."""

    def __init__(self, gateway: Gateway, job: Job) -> None:
        self.gateway = gateway
        self.job = job
        self.lane = Lane()
        self._routes: dict[str, Route] = {}
        self._capped = False
        self._unreserved = 0

    def update(self, job: Job, current: dict[int, Endpoint]) -> None:
        """Takes in the rows as they are now. Raises InvalidInput if the job cannot go on with them."""
        self.job, was_capped, self._capped = job, self._capped, bool(caps_of(job))
        if self._capped and not was_capped:
            self._empty_queues()  # those calls come back with a reservation
        for role, launched in job.endpoints.items():
            endpoint = current.get(launched["id"])
            if endpoint is None or endpoint.epoch != launched["epoch"]:
                raise InvalidInput(f'The model behind "{launched["name"]}" was changed while this job ran.')
            station = self.gateway.station(endpoint)
            if role in self._routes:
                self._routes[role].renew(launched)
            else:
                self._routes[role] = Route(station, launched)

    def route(self, role: str) -> Route:
        return self._routes[lifecycle.role_playing(self.job, role)]

    def halt(self) -> None:
        self.lane.halted.set()
        self._empty_queues()

    def _empty_queues(self) -> None:
        for route in self._routes.values():
            route.station.throttle.turn_away(self.lane)

    async def pause(self, notice: str) -> None:
        if not self.lane.halted.is_set():
            self.halt()
            await self.gateway.database.run(lifecycle.pause, Job(pk=self.job.pk), notice)

    async def ask(
        self, request: Request, *, seed: int, repeat: int = 0, run_id: int | None = None
    ) -> Completion:
        self.lane.check()
        route, flights = self.route(request.role), self.gateway.flights
        key = replies.reply_key(route.launched, request, repeat, seed)
        while key in flights:
            if joined := await asyncio.shield(flights[key]):
                return joined
        flights[key] = asyncio.get_running_loop().create_future()
        completion = None
        try:
            completion = await self.gateway.lookups.submit(key)
            if completion is None and self._capped:
                async with route.reserving:
                    completion = await self._buy(
                        route, request, key, run_id, await self._reserve(route, request)
                    )
            elif completion is None:
                self._unreserved += 1
                try:
                    completion = await self._buy(route, request, key, run_id, None)
                finally:
                    self._unreserved -= 1
            return completion
        finally:
            flights.pop(key).set_result(completion)

    async def _reserve(self, route: Route, request: Request) -> Amount:
        while self._unreserved:  # sent before there was a cap, and not counted until they are stored
            await self.lane.sleep(0.2)
        while True:
            self.lane.check()
            amount = route.expected(request)
            grant = await self.gateway.reservations.submit((self.job.pk, amount))
            if grant is Grant.GRANTED:
                return amount
            if grant is Grant.EXHAUSTED:
                await self.pause(caps.NOTICE)
            await self.lane.sleep(0.2)

    async def _buy(
        self, route: Route, request: Request, key: str, run_id: int | None, reserved: Amount | None
    ) -> Completion:
        gateway, line = self.gateway, route.line
        try:
            completion = await route.station.call(line, request, self.lane)
        except (EndpointError, Halted) as error:
            if isinstance(error, EndpointError) and error.fault is Fault.FATAL:
                await self.pause(f"{route.launched['name']}: {error}")
                error = Halted()
            if reserved:
                await gateway.database.run(caps.release, gateway.worker, self.job.pk, reserved)
            raise error from None
        spent = route.spent(request, completion)
        purchase = replies.Purchase(replace(completion, key=key), self.job.pk, run_id, spent, reserved)
        completion = await gateway.purchases.submit(purchase)
        await route.station.remember_refusals(line[0])
        return completion
