"""Launches evaluations. `reports` says what they found."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from cards.models import Tree, TreeRun
from learner.measuring import reports
from learner.measuring.arms import Arm, working_arm
from learner.models import Evaluation
from learner.plans import PILOT_SIZE, LearningPlan, RoleEndpoints, Selection
from solver.engine.policy import reading_of
from solver.errors import InvalidInput
from solver.jobs import lifecycle, runs
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Job, Problem, Run, Split
from solver.worker.script import Script

KIND = "evaluation"


def launch(
    selection: Selection,
    arm: Arm,
    models: RoleEndpoints,
    actor: str,
    caps: Caps = NO_CAPS,
    fresh: bool = False,
    *,
    pilot: str = "",
) -> Job:
    check_models([arm], models)
    arm, models = arm.on(selection.load_dataset()), arm.models(models)
    title = f"{'Pilot of ' if pilot else ''}{arm.label} on {describe(selection)}"
    arguments = {"selection": asdict(selection), "arm": asdict(arm), "pilot": pilot}
    return lifecycle.launch(
        KIND, title, arguments, endpoints=models.by_role(), actor=actor, caps=caps, fresh=fresh
    )


def launch_pilot(
    selection: Selection, arm: Arm, models: RoleEndpoints, actor: str, caps: Caps = NO_CAPS
) -> Job:
    """A few of the very problems of a larger run, which then reuses the replies."""
    few = Selection(selection.dataset, selection.split, min(selection.limit or PILOT_SIZE, PILOT_SIZE))
    return launch(few, arm, models, actor, caps, pilot="evaluation")


def launch_learning_pilot(plan: LearningPlan, models: RoleEndpoints, actor: str, caps: Caps = NO_CAPS) -> Job:
    plan.check()
    few = Selection(plan.dataset, Split.TRAIN.value, min(plan.limit or PILOT_SIZE, PILOT_SIZE))
    return launch(few, working_arm(Tree.objects.get(pk=plan.tree)), models, actor, caps, pilot="learning")


def check_models(arms: Iterable[Arm], models: RoleEndpoints) -> None:
    for arm in arms:
        if reading_of(arm.method).picker == "embedding":
            require_embedder(arm.models(models))


def require_embedder(models: RoleEndpoints) -> None:
    if not models.can_embed:
        raise InvalidInput(
            "The embedding method needs an embedder endpoint, or an embedding model on the solver's."
        )


def describe(selection: Selection) -> str:
    return f"{selection.load_dataset()} ({selection.split})"


async def script(script: Script) -> None:
    arguments = script.job.arguments
    selection, arm = Selection(**arguments["selection"]), Arm(**arguments["arm"])
    await measure(script, "evaluation", selection, arm, pilot=arguments["pilot"])


async def measure(script: Script, step: str, selection: Selection, arm: Arm, **options: Any) -> Run:
    await script.set_phase(f"Solving: {arm.label}")
    run = await script.write(start, script.job, step, selection, arm, **options)
    await script.runs_finished()
    await script.read(run.refresh_from_db)
    await script.read(reports.statistics_of, run)
    return run


def start(
    job: Job,
    step: str,
    selection: Selection,
    arm: Arm,
    *,
    pilot: str = "",
    roles: dict[str, str] | None = None,
) -> Run:
    if run := runs.started(job, step):
        return run
    # Every arm of a job gets the problems of its first, even if the dataset has changed since.
    first = job.runs.filter(evaluation__dataset=selection.dataset, evaluation__split=selection.split).first()
    problems = selection.problems()
    if pilot == "learning":
        problems = problems & Problem.objects.teachable()
    problem_ids = runs.problem_ids(first) if first else runs.sample(problems, selection.limit)
    # A pilot shows failures by block, so it needs the domains that an evaluation can do without.
    options: dict[str, Any] = {"classify": ["escalated"]} if pilot and arm.tree else {}
    if roles:
        options["roles"] = roles
    title = f"{arm.label} on {describe(selection)}"
    run = runs.start(
        job,
        step,
        runs.RunPlan(title, arm.content, arm.method, problem_ids, selection.repeats, options=options),
    )
    Evaluation.objects.create(run=run, dataset_id=selection.dataset, split=selection.split, arm=arm.label)
    if arm.tree:
        TreeRun.objects.create(run=run, tree_id=arm.tree, version_id=arm.version)
    return run
