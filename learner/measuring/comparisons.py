"""Compares arms on the same problems, each against the first."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from learner.measuring import evaluations, reports
from learner.measuring.arms import Arm
from learner.measuring.differing_cards import DifferingCard, differing_cards
from learner.models import Comparison
from learner.plans import RoleEndpoints, Selection
from solver.engine.policy import reading_of
from solver.engine.text import digest
from solver.errors import InvalidInput
from solver.jobs import lifecycle
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Endpoint, Job, Run, Trace
from solver.prices import dollars
from solver.worker.script import Script

KIND = "comparison"
MAX_ARMS = 16
FLIPS_KEPT = 25
_ARM_ROLES = ("solver", "classifier", "embedder")
# Raising it makes stored results be worked out again.
_RESULT_FORMAT = 2


def launch(
    selection: Selection,
    arms: Sequence[Arm],
    models: RoleEndpoints,
    actor: str,
    caps: Caps = NO_CAPS,
    fresh: bool = False,
) -> Job:
    check_arms(arms)
    evaluations.check_models(arms, models)
    arms = [arm.on(selection.load_dataset()) for arm in arms]
    title = f"{' vs '.join(arm.label for arm in arms)} on {evaluations.describe(selection)}"
    arguments = {"selection": asdict(selection), "arms": [asdict(arm) for arm in arms]}
    models = replace(models, solver=_first_solver(arms, models))
    used = models.by_role()
    for index, arm in enumerate(arms):
        own = arm.models(models)
        for role in _ARM_ROLES:
            endpoint = getattr(own, role) or own.solver
            needed = role != "embedder" or reading_of(arm.method).picker == "embedding"
            if needed and endpoint != (getattr(models, role) or models.solver):
                used[_own_role(role, index)] = endpoint
    return lifecycle.launch(KIND, title, arguments, endpoints=used, actor=actor, caps=caps, fresh=fresh)


def _first_solver(arms: Sequence[Arm], models: RoleEndpoints) -> Endpoint:
    """The job's solver is one that some arm uses."""
    return arms[0].models(models).solver if all(arm.solver for arm in arms) else models.solver


def _own_role(role: str, index: int) -> str:
    return f"{role} of arm {index + 1}"


def check_arms(arms: Sequence[Arm]) -> None:
    if not 2 <= len(set(arms)) == len(arms) <= MAX_ARMS:
        raise InvalidInput(f"A comparison needs from 2 to {MAX_ARMS} different arms.")


async def script(script: Script) -> None:
    selection = Selection(**script.job.arguments["selection"])
    # One after another, so that each arm reuses the stored replies of the arms before it.
    for index, arm in enumerate(script.job.arguments["arms"]):
        roles = {role: own for role in _ARM_ROLES if (own := _own_role(role, index)) in script.job.endpoints}
        await evaluations.measure(script, f"arm-{index}", selection, Arm(**arm), roles=roles)
    await script.read(result, script.job)


def result(job: Job) -> list[dict[str, Any]]:
    """For each arm so far its report, and from the second on its `difference` from the first."""
    runs = list(job.runs.filter(step__startswith="arm-").select_related("evaluation", "job").order_by("pk"))
    rows = [{"arm": run.evaluation.arm, **reports.report(run), "difference": None} for run in runs]
    complete = [run for run in runs if run.complete]
    if len(complete) > 1 and runs[0].complete:
        graded = digest([_RESULT_FORMAT, *(reports.statistics_of(run)["stamp"] for run in complete)])
        kept = Comparison.objects.filter(job=job, graded=graded).values_list("result", flat=True).first()
        if kept is None:
            base = reports.outcomes(complete[0])
            kept = {str(run.pk): _difference(complete[0], base, run) for run in complete[1:]}
            Comparison.objects.update_or_create(job=job, defaults={"graded": graded, "result": kept})
        for row in rows:
            row["difference"] = kept.get(str(row["run"]))
    return rows


def _difference(base_run: Run, base: dict[tuple[int, int], bool], run: Run) -> dict[str, Any]:
    from learner.measuring import statistics  # numpy and mpmath are slow to import

    pairs = reports.paired(base, reports.outcomes(run))
    rates = {problem: tuple(sum(arm) / len(arm) for arm in arms) for problem, arms in pairs.items()}
    difference = statistics.compare(
        [pair[0] for pair in rates.values()], [pair[1] for pair in rates.values()]
    )
    gain = {problem: after - before for problem, (before, after) in rates.items()}
    gained = sorted((problem for problem in gain if gain[problem] > 0), key=lambda problem: -gain[problem])
    lost = sorted((problem for problem in gain if gain[problem] < 0), key=lambda problem: gain[problem])
    changed = differing_cards(base_run, run)
    failed = Trace.objects.filter(run__in=[base_run, run], state=Trace.State.FAILED)
    return {
        **asdict(difference),
        "paired_problems": len(rates),
        "dropped_pairs": failed.values("problem", "repeat").distinct().count(),
        "gained_count": len(gained),
        "lost_count": len(lost),
        "gained": _flips(base_run, run, gained[:FLIPS_KEPT], rates, changed),
        "lost": _flips(base_run, run, lost[:FLIPS_KEPT], rates, changed),
        "cards": [asdict(card) for card in changed],
    }


def _flips(
    base_run: Run,
    run: Run,
    problems: list[int],
    rates: dict[int, tuple[float, ...]],
    changed: list[DifferingCard],
) -> list[dict[str, Any]]:
    """`cards` are the differing cards that the arm read, and `base_cards` those that the first arm read."""
    flips: dict[int, dict[str, Any]] = {
        problem: {"problem": problem, "before": rates[problem][0], "after": rates[problem][1]}
        for problem in problems
    }
    differing: dict[int, tuple[str, set[int | None]]] = {
        base_run.pk: ("base_cards", {card.base_number for card in changed}),
        run.pk: ("cards", {card.number for card in changed if card.change != "removed"}),
    }
    traces = Trace.objects.filter(run__in=[base_run, run], problem__in=problems, state=Trace.State.SOLVED)
    for trace in traces.select_related("problem").order_by("pk"):
        flip, side = flips[trace.problem_id], "trace_before" if trace.run_id == base_run.pk else "trace_after"
        # Of several repeats, show one that goes the way the problem went.
        telling = trace.correct == ((flip["after"] > flip["before"]) == (side == "trace_after"))
        if telling or side not in flip:
            flip[side] = trace.pk
        name, numbers = differing[trace.run_id]
        flip[name] = sorted({*flip.get(name, ()), *(trace.card_numbers & numbers)})
        flip["text"] = trace.problem.text[:400]
    return list(flips.values())


def verdict_text(difference: dict[str, Any]) -> str:
    needed = difference["problems_needed"]
    return difference["verdict"] + (f": it would take about {needed:,} problems" if needed else "")


def table(rows: Sequence[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """The header and cells that the command prints and the page offers as Markdown and CSV."""
    with_paper = any("paper_difference" in row for row in rows)
    header = ["Arm", "Accuracy %", "95% interval", "Difference", "95% interval of it", "Verdict"]
    if with_paper:
        header.append("Paper's difference")
    header += ["Calls", "Output tokens", "Cost", "Failed"]
    return header, [_cells(row, with_paper) for row in rows]


def _cells(row: dict[str, Any], with_paper: bool) -> list[str]:
    if not row["complete"]:
        solved = f"unfinished: {row['traces']:,} of {row['problems'] * row['repeats']:,} solved"
        blanks = [""] * (4 if with_paper else 3)
        return [row["arm"], "", "", "", "", solved, *blanks, str(row["failed"])]
    each, difference = row["for_each_problem"], row["difference"]
    cells = [
        row["arm"],
        "" if row["accuracy"] is None else f"{100 * row['accuracy']:.1f}",
        "{:.1f} to {:.1f}".format(*(100 * end for end in row["interval"])) if row["interval"] else "",
    ]
    if row["accuracy_range"]:
        bounds = "{:.1f} to {:.1f}".format(*(100 * end for end in row["accuracy_range"]))
        cells[1:] = [bounds, f"rests on {row['graded_problems']:,} of {row['problems']:,} problems"]
    if difference:
        value, low, high = (100 * difference[name] for name in ("value", "low", "high"))
        cells += [f"{value:+.1f}", f"{low:+.1f} to {high:+.1f}", verdict_text(difference)]
    else:
        cells += ["", "", ""]
    if with_paper:
        cells.append("" if row.get("paper_difference") is None else f"{row['paper_difference']:+.1f}")
    cost = "" if each["cost"] is None else dollars(each["cost"]).removeprefix("$")
    return [*cells, f"{each['calls']:.2f}", f"{each['output_tokens']:.0f}", cost, str(row["failed"])]
