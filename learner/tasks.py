"""A Celery task for each kind of job, such as `kace.learning` for rounds. It runs the job's script."""

from celery import shared_task

from learner.job_kinds import JOB_KINDS, JobKind
from solver.jobs.dispatch import script_task
from solver.tasks import run_on_event_loop


def _register(kind: JobKind) -> None:
    @shared_task(name=script_task(kind.name))
    def run_script(job_id: int) -> None:
        run_on_event_loop(lambda runtime: runtime.run_script(job_id, kind.script))


for _kind in JOB_KINDS.values():
    _register(_kind)
