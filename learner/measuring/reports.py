"""What a run found, in the one form that pages, the API and commands show."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.db.models import Count, Q, QuerySet
from django.db.models.fields.json import KT

from cards.exposure import exposure
from cards.models import TreeRun
from learner.models import Evaluation
from solver import endpoints
from solver.bulk import chunks
from solver.engine.policy import EXITS
from solver.grading.estimates import judge_use
from solver.jobs import lifecycle
from solver.jobs.tallies import Sums, Tally
from solver.models import Problem, Run, Snapshot, Trace

if TYPE_CHECKING:
    from learner.measuring.statistics import Difference

SUBJECTS_SHOWN = 30
Outcomes = dict[tuple[int, int], bool]
_GRADED = Q(state=Trace.State.SOLVED, problem__excluded=False)


def graded_traces(run: Run) -> QuerySet[Trace]:
    return run.traces.filter(_GRADED)


def outcomes(run: Run) -> Outcomes:
    """By problem and repeat. A failed trace has none, so its pair drops out of a comparison."""
    return outcomes_by_run([run.pk])[run.pk]


def outcomes_by_run(run_ids: Sequence[int]) -> dict[int, Outcomes]:
    found: dict[int, Outcomes] = {pk: {} for pk in run_ids}
    for part in chunks(run_ids):
        traces = Trace.objects.filter(_GRADED, run__in=part)
        for run, problem, repeat, correct in traces.values_list("run", "problem", "repeat", "correct"):
            found[run][problem, repeat] = bool(correct)
    return found


def stamps(run_ids: Sequence[int]) -> dict[int, str | None]:
    """A run's stamp changes whenever its outcomes may have. An unfinished run has none."""
    found: dict[int, str | None] = {}
    for part in chunks(run_ids):
        found.update(Run.objects.filter(pk__in=part).values_list("pk", KT("report__stamp")))
        for run in Run.objects.filter(pk__in=[pk for pk in part if not found[pk]]):
            found[run.pk] = statistics_of(run)["stamp"] if run.complete else None
    return found


def paired(one: Outcomes, other: Outcomes) -> dict[int, tuple[list[bool], list[bool]]]:
    """For each problem, what two runs' `outcomes` say of the repeats that both of them graded."""
    pairs: dict[int, tuple[list[bool], list[bool]]] = {}
    for draw in sorted(one.keys() & other.keys()):
        first, second = pairs.setdefault(draw[0], ([], []))
        first.append(one[draw])
        second.append(other[draw])
    return pairs


def difference(base: Run, other: Run) -> "Difference":
    """`other` less `base`, on the problems and repeats that both graded."""
    return paired_difference(paired(outcomes(base), outcomes(other)))


def paired_difference(by_problem: dict[int, tuple[list[bool], list[bool]]]) -> "Difference":
    from learner.measuring import statistics  # numpy and mpmath are slow to import

    pairs = by_problem.values()
    return statistics.compare(*([sum(pair[side]) / len(pair[side]) for pair in pairs] for side in (0, 1)))


def statistics_of(run: Run) -> dict[str, Any]:
    """Computed once a run is complete, and kept until it is regraded or retried."""
    if run.report is not None:
        return run.report
    from learner.measuring import statistics  # numpy and mpmath are slow to import

    rows = list(graded_traces(run).values_list("problem_id", "tier", "correct"))
    by_problem = defaultdict(list)
    for problem, _, correct in rows:
        by_problem[problem].append(bool(correct))
    estimate = (
        statistics.accuracy([sum(found) / len(found) for found in by_problem.values()]) if rows else None
    )
    exits = [(problem, EXITS.index(tier), bool(correct)) for problem, tier, correct in rows if tier]
    found = {
        "accuracy": estimate and estimate.value,
        "interval": estimate and [estimate.low, estimate.high],
        "graded_problems": len(by_problem),
        "concordance": statistics.concordance(exits) if run.repeats > 1 else None,
        "concordance_rule": statistics.TIE_RULE,
        "by_subject": _by_subject(run),
        "exposure": _exposure(run),
        "judge": judge_use(run),
        "stamp": uuid.uuid4().hex,
    }
    if run.complete:
        run.report = found
        # Not if it was regraded or retried while this was worked out.
        Run.objects.filter(pk=run.pk, tally=run.tally, failed=run.failed).update(report=found)
    return found


def _by_subject(run: Run) -> dict[str, dict[str, Any]]:
    """The dataset's own labels cover every trace, where domains cover only those that needed one."""
    counted = (
        graded_traces(run)
        .values_list("problem__subject")
        .annotate(count=Count("pk"), right=Count("pk", filter=Q(correct=True)))
    )
    largest = counted.exclude(problem__subject="").order_by("-count", "problem__subject")[:SUBJECTS_SHOWN]
    return {subject: {"traces": count, "correct": right} for subject, count, right in largest}


def _scores_by_subject(run: Run, counts: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    failures = run.traces.filter(state=Trace.State.FAILED).values_list("problem__subject")
    failed = dict(failures.annotate(Count("pk"))) if run.failed and counts else {}
    return {
        subject: _row(Sums(row["traces"], row["correct"]), failed.get(subject, 0))
        for subject, row in counts.items()
    }


def _exposure(run: Run) -> dict[str, Any] | None:
    read = TreeRun.objects.filter(run=run, training=False).select_related("tree", "version").first()
    if read is None:
        return None
    problems = Problem.objects.filter(traces__run=run, traces__repeat=0)
    before = read.version.created if read.version else run.created
    return asdict(exposure(read.tree, Snapshot.load(run.snapshot_id), problems, before=before))


def report(run: Run) -> dict[str, Any]:
    """An unfinished run has no accuracy: easy problems finish first, so a running figure would flatter."""
    tally = Tally.of(run)
    total = tally.total
    settled = statistics_of(run) if run.complete else {"accuracy": None, "interval": None, "by_subject": {}}
    priced = bool(total.cost) or endpoints.is_priced(lifecycle.endpoint_of_run(run, "solver"))
    found = {
        "run": run.pk,
        "title": run.title,
        "method": run.method,
        "complete": run.complete,
        **{name: value for name, value in settled.items() if name != "stamp"},
        "problems": run.total // run.repeats,
        "repeats": run.repeats,
        "traces": total.traces,
        "failed": run.failed,
        "accuracy_range": total.accuracy_range(run.failed) if run.complete else None,
        "calls_used": total.calls,
        "calls_paid": run.calls_paid,
        "input_tokens": total.input_tokens,
        "output_tokens": total.output_tokens,
        "cost": total.cost if priced else None,
        "judge": settled.get("judge"),
        "for_each_problem": _for_each(total, priced),
        "exits": {tier: sums.traces for tier, sums in tally.by_tier().items()},
        "by_tier": {tier: _row(sums, run.failed) for tier, sums in tally.by_tier().items() if sums.traces},
        "by_subject": _scores_by_subject(run, settled["by_subject"]),
        "by_domain": {domain: _row(sums, run.failed) for domain, sums in tally.by_domain().items()},
        "by_block": [
            {"tier": tier, "domain": domain, **_row(sums, run.failed)}
            for (tier, domain), sums in sorted(tally.cells.items(), key=lambda cell: _in_order(*cell[0]))
        ],
        "cut_off": total.cut_off,
        "attempts": total.attempt_count,
        "set_uses": _set_uses(run),
    }
    if run.failed:
        found["accuracy"] = found["interval"] = None
    found["warnings"] = [*tally.warnings(), *_cautions(found)]
    return found


def accuracy_text(accuracy: float | None, bounds: Sequence[float] | None, places: int = 1) -> str:
    """Hard problems fail most, so the accuracy on the rest is never shown alone."""
    if bounds:
        return " to ".join(f"{end:.{places}%}" for end in bounds)
    return "–" if accuracy is None else f"{accuracy:.{places}%}"


def _in_order(tier: str, domain: str) -> tuple[int, str]:
    return ("", *EXITS).index(tier), domain


def _row(sums: Sums, failed: int) -> dict[str, Any]:
    return {"traces": sums.traces, "correct": sums.correct, "wrong": sums.wrong, **sums.score(failed)}


def _for_each(total: Sums, priced: bool) -> dict[str, float | None]:
    count = total.traces or 1
    amounts = {name: getattr(total, name) / count for name in ("calls", "input_tokens", "output_tokens")}
    return {**amounts, "cost": total.cost / count if priced else None}


def _set_uses(run: Run) -> int | None:
    """How many evaluations have used this split, this one included."""
    if own := Evaluation.objects.filter(run=run).select_related("dataset").first():
        kept = Evaluation.objects.filter(dataset=own.dataset_id, split=own.split).count()
        return kept + own.dataset.deleted_evaluations.get(own.split, 0)
    return None


def _cautions(found: dict[str, Any]) -> list[str]:
    cautions, seen = [], found.get("exposure") or {}
    if found["failed"]:
        cautions.append(
            f"The endpoint or grader failed on {found['failed']:,} traces. They are neither right nor wrong."
        )
    if seen.get("trained_on") or seen.get("card_sources"):
        cautions.append(
            f"Of these {found['problems']:,} problems the tree was trained on {seen['trained_on']:,}, "
            f"and has a card written from {seen['card_sources']:,}. Its accuracy on those is not a fair test."
        )
    if unknown := seen.get("unknown_origin"):
        listed = ", ".join(map(str, unknown[:20])) + (", …" if len(unknown) > 20 else "")
        cautions.append(
            f"{len(unknown):,} imported cards are of unknown origin, "
            f"and may come from these problems: {listed}."
        )
    return cautions
