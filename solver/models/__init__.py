from solver.models.endpoints import Endpoint, Reply
from solver.models.jobs import Job, Lease, Reservation, Worker
from solver.models.problems import Addition, Dataset, Problem, ProblemChange, Split, WebhookVerdict
from solver.models.runs import Attempt, Claim, Doubt, Run, Snapshot, Trace
from solver.models.uploads import Upload, UploadPart

__all__ = [
    "Addition",
    "Attempt",
    "Claim",
    "Dataset",
    "Doubt",
    "Endpoint",
    "Job",
    "Lease",
    "Problem",
    "ProblemChange",
    "Reply",
    "Reservation",
    "Run",
    "Snapshot",
    "Split",
    "Trace",
    "Upload",
    "UploadPart",
    "WebhookVerdict",
    "Worker",
]
