"""Deletes old jobs and prunes old replies, or says what that would do."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from kace_web.storage import deleting, pruning
from solver.errors import InvalidInput

DEFAULT_DAYS, MAX_DAYS = 90, 36_500


@dataclass(frozen=True)
class Cleaning:
    before: datetime
    deletion: deleting.Deletion
    jobs_kept: int
    pruning: pruning.Pruning

    @property
    def size(self) -> int:
        return self.deletion.size + self.pruning.size


def days_ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)


def clean(before: datetime, *, jobs: bool, replies: bool, preview: bool) -> Cleaning:
    if not (jobs or replies):
        raise InvalidInput("Choose jobs, replies or both.")
    job_ids, jobs_kept = deleting.old_jobs(before) if jobs else ([], 0)
    deletion = deleting.preview(job_ids)
    # Replies first: once its job is deleted, a reply could be taken for an unfinished job's.
    pruned = (pruning.preview if preview else pruning.prune)(before) if replies else pruning.Pruning()
    if not preview:
        deleting.delete_jobs(job_ids)
    return Cleaning(before, deletion, jobs_kept, pruned)
