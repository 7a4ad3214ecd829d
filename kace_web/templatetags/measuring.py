"""Filters for runs and their results."""

import json
from typing import Any

from django import template

from kace_web.templatetags.formats import UNKNOWN
from learner.measuring.reports import accuracy_text
from learner.measuring.trial_results import arms_of
from solver.engine.policy import reading_of
from solver.jobs import lifecycle
from solver.jobs.tallies import Sums, Tally
from solver.models import Problem, Run

register = template.Library()
register.filter("as_json", lambda value: json.dumps(value))
register.filter("has_ranges", lambda chart: any(point["accuracy"] is None for point in chart))
register.filter("arms", arms_of)
register.filter("reading", reading_of)


@register.filter
def solver_name(run: Run) -> str:
    return lifecycle.endpoint_of_run(run, "solver").get("name", "")


@register.filter
def sums(run: Run) -> Sums:
    return Tally.of(run).total


@register.filter
def score(part: Sums, run: Run) -> dict[str, Any]:
    """Of a tier or block. A failed trace has no exit, so it may belong to any."""
    return part.score(run.failed)


@register.filter
def accuracy(result: Run | dict[str, Any], places: int = 1) -> str:
    """Of a run, its report or a score. While traces have failed, the range that it could have."""
    if isinstance(result, Run):
        result = score(sums(result), result)
    return accuracy_text(result["accuracy"], result["accuracy_range"], places)


@register.filter
def points(difference: object, scale: int = 100) -> str:
    """Formats a difference between two fractions in percentage points."""
    return f"{scale * difference:+.1f}".replace("-", "−") if isinstance(difference, int | float) else UNKNOWN


@register.filter
def seconds(amount: object) -> str:
    """For the time of one request, which may be far below a second."""
    if not isinstance(amount, int | float):
        return UNKNOWN
    return f"{amount:,.{0 if amount >= 10 else 1 if amount >= 1 else 2}f} s"


@register.filter
def is_withheld(problem: Problem) -> bool:
    return Problem.objects.withheld().filter(pk=problem.pk).exists()


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"
