"""Tries one change: its block is run with and without it, both arms drawn afresh."""

import random

from cards.models import Batch, Card, Proposal
from learner.measuring import effect_jobs, reach, trial_results
from learner.measuring.trial_design import TrialDesign
from learner.measuring.trial_results import GROUPS
from learner.models import Trial
from learner.options import Option
from learner.plans import RoleEndpoints
from solver.engine.text import digest
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.jobs import lifecycle, runs
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Dataset, Job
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
_FEWEST_REPEATS = {"sources": 5, "others": 2}
_MOST_REPEATS = 25
_DOING = {"edit": "an edit of ", "relocate": "moving ", "deprecate": "removing "}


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
    doing = "" if isinstance(subject, Card) else _DOING.get(subject.action, "")
    title = f"Trial of {doing}“{subject.latest.title if isinstance(subject, Card) else subject.title}”"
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
    await script.write(_conclude, trial)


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
        method, options = reach.one_attempt(design.with_it, {str(pk): list(found[pk]) for pk in chosen})
        repeats = min(draws // count, _MOST_REPEATS)
        started[name] = [
            runs.start(
                trial.job,
                f"trial-{trial.pk}-{name}-{arm}",
                runs.RunPlan(
                    f"Trial {arm} the change, on {GROUPS[name]}",
                    content,
                    method,
                    chosen,
                    repeats,
                    seed,
                    options,
                ),
            ).pk
            for arm, content in (("without", design.without), ("with", design.with_it))
        ]
    trial.plan = {"runs": started}
    if trial.proposal:
        trial.plan["place"] = [trial.proposal.tier, trial.proposal.domain_id]
    trial.save(update_fields=["plan"])


def _conclude(trial: Trial) -> None:
    trial_results.conclude(Trial.objects.get(pk=trial.pk))
