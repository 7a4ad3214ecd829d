"""Every arm that the paper measures, as variations of one reading policy and one learner."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib import import_module
from typing import Any, NamedTuple

from cards import trees, versions
from cards.actors import Actor
from cards.models import Tree, Version
from learner.measuring import comparisons, evaluations
from learner.measuring.arms import arm_of
from learner.plans import ROUND_OPTIONS, SELECTION_OPTIONS, LearningPlan, RoleEndpoints, Selection
from learner.teaching import rounds
from solver.engine.tree import DEFAULT_BUDGET
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.jobs import lifecycle
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Dataset, Job, Split
from solver.worker.script import Script

KIND = "reproduction"
OPTIONS = {
    **SELECTION_OPTIONS,
    "limit": replace(SELECTION_OPTIONS["limit"], help="Measure a seeded sample of this many problems."),
    "repeats": replace(SELECTION_OPTIONS["repeats"], default=3),
    "rounds": replace(ROUND_OPTIONS["rounds"], default=2),
    "train_limit": replace(
        ROUND_OPTIONS["limit"],
        label="Training problems",
        help="Learn from a seeded sample of this many problems.",
    ),
}
CAVEAT = (
    "The paper does not name its model or training set, so absolute figures are not comparable: compare the "
    "differences. With this many arms, one may differ from Best-of-5 by chance."
)


class PaperArm(NamedTuple):
    method: str
    paper: float | None  # accuracy on AIME 2025
    tree: str = ""  # the arm whose tree it reads
    teaching: str = "distilled"


ARMS = {
    "best-of-5": PaperArm("best-of-5", 51.8),
    "tiered": PaperArm("tiered", 52.2),
    "kace": PaperArm("kace", 62.2, "kace"),
    "no-domain": PaperArm("no-domain", 54.4, "no-domain"),
    "no-difficulty": PaperArm("no-difficulty", 51.6, "no-difficulty"),
    "playbook": PaperArm("playbook", 51.6, "playbook"),
    "reflections": PaperArm("kace", 59.3, "reflections", "reflections"),
    "router": PaperArm("router", 56, "kace"),
    "embedding": PaperArm("embedding", 56, "kace"),
    "gepa": PaperArm("tiered", 56.6, "gepa"),
    "imagined": PaperArm("kace", None, "imagined", "imagined"),
}
BASE = "best-of-5"


def chosen_arms(names: Sequence[str], models: RoleEndpoints) -> list[str]:
    """By default all but `imagined`, and `embedding` only where an endpoint can embed."""
    if unknown := [name for name in names if name not in ARMS]:
        raise InvalidInput(f'There is no arm "{unknown[0]}". Choose from {", ".join(ARMS)}.')
    if "embedding" in names:
        evaluations.require_embedder(models)
    left_out = {"imagined"} if models.can_embed else {"imagined", "embedding"}
    wanted = {BASE, *(names or set(ARMS) - left_out)}
    if len(wanted) == 1:
        raise InvalidInput(f"Name at least one arm to compare with {BASE}.")
    return [name for name in ARMS if name in wanted]


def prepare(train: Dataset, test: Dataset, options: Mapping[str, Any]) -> tuple[LearningPlan, Selection]:
    """What is learned from and what is measured, given a value for each of the OPTIONS."""
    plan = LearningPlan(
        0, train.pk, options["rounds"], autopilot=True, limit=options["train_limit"], as_in_paper=True
    )
    selection = Selection.of(test, options["split"], options["limit"], options["repeats"])
    check(plan, selection)
    return plan, selection


def check(plan: LearningPlan, selection: Selection) -> None:
    if selection.split == Split.TRAIN:
        raise InvalidInput("The arms would be measured on train problems. Give the dataset a test split.")
    plan.check()
    train = Dataset.objects.get(pk=plan.dataset)
    check_fits(train.kind, selection.load_dataset(), f"A tree learned on “{train}”")


def launch(
    plan: LearningPlan,
    selection: Selection,
    names: Sequence[str],
    models: RoleEndpoints,
    actor: str,
    caps: Caps = NO_CAPS,
    fresh: bool = False,
) -> Job:
    """Each learning arm gets a new tree, so `plan.tree` is not used. All learn on autopilot."""
    plan = replace(plan, tree=0, autopilot=True)
    check(plan, selection)
    arguments = {"plan": asdict(plan), "selection": asdict(selection), "arms": chosen_arms(names, models)}
    title = f"The paper's arms on {evaluations.describe(selection)}"
    return lifecycle.launch(
        KIND, title, arguments, endpoints=models.by_role(), actor=actor, caps=caps, fresh=fresh
    )


async def script(script: Script) -> None:
    arguments = script.job.arguments
    plan, selection = LearningPlan(**arguments["plan"]), Selection(**arguments["selection"])
    for name in arguments["arms"]:
        version = await _learned(script, ARMS[name].tree, plan) if ARMS[name].tree else None
        arm = await script.read(arm_of, ARMS[name].method, version)
        arm = await script.read(arm.on, await script.read(selection.load_dataset))
        await evaluations.measure(script, f"arm-{name}", selection, replace(arm, label=name))
    await script.read(result, script.job)


async def _learned(script: Script, name: str, plan: LearningPlan) -> Version:
    tree = await script.write(_tree, script.job, name, plan)
    if version := await script.read(tree.versions.order_by("number").first):
        return version
    plan, instructions = replace(plan, tree=tree.pk, teaching=ARMS[name].teaching, as_in_paper=True), None
    if name == "gepa":
        await script.set_phase("gepa: searching for instructions")
        search = await script.read(import_module, "learner.paper.gepa_search")
        instructions = await search.best_instructions(script, plan)
    else:
        await rounds.learn(script, plan, f"{name}: ")
    return await script.write(_freeze, script.job, tree, instructions)


def _tree(job: Job, name: str, plan: LearningPlan) -> Tree:
    tree_name = f"paper-{job.pk}-{name}"
    if tree := Tree.objects.filter(learning__job=job, name=tree_name).first():
        return tree
    tree = trees.create(
        tree_name,
        Actor(job.created_by),
        description=f"The {name} arm of job {job.pk}.",
        method=ARMS[name].method,
        answer_kind=Dataset.objects.get(pk=plan.dataset).kind,
        budget=None if name == "playbook" else DEFAULT_BUDGET,
    )
    rounds.reserve_tree(tree, job)
    return tree


def _freeze(job: Job, tree: Tree, instructions: str | None) -> Version:
    actor = Actor(job.created_by)
    if instructions:
        kept = {name: getattr(tree, name) for name in ("name", "description", "budget", "trust_labels")}
        trees.configure(tree, actor, **kept, instructions=instructions)
    return versions.freeze(tree, actor, "Frozen before it met the test problems.")


def result(job: Job) -> list[dict[str, Any]]:
    rows = comparisons.result(job)
    for row in rows:
        paper, base = ARMS[row["arm"]].paper, ARMS[BASE].paper
        row["paper_difference"] = round(paper - base, 1) if paper and base and row["arm"] != BASE else None
    return rows
