"""Deletes jobs that have ended, with their runs, traces and attempts. Their replies stay, to be reused."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Sum

from cards.models import Batch
from kace_web.storage import evidence
from kace_web.storage.sizes import table_size
from learner.models import Comparison, Evaluation
from solver.bulk import chunks
from solver.errors import Conflict
from solver.jobs.tallies import Tally
from solver.models import Attempt, Dataset, Job, Run, Trace
from solver.storage import files

_TRACES_AT_ONCE = 500
_BEING_DELETED = "This job is partly deleted. Delete it again to finish."


@dataclass(frozen=True)
class Deletion:
    jobs: int = 0
    traces: int = 0
    size: int = 0


def old_jobs(before: datetime) -> tuple[list[int], int]:
    """Those that ended before then and may be deleted, and how many others are kept as evidence."""
    ended = Job.objects.exclude(state__in=Job.UNFINISHED).filter(finished__lt=before)
    ids, kept = list(ended.order_by("pk").values_list("pk", flat=True)), evidence.jobs(ended)
    free = [pk for pk in ids if pk not in kept]
    return free, len(ids) - len(free)


def refusal(job: Job) -> str:
    """Empty if the job may be deleted."""
    if job.unfinished:
        return f"Job {job.pk} has not ended. Cancel it first."
    reason = evidence.jobs(Job.objects.filter(pk=job.pk)).get(job.pk)
    return f"Job {job.pk} is kept, because {reason}." if reason else ""


def preview(job_ids: Sequence[int]) -> Deletion:
    traces = calls = 0
    for part in chunks(job_ids):
        runs = Run.objects.filter(job__in=part)
        traces += runs.aggregate(count=Sum("total", default=0))["count"]
        calls += sum(Tally.of(run).total.calls for run in runs.only("tally"))
    return Deletion(len(job_ids), traces, traces * table_size(Trace)[0] + calls * table_size(Attempt)[0])


def delete_job(job: Job) -> None:
    _delete(job.pk)
    transaction.on_commit(files.shrink)


def delete_jobs(job_ids: Sequence[int]) -> None:
    for pk in job_ids:
        _delete(pk)
    transaction.on_commit(files.shrink)


def _delete(pk: int) -> None:
    if not _begin(pk):
        return
    for run in list(Run.objects.filter(job=pk).values_list("pk", flat=True)):
        while ids := list(Trace.objects.filter(run=run).values_list("pk", flat=True)[:_TRACES_AT_ONCE]):
            with files.one_of_many_writes():
                _check_not_cited(pk, ids)
                Trace.objects.filter(pk__in=ids).only("pk").delete()
    _finish(pk)


def _check_not_cited(pk: int, trace_ids: list[int]) -> None:
    if evidence.traces().filter(pk__in=trace_ids).exists():
        raise Conflict(f"A card was just written from a trace of job {pk}, so the rest of that job is kept.")


@transaction.atomic
def _begin(pk: int) -> bool:
    """Leaves a cancelled job that solved nothing, so that no result is worked out from half of its traces."""
    job = Job.objects.select_for_update(no_key=True).filter(pk=pk).first()
    if job is None:
        return False
    if message := refusal(job):
        raise Conflict(message)
    for round_ in job.rounds.all():
        Batch.objects.filter(tree=round_.tree_id, round_number=round_.number).delete()
    job.rounds.all().delete()
    job.runs.update(solved=0, failed=0, tally={}, card_reads={}, report=None)
    Comparison.objects.filter(job=job).update(result=None, graded="")
    Job.objects.filter(pk=pk).update(state=Job.State.CANCELLED, notice=_BEING_DELETED)
    return True


@transaction.atomic
def _finish(pk: int) -> None:
    if job := Job.objects.select_for_update().filter(pk=pk).first():
        looks = Counter(Evaluation.objects.filter(run__job=job).values_list("dataset", "split"))
        # A split's count of uses warns against tuning to it, so deleting must not lower that.
        for (dataset_id, split), count in sorted(looks.items()):
            dataset = Dataset.objects.select_for_update(no_key=True).get(pk=dataset_id)
            dataset.deleted_evaluations[split] = dataset.deleted_evaluations.get(split, 0) + count
            dataset.save(update_fields=["deleted_evaluations"])
        job.delete()
