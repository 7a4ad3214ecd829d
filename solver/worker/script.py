"""What a job does is a script: `async def script(script: Script)`, named in `KACE_JOB_SCRIPTS`.

One worker runs it at a time. After a pause or a crash it runs again from the top, so each of its writes
must be harmless to repeat. Its model calls are free the second time.
"""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from django.db import transaction
from django.db.models import F

from solver.engine.llm.calls import Completion, Halted, Request
from solver.jobs import lifecycle
from solver.models import Job, Run
from solver.worker.database import Database

if TYPE_CHECKING:
    # Pages import the scripts' modules, and should not wait for openai.
    from solver.worker.gateway import Account

P = ParamSpec("P")
T = TypeVar("T")


class Script:
    def __init__(
        self, account: "Account", database: Database, progress: Callable[[], Awaitable[None]]
    ) -> None:
        self._account = account
        self._database = database
        self._progress = progress

    @property
    def job(self) -> Job:
        return self._account.job

    def model(self, role: str) -> str:
        return lifecycle.endpoint_for(self.job, role)["model"]

    async def ask(self, request: Request, *, seed: int = 0) -> Completion:
        return await self._account.ask(request, seed=self.job.seed + seed)

    async def read(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a function that queries the database, away from the event loop."""
        self._account.lane.check()
        return await self._database.run(function, *args, **kwargs)

    async def write(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `read`, in a transaction that happens only if this worker still holds the running job."""

        @transaction.atomic
        def while_held() -> T:
            held = Job.objects.filter(
                pk=self.job.pk, state=Job.State.RUNNING, worker=self._account.gateway.worker
            )
            if not held.select_for_update(no_key=True).values_list("pk"):
                raise Halted
            return function(*args, **kwargs)

        return await self.read(while_held)

    async def announce(self, phase: str) -> None:
        await self.write(Job.objects.filter(pk=self.job.pk).update, phase=phase)

    async def runs_finished(self) -> None:
        """Waits while the workers solve every run that the job has started."""
        unfinished = Run.objects.filter(job_id=self.job.pk, total__gt=F("solved") + F("failed"))
        while await self.read(unfinished.exists):
            await self._progress()
