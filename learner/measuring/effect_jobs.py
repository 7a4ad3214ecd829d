"""Measures the cards and pending proposals of a tree at once. `effects` says what was found."""

import random
from dataclasses import asdict, dataclass, replace
from typing import Any

from cards import trees
from cards.models import Batch, Proposal, Tree
from learner.measuring import effects, reach
from learner.measuring.changes import PROPOSAL_ROWS, Fingerprints, changes_of
from learner.measuring.effect_design import EffectDesign, Experiment
from learner.measuring.reach import Reach
from learner.measuring.subsets import FEWEST_PAIRS
from learner.models import CardEffect, Measurement
from learner.options import Option
from learner.plans import RoleEndpoints
from solver.engine import tree as engine
from solver.engine.domains import classify
from solver.engine.llm.calls import Completion, EndpointError, Request, gather_all
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.jobs import lifecycle, runs
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Dataset, Job, Problem
from solver.worker.script import Script

KIND = "effects"
OPTIONS = {
    "calls": Option(
        "Calls",
        "At most this many, shared by the blocks. About 1,000 in a block find an effect of 10 points.",
        int,
        1000,
        low=2 * FEWEST_PAIRS,
        high=100_000,
    ),
    "tier": Option(
        "Tier", "Measure only this tier's blocks.", str, None, choices={"MS": "MS", "HS": "HS"}, empty="All"
    ),
}
# With fewer problems known, it says little that none of them reaches a card.
_ENOUGH_TO_MISS = 20


@dataclass(frozen=True)
class EffectPlan:
    tree: int
    calls: int = OPTIONS["calls"].default
    tier: str | None = None
    domain: str | None = None
    dataset: int | None = None  # None: the problems of the tree's recent runs
    batch: int | None = None  # only its proposals, and the blocks that they alter

    def design(self) -> EffectDesign:
        tree = Tree.objects.get(pk=self.tree)
        content = trees.working_tree(tree)
        pending = tree.proposals.filter(state=Proposal.State.PENDING).select_related(*PROPOSAL_ROWS)
        changes = changes_of(
            tree, content, (pending.filter(batch=self.batch) if self.batch else pending).order_by("pk")
        )
        known = effects.of_cards(tree)
        changes.sort(key=lambda change: not change.proposal and change.number in known)
        return EffectDesign(
            content, changes, tier=self.tier, domain=self.domain, for_proposals=bool(self.batch)
        )

    def problems(self, design: EffectDesign) -> dict[int, Reach]:
        return reach.known_problems(Tree.objects.get(pk=self.tree), design.content, self.dataset)

    def searches(self, content: engine.Tree) -> bool:
        """Whether problems must be solved first, to see which reach the cards."""
        return bool(self.dataset) and not reach.reads_at_once(content)

    def checked_design(self) -> EffectDesign:
        for name, option in OPTIONS.items():
            option.check(getattr(self, name))
        tree, design = Tree.objects.get(pk=self.tree), self.design()
        if self.domain and self.domain not in design.content.domains:
            raise InvalidInput(
                f'{tree} has no domain "{self.domain}". It has {", ".join(design.content.domains)}.'
            )
        if not design.in_scope:
            where = " in those blocks" if self.tier or self.domain else ""
            raise InvalidInput(f"{tree} has no card or pending proposal to measure{where}.")
        if self.dataset:
            dataset = Dataset.objects.get(pk=self.dataset)
            check_fits(tree.kind, dataset, f"The tree {tree}")
            if not dataset.problems.teachable().exists():
                raise InvalidInput(f'"{dataset}" has no train problems, and cards are measured on no others.')
        elif not any(map(design.may_read, self.problems(design).values())):
            raise InvalidInput(
                "No train problem is known to reach these cards yet. Choose a dataset to find some in."
            )
        return design


def launch(plan: EffectPlan, models: RoleEndpoints, actor: str, caps: Caps = NO_CAPS) -> Job:
    plan.checked_design()
    where = " · ".join(filter(None, (plan.tier, plan.domain)))
    title = f"Effects of the cards of {Tree.objects.get(pk=plan.tree)}{where and f' in {where}'}"
    return lifecycle.launch(
        KIND, title, asdict(plan), endpoints=models.by_role(), actor=actor, caps=caps, fresh=True
    )


async def script(script: Script) -> None:
    plan = EffectPlan(**script.job.arguments)
    tree = await script.read(Tree.objects.get, pk=plan.tree)
    if plan.dataset and plan.searches(await script.read(trees.working_tree, tree)):
        await script.set_phase("Finding problems that reach the cards")
        await script.write(reach.start_search, script.job, tree, plan.dataset)
        await script.runs_finished()
    await measure(script, plan, script.job.seed)


async def measure_batch(script: Script, batch: Batch, most_calls: int, seed: int) -> None:
    if await script.read(batch.proposals.exists):
        await measure(script, EffectPlan(batch.tree_id, most_calls, batch=batch.pk), seed)


async def measure(script: Script, plan: EffectPlan, seed: int) -> None:
    await script.set_phase("Measuring the proposals" if plan.batch else "Measuring the cards")
    measurement = await script.read(script.job.measurements.filter(batch=plan.batch).first)
    if measurement is None:
        design = await script.read(plan.design)
        problems, asked = await _with_domains(
            script, design, await script.read(plan.problems, design), plan.calls
        )
        measurement = await script.write(_start, script.job, plan, design, problems, plan.calls - asked, seed)
    await script.runs_finished()
    await script.read(effects.conclude, measurement)


async def _with_domains(
    script: Script, design: EffectDesign, problems: dict[int, Reach], calls: int
) -> tuple[dict[int, Reach], int]:
    """Asks for the domains that no run has needed yet. Also returns the number of calls that this took."""
    if not any(map(design.needs_domain, problems.values())):
        return problems, 0
    # A sample of all, since those with a known domain are mostly the failures. Each may take three calls.
    readers = sorted(pk for pk in problems if design.may_read(problems[pk]))
    chosen = random.Random(0).sample(readers, min(len(readers), calls // 3))
    sampled, asked = {pk: problems[pk] for pk in chosen}, []
    unknown = [pk for pk in chosen if design.needs_domain(sampled[pk])]

    async def counted(request: Request) -> Completion:
        asked.append(request)
        return await script.ask(request)

    async def place(problem: Problem) -> None:
        try:
            found = await classify(design.content, problem.text, problem.subject, counted)
        except EndpointError:
            del sampled[problem.pk]
        else:
            sampled[problem.pk] = replace(sampled[problem.pk], domain=found.domain)

    rows = await script.read(Problem.objects.only("text", "subject").in_bulk, unknown)
    await gather_all(map(place, rows.values()))
    return sampled, len(asked)


def _start(
    job: Job, plan: EffectPlan, design: EffectDesign, problems: dict[int, Reach], calls: int, seed: int
) -> Measurement:
    tree, blocks = Tree.objects.get(pk=plan.tree), design.blocks_of(problems)
    experiments = design.experiments(blocks, calls, seed)
    measurement = Measurement.objects.create(job=job, tree=tree, batch_id=plan.batch)
    started = [
        _start_runs(measurement, number, design, each, problems, seed)
        for number, each in enumerate(experiments)
    ]
    columns: dict[int, list[list[int]]] = {index: [] for index in sorted(design.in_scope)}
    for number, experiment in enumerate(experiments):
        for index, place, made_when_on in experiment.columns():
            columns[index].append([number, place, made_when_on])
    partial, reached = (
        design.left_out(blocks, experiments),
        {index for block in blocks for index in block.sides},
    )
    cards, fingerprints = dict(tree.cards.values_list("number", "pk")), Fingerprints(tree)
    rows = []
    for index, found in columns.items():
        change = design.changes[index]
        unreached = index not in reached and index not in partial and len(problems) >= _ENOUGH_TO_MISS
        if found or (unreached and not change.proposal):
            rows.append(
                CardEffect(
                    measurement=measurement,
                    card_id=None if change.proposal else cards[change.number],
                    proposal_id=change.proposal,
                    title=change.title,
                    fingerprint=fingerprints.of(change.before, change.after)
                    if found
                    else fingerprints.of_unread(change.after),
                    columns=found,
                    partial=index in partial,
                )
            )
    CardEffect.objects.bulk_create(rows)
    measurement.experiments, measurement.problems = started, len(problems)
    measurement.left_out = len(columns) - len(rows)
    measurement.save()
    return measurement


def _start_runs(
    measurement: Measurement,
    number: int,
    design: EffectDesign,
    experiment: Experiment,
    problems: dict[int, Reach],
    seed: int,
) -> dict[str, Any]:
    """A run for each subset. Workers take runs in order, so calls that share a prompt's start go together."""
    name, pairs = design.name_of(experiment.block), []
    for row, subset in enumerate(experiment.subsets):
        blocks = {
            str(pk): [engine.UNIVERSAL, problems[pk].domain or engine.ANY_DOMAIN] for pk in subset.problems
        }
        pair, (method, options) = [], reach.one_attempt(design.content, blocks)
        for side, on in enumerate((subset.on, [not each for each in subset.on])):
            place, content = 2 * row + side + 1, design.content.with_cards(experiment.shown(on))
            title = f"Effects in {name}: part {place} of {2 * len(experiment.subsets)}"
            # A seed for each run, since two that show the same cards must not share their replies.
            own_seed = seed + 1000 * number + place
            plan = runs.RunPlan(title, content, method, subset.problems, subset.repeats, own_seed, options)
            pair.append(runs.start(measurement.job, f"{measurement.step_prefix}{number}-{place}", plan).pk)
        pairs.append({"on": subset.on, "runs": pair})
    return {"block": name, "pairs": pairs}
