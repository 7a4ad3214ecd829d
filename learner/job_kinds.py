"""The kinds of job. Each owns its options with their defaults, its script and its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from learner import plans
from learner.measuring import comparisons, effect_jobs, evaluations, trial_results, trials
from learner.models import Measurement, Round, Trial
from learner.options import Options
from learner.paper import reproduction
from learner.teaching import filing, rounds, task_suggestion
from learner.teaching.task_suggestion import SuggestedTask
from solver.datasets.imports import jobs as import_jobs
from solver.grading import regrading
from solver.grading.regrading import Regraded
from solver.models import Job, Run
from solver.worker.script import ScriptFunction


@dataclass(frozen=True)
class EvaluatedRun:
    run: Run | None  # None until it has started
    pilot: bool


@dataclass(frozen=True)
class LearnedRounds:
    rounds: QuerySet[Round]


@dataclass(frozen=True)
class ComparedArms:
    rows: list[dict[str, Any]]
    caveat: str = ""


@dataclass(frozen=True)
class TriedChanges:
    trials: list[Trial]


@dataclass(frozen=True)
class MeasuredCards:
    measurement: Measurement | None  # None until it has started


@dataclass(frozen=True)
class FiledCards:
    tree: int


JobResult = (
    EvaluatedRun
    | LearnedRounds
    | ComparedArms
    | TriedChanges
    | MeasuredCards
    | FiledCards
    | Regraded
    | SuggestedTask
    | import_jobs.ImportResult
)


@dataclass(frozen=True)
class JobKind:
    name: str
    options: Options
    script: ScriptFunction
    result: Callable[[Job], JobResult]
    compares_arms: bool = False


LEARNING = JobKind(
    rounds.KIND, plans.ROUND_OPTIONS, rounds.script, lambda job: LearnedRounds(job.rounds.all())
)
EVALUATION = JobKind(
    evaluations.KIND,
    plans.SELECTION_OPTIONS,
    evaluations.script,
    lambda job: EvaluatedRun(job.runs.first(), bool(job.arguments["pilot"])),
)
COMPARISON = JobKind(
    comparisons.KIND,
    plans.SELECTION_OPTIONS,
    comparisons.script,
    lambda job: ComparedArms(comparisons.result(job)),
    compares_arms=True,
)
TRIAL = JobKind(
    trials.KIND,
    trials.OPTIONS,
    trials.script,
    lambda job: TriedChanges(trial_results.up_to_date(job.trials.all())),
)
EFFECTS = JobKind(
    effect_jobs.KIND,
    effect_jobs.OPTIONS,
    effect_jobs.script,
    lambda job: MeasuredCards(job.measurements.first()),
)
REPRODUCTION = JobKind(
    reproduction.KIND,
    reproduction.OPTIONS,
    reproduction.script,
    lambda job: ComparedArms(reproduction.result(job), reproduction.CAVEAT),
    compares_arms=True,
)
FILING = JobKind(filing.KIND, {}, filing.script, lambda job: FiledCards(job.arguments["tree"]))
REGRADING = JobKind(regrading.KIND, {}, regrading.script, regrading.result)
SUGGESTION = JobKind(task_suggestion.KIND, {}, task_suggestion.script, task_suggestion.result)
IMPORT = JobKind(import_jobs.KIND, {}, import_jobs.script, import_jobs.result)

JOB_KINDS = {
    kind.name: kind
    for kind in (
        LEARNING,
        EVALUATION,
        COMPARISON,
        TRIAL,
        EFFECTS,
        REPRODUCTION,
        FILING,
        REGRADING,
        SUGGESTION,
        IMPORT,
    )
}
COMPARING_KINDS = [kind.name for kind in JOB_KINDS.values() if kind.compares_arms]


def result_of(job: Job) -> JobResult:
    return JOB_KINDS[job.kind].result(job)


def compared_arms(job: Job) -> ComparedArms:
    """The result of a job of one of the COMPARING_KINDS."""
    result = result_of(job)
    assert isinstance(result, ComparedArms)
    return result
