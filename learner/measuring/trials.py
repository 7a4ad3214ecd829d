"""Tries one change: its block is run with and without it, both arms drawn afresh."""

import random
from dataclasses import asdict
from typing import Any

from cards.checks import flagging
from cards.models import Batch, Card, Proposal
from learner.measuring import effect_jobs, reach, reports
from learner.measuring.trial_design import TrialDesign
from learner.models import Trial
from learner.options import Option
from learner.plans import RoleEndpoints
from solver import endpoints
from solver.engine.text import digest
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.jobs import lifecycle, runs
from solver.jobs.caps import NO_CAPS, Caps
from solver.jobs.tallies import Tally
from solver.models import Dataset, Job, Run
from solver.worker.script import Script

KIND = "trial"
DEFAULT_CALLS = 200
FEWEST_CALLS = 20
MOST_CALLS = 20_000
OPTIONS = {
    "calls": Option(
        "Calls",
        "Shared by both arms. More calls find a smaller effect.",
        int,
        DEFAULT_CALLS,
        low=FEWEST_CALLS,
        high=MOST_CALLS,
    )
}
GROUPS = {"sources": "its source problems", "others": "other problems that reach its block"}
_FEWEST_REPEATS = {"sources": 5, "others": 2}
_MOST_REPEATS = 25


def launch(
    subject: Card | Proposal,
    models: RoleEndpoints,
    actor: str,
    caps: Caps = NO_CAPS,
    *,
    calls: int = DEFAULT_CALLS,
    dataset: Dataset | None = None,
) -> Job:
    """With a `dataset`, some of its train problems are solved first, to find those that reach the block."""
    OPTIONS["calls"].check(calls)
    if isinstance(subject, Proposal) and not subject.pending:
        raise InvalidInput("That proposal is decided. Try its card instead.")
    if dataset:
        check_fits(subject.tree.kind, dataset, f"The tree {subject.tree}")
    if dataset and not dataset.problems.teachable().exists():
        raise InvalidInput(f'"{dataset}" has no train problems, and a trial uses no others.')
    if not any(TrialDesign.of(subject).problems().values()) and dataset is None:
        raise InvalidInput(
            "No train problem is known to reach this block yet. Choose a dataset to find some in."
        )
    about = {"card" if isinstance(subject, Card) else "proposal": subject.pk}
    title = f"Trial of “{subject.latest.title if isinstance(subject, Card) else subject.title}”"
    arguments = {"about": about, "calls": calls, "dataset": dataset and dataset.pk}
    job = lifecycle.launch(
        KIND, title, arguments, endpoints=models.by_role(), actor=actor, caps=caps, fresh=True
    )
    Trial.objects.get_or_create(
        job=job, **{f"{kind}_id": pk for kind, pk in about.items()}, defaults={"plan": {}}
    )
    return job


async def script(script: Script) -> None:
    arguments = script.job.arguments
    about = {f"{kind}_id": pk for kind, pk in arguments["about"].items()}
    trial, _ = await script.write(Trial.objects.get_or_create, job=script.job, **about, defaults={"plan": {}})
    if arguments["dataset"]:
        await script.set_phase("Finding problems that reach the block")
        tree = await script.read(lambda: _subject(trial).tree)
        await script.write(reach.start_search, script.job, tree, arguments["dataset"])
        await script.runs_finished()
    await script.set_phase("Trying the change")
    await script.write(_start, trial, arguments["calls"], script.job.seed)
    await script.runs_finished()
    await script.write(_save_result, trial, await script.read(_result, trial))


async def try_batch(script: Script, batch: Batch, most_calls: int) -> None:
    """Measures the batch's pending proposals together. `effects.measured` says which got enough calls."""
    seed = int(digest(["trial", script.job.seed, batch.pk])[:12], 16)
    await effect_jobs.measure_batch(script, batch, most_calls, seed)


def _subject(trial: Trial) -> Card | Proposal:
    subject = trial.proposal or trial.card
    assert subject is not None
    return subject


def _start(trial: Trial, calls: int, seed: int) -> None:
    trial.refresh_from_db()  # its proposal may have been decided meanwhile
    if trial.plan:
        return
    subject = _subject(trial)
    if isinstance(subject, Proposal) and subject.action == Proposal.Action.ADD and subject.card:
        subject = subject.card  # accepted, so the working tree holds it already
    design = TrialDesign.of(subject)
    groups = {name: found for name, found in design.problems().items() if found}
    started = {}
    for name, found in groups.items():
        draws = calls // 2 // len(groups)
        count = min(len(found), max(1, draws // _FEWEST_REPEATS[name]))
        chosen = sorted(random.Random(seed).sample(sorted(found), count))
        options = {"blocks": {str(problem): list(found[problem]) for problem in chosen}}
        repeats = min(draws // count, _MOST_REPEATS)
        started[name] = [
            runs.start(
                trial.job,
                f"trial-{trial.pk}-{name}-{arm}",
                runs.RunPlan(
                    f"Trial {arm} the change, on {GROUPS[name]}",
                    content,
                    "single",
                    chosen,
                    repeats,
                    seed,
                    options,
                ),
            ).pk
            for arm, content in (("without", design.without), ("with", design.with_it))
        ]
    trial.plan = {"runs": started}
    trial.save(update_fields=["plan"])


def _result(trial: Trial) -> dict[str, Any]:
    arms = {name: [Run.objects.get(pk=pk) for pk in pks] for name, pks in trial.plan["runs"].items()}
    sums = [Tally.of(run).total for pair in arms.values() for run in pair]
    priced = endpoints.is_priced(lifecycle.endpoint_for(trial.job, "solver"))
    return {
        "groups": [{"name": name, "label": GROUPS[name], **_effect(*pair)} for name, pair in arms.items()],
        "calls": sum(each.calls for each in sums),
        "tokens": sum(each.input_tokens + each.output_tokens for each in sums),
        "cost": sum(each.cost for each in sums) if priced else None,
    }


def _effect(without: Run, with_it: Run) -> dict[str, Any]:
    from learner.measuring import statistics  # numpy and mpmath are slow to import

    paired = reports.paired(reports.outcomes(without), reports.outcomes(with_it))
    old, new = ([arms[side] for arms in paired.values()] for side in (0, 1))
    # A problem counts as solved in an arm when most of its draws are right.
    solved = [(2 * sum(a) > len(a), 2 * sum(b) > len(b)) for a, b in zip(old, new, strict=True)]
    return {
        **asdict(statistics.trial(old, new)),
        "problems": len(paired),
        "draws": sum(map(len, old)),
        "right_without": sum(map(sum, old)),
        "right_with": sum(map(sum, new)),
        "fixed": solved.count((False, True)),
        "broken": solved.count((True, False)),
        "dropped_pairs": without.total - sum(map(len, old)),
        "run_without": without.pk,
        "run_with": with_it.pk,
    }


def _save_result(trial: Trial, found: dict[str, Any]) -> None:
    trial.result = found
    trial.save(update_fields=["result"])
    if trial.proposal and found["groups"]:
        harms = [
            f"On {group['label']}, {group['right_with']} of {group['draws']} attempts were right with it, "
            f"against {group['right_without']} without."
            for group in found["groups"]
            if group["verdict"] == "worse"
        ]
        flagging.record_harm(trial.proposal, " ".join(harms))
