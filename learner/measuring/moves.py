"""What has been measured about moving a label from one deployment to another."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from cards.models import Deployment
from learner.measuring import reports
from solver import endpoints
from solver.jobs import lifecycle, runs
from solver.models import Run

_RUNS_CONSULTED = 50


@dataclass(frozen=True)
class MeasuredMove:
    """`difference` is the new deployment's accuracy less the old one's, on the problems that both solved."""

    before: Run
    after: Run
    difference: dict[str, Any]

    @property
    def problems(self) -> str:
        return f"{self.after.evaluation.dataset} ({self.after.evaluation.split})"

    @property
    def arms(self) -> list[dict[str, Any]]:
        return [reports.report(self.before), reports.report(self.after)]


def measured(old: Deployment, new: Deployment) -> MeasuredMove | None:
    """From the latest evaluations of both on one set. Held-out sets come first, then arms of one job."""
    befores = _evaluations_of(old)
    pairs = [
        (before, after)
        for after in (_evaluations_of(new) if befores else ())
        for before in befores
        if before.pk != after.pk and _set_of(before) == _set_of(after)
    ]
    pairs.sort(key=lambda pair: (pair[0].evaluation.split == "train", pair[0].job_id != pair[1].job_id))
    for before, after in pairs:
        stamps = tuple(reports.statistics_of(run)["stamp"] for run in (before, after))
        if difference := _difference(before, after, stamps):
            return MeasuredMove(before, after, difference)
    return None


def _set_of(run: Run) -> tuple[int, str]:
    return run.evaluation.dataset_id, run.evaluation.split


def _evaluations_of(deployment: Deployment) -> list[Run]:
    """Its finished runs, newest first, by the same models as it has now."""
    if not (solver := deployment.solver):
        return []
    wanted = {"solver": solver, "classifier": deployment.classifier or solver}
    found = (
        Run.objects.filter(tree_run__version=deployment.version_id, method=deployment.method, solved__gt=0)
        .filter(evaluation__isnull=False)
        .exclude(pk__in=runs.unfinished().values("pk"))
        .select_related("job", "evaluation__dataset")
        .order_by("-pk")
    )
    return [
        run
        for run in found[:_RUNS_CONSULTED]
        if all(
            endpoints.replies_alike(lifecycle.endpoint_of_run(run, role), endpoints.launch_settings(endpoint))
            for role, endpoint in wanted.items()
        )
    ]


@lru_cache(maxsize=64)
def _difference(before: Run, after: Run, stamps: tuple[str, ...]) -> dict[str, Any] | None:
    """`stamps` change with the runs' outcomes, so that a regrading is not answered from the cache."""
    pairs = reports.paired(reports.outcomes(before), reports.outcomes(after))
    return {**asdict(reports.paired_difference(pairs)), "paired_problems": len(pairs)} if pairs else None
