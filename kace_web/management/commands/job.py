import sys
from typing import Annotated

from django_typer.management import command
from typer import Argument

from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow, say
from kace_web.management.results import show_result
from kace_web.storage import deleting
from learner.teaching import rounds
from solver.errors import Conflict, NotFound
from solver.jobs import lifecycle
from solver.jobs.caps import Caps, caps_of
from solver.models import Job

Number = Annotated[int, Argument(min=1, max=2**62, help="The job's number, from `kace job list`.")]


class Command(KaceCommand):
    help = "List, pause, resume, cancel and delete jobs."

    @command("list")
    def list_jobs(self) -> None:
        """The newest 50."""
        rows = [
            (job.pk, "failed" if job.failed else job.state, job.calls_paid, job.title, job.notice)
            for job in Job.objects.defer("arguments").order_by("-pk")[:50]
        ]
        printing.print_table(["Job", "State", "Calls paid", "Title", "Notice"], rows)

    @command()
    def pause(self, number: Number) -> None:
        """Send no more calls. Replies in flight are still stored."""
        if not lifecycle.pause(_find(number), f"Paused at the {ACTOR}."):
            raise Conflict(f"Job {number} is not running.")

    @command()
    def resume(
        self,
        number: Number,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
    ) -> None:
        """Go on with a paused job, or with a round that waits for review, and work on it here."""
        job = _find(number)
        lifecycle.resume(job, Caps(max_calls, max_tokens, max_cost).over(caps_of(job)))
        if job.state == Job.State.WAITING:
            rounds.continue_round(job.rounds.latest("pk"), ACTOR)
            say("Continuing. Undecided proposals stay pending: the solver does not read them.")
        _finish(_find(number))

    @command()
    def cancel(self, number: Number) -> None:
        """End a job. Unlike a paused one, it cannot be resumed."""
        lifecycle.cancel(job := _find(number), ACTOR)
        print(f"Job {number} is cancelled. {job.reuse_note}")

    @command()
    def delete(self, number: Number) -> None:
        """Delete a job that has ended, with its results, unless it is evidence. Its replies stay."""
        deleting.delete_job(_find(number))
        print(f"Job {number} is deleted.")

    @command()
    def retry(self, number: Number) -> None:
        """Solve again the problems that the endpoint or the grader failed on."""
        job = _find(number)
        if not lifecycle.retry_failed(job):
            raise Conflict(f"Job {number} has no failed problems.")
        _finish(job)


def _finish(job: Job) -> None:
    status = follow(job)
    show_result(job)
    sys.exit(status)


def _find(number: int) -> Job:
    if job := Job.objects.filter(pk=number).first():
        return job
    raise NotFound(f"There is no job {number}.")
