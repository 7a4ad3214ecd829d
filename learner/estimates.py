"""What a launch would newly pay for, as a range."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle

from cards import trees
from cards.models import Tree
from learner.measuring import reach
from learner.measuring.arms import Arm
from learner.measuring.effect_jobs import EffectPlan
from learner.models import Learning
from learner.paper.reproduction import ARMS
from learner.plans import LearningPlan, RoleEndpoints, Selection
from learner.teaching import harm_check, method_search
from learner.teaching.teacher import CARD_SIZE
from learner.teaching.writing import DIAGNOSES_IN_A_PROMPT
from solver import endpoints
from solver.engine import tree as engine
from solver.engine.policy import LEAN_CAP, method_named, reading_of
from solver.jobs import runs
from solver.jobs.dry_run import DryRun
from solver.jobs.estimates import Estimate, History, Range
from solver.models import Dataset

_PLAIN_PROMPT = 400
_TIERED_CALLS = 11  # ten attempts and the classifier
_METHODS_TRIED = 2  # the search's lean and single runs, counted as tiered ones


def _dry_run(models: RoleEndpoints, dataset: int, fresh: bool) -> DryRun:
    roles = {role: endpoints.launch_settings(used) for role, used in models.by_role().items()}
    return DryRun(roles, dataset, fresh=fresh)


def of_arms(
    selection: Selection, arms: Sequence[Arm], models: RoleEndpoints, fresh: bool = False
) -> Estimate:
    """An evaluation or a comparison."""
    problem_ids = runs.sample(selection.problems(), selection.limit)
    dry_run = cache(partial(_dry_run, dataset=selection.dataset, fresh=fresh))
    each = (
        dry_run(arm.models(models)).estimate(
            arm.content, method_named(arm.method), problem_ids, selection.repeats
        )
        for arm in (arm.on(selection.load_dataset()) for arm in arms)
    )
    return sum(each, Estimate())


def of_learning(plan: LearningPlan, models: RoleEndpoints, fresh: bool = False) -> Estimate:
    plan.check()
    return _learning(
        plan,
        trees.working_tree(Tree.objects.get(pk=plan.tree)),
        models,
        _dry_run(models, plan.dataset, fresh),
    )


def of_trial(tree: Tree, dataset: Dataset | None, calls: int, models: RoleEndpoints) -> Estimate:
    return _with_judging(_trial_attempts(calls, models), tree.pk, dataset.pk if dataset else None, models)


def _with_judging(solving: Estimate, tree: int, dataset: int | None, models: RoleEndpoints) -> Estimate:
    """The problems come from `dataset` and from those that the tree learned on, which may have a judge."""
    learned_on = Learning.objects.filter(tree=tree).values_list("job__arguments__dataset", flat=True)
    if judged := Dataset.objects.filter(pk__in=[*learned_on, dataset or 0], judge__isnull=False).first():
        return _dry_run(models, judged.pk, fresh=True).with_judging(solving)
    return solving


def _trial_attempts(calls: int, models: RoleEndpoints) -> Estimate:
    history = History.of(endpoints.launch_settings(models.solver), None)
    return history.of_calls(Range(calls // 4, calls), Range(_PLAIN_PROMPT, engine.DEFAULT_BUDGET))


def of_effects(plan: EffectPlan, models: RoleEndpoints) -> Estimate:
    design = plan.checked_design()
    content, problems = design.content, plan.problems(design)
    settled = not plan.searches(content) and not any(map(design.needs_domain, problems.values()))
    # Problems whose domain is not known yet are taken to spread evenly.
    domains = cycle(content.domains)
    blocks = design.blocks_of(
        {pk: replace(each, domain=each.domain or next(domains)) for pk, each in problems.items()}
    )
    experiments = design.experiments(blocks, plan.calls, 0)
    calls = sum(each.calls for each in experiments)
    fullest = (each.shown([True] * len(each.switches)) for each in experiments)
    sizes = [sum(len(card.text) for card in cards) for cards in fullest] or [engine.DEFAULT_BUDGET]
    prompts = Range(_PLAIN_PROMPT + min(sizes) / 2, 2 * _PLAIN_PROMPT + max(sizes))
    history = History.of(endpoints.launch_settings(models.solver), plan.dataset)
    total = history.of_calls(Range(calls, calls) if settled else Range(calls / 2, plan.calls), prompts)
    total = _with_judging(total, plan.tree, plan.dataset, models)
    if plan.dataset and plan.searches(content):
        method, searched = method_named(content.policy.method), reach.searched_problems(plan.dataset)
        total += _dry_run(models, plan.dataset, False).estimate(content, method, searched)
    return total


def of_reproduction(
    plan: LearningPlan, selection: Selection, names: Sequence[str], models: RoleEndpoints, fresh: bool = False
) -> Estimate:
    plan.check()
    dry_run, content = (
        _dry_run(models, selection.dataset, fresh),
        engine.Tree.for_kind(selection.load_dataset().kind),
    )
    training = _dry_run(models, plan.dataset, fresh)
    problem_ids = runs.sample(selection.problems(), selection.limit)
    total = Estimate()
    for name in names:
        if ARMS[name].tree:
            total += _with_new_cards(
                dry_run, len(problem_ids) * selection.repeats, engine.DEFAULT_BUDGET, es_too=True
            )
        else:
            total += dry_run.estimate(content, method_named(name), problem_ids, selection.repeats)
    for _ in {ARMS[name].tree for name in names} - {""}:
        total += replace(_learning(plan, content, models, training), stored=0)
    return total


def _learning(plan: LearningPlan, content: engine.Tree, models: RoleEndpoints, dry_run: DryRun) -> Estimate:
    method = method_named(content.policy.method)
    problem_ids = runs.sample(plan.to_learn(), plan.limit)
    count, history = len(problem_ids), dry_run.history
    total = dry_run.estimate(content, method, problem_ids)
    # About as many problems fail as reach the late tiers. Each may bring a card, and a check of it.
    failures = history.escalation().times(count / 2, count)
    blocks = max(min(2 * len(content.domains), failures.high), 1)
    card_text = (
        sum(len(card.text) for card in content.cards) + failures.high * plan.rounds * CARD_SIZE
    ) / blocks
    block_size = min(card_text, content.policy.budget or card_text)
    es_too = plan.may_change(method) or not reading_of(method.name).by_tier
    # A method with few attempts stays short, since a round proposes no longer one than lean.
    most = max(method.attempts.total(), LEAN_CAP if plan.may_change(method) else 0) + 1
    again = partial(_with_new_cards, dry_run, block_size=block_size, most=most)
    total += again(count * (2 * plan.rounds - 1), es_too=es_too)
    if plan.new_batches and plan.limit:
        first_attempts = Range(1, 1).times(method.stages[0].attempts * count * (plan.rounds - 1))
        total += dry_run.with_judging(history.of_calls(first_attempts, Range(_PLAIN_PROMPT, _PLAIN_PROMPT)))
    validated = []
    if selection := plan.validation_problems():
        validated = runs.sample(selection.problems(), None)
        total += dry_run.estimate(content, method, validated)
        total += again(len(validated) * plan.rounds, es_too=es_too)
    # A round that changes no card needs neither of the next two.
    if plan.may_change(method):
        contested = min(len(validated) or count, method_search.MOST_PROBLEMS)
        total += _with_new_cards(dry_run, contested, block_size, True).times(0, _METHODS_TRIED * plan.rounds)
    if plan.autopilot and not plan.as_in_paper:
        pairs = max(harm_check.FEWEST_PAIRS - len(validated), 0)
        total += again(2 * pairs, es_too=True).times(0, plan.rounds)
    total += dry_run.with_judging(_trial_attempts(plan.trial_calls, models)).times(0, 2 * plan.rounds)

    teacher = History.of(endpoints.launch_settings(models.teacher or models.solver), plan.dataset)
    lessons = failures.times(1 / DIAGNOSES_IN_A_PROMPT, 1 / 3).plus(Range(0, 2 * blocks))
    teaching = teacher.of_calls(lessons, Range(2500, min(20_000 + block_size, plan.prompt_limit)))
    # A diagnosis reads a few attempts, at some three characters a token, in parts if they are long.
    # Problems that were wrong at first and right in the end are diagnosed too.
    diagnosed = Range(failures.low, count * history.reaching("MS", "ES").high)
    shown = history.reply_size().times(3, 12).plus(Range(500, 2500))
    prompts = Range(diagnosed.low * shown.low / plan.prompt_limit, diagnosed.high)
    teaching += teacher.of_calls(
        prompts.times(1, math.ceil(shown.high / plan.prompt_limit)),
        Range(2500, min(2500 + shown.high, plan.prompt_limit)),
    )
    if plan.opinions:
        teaching += teacher.of_calls(failures.times(0, 1), Range(1500, 13_000))
    return total + replace(teaching, from_history=True).times(plan.rounds)


def _with_new_cards(
    dry_run: DryRun, traces: int, block_size: float, es_too: bool = False, most: int = _TIERED_CALLS
) -> Estimate:
    """Solving again with changed cards. The ES attempts are stored already, unless ES reads cards too.

    `most` is the number of calls that a trace can take.
    """
    each = dry_run.history.escalation().times(2, 9).plus(Range(0, 2 if es_too else 0))
    # How far the tiers went says nothing of a shorter method.
    calls = (each if most >= _TIERED_CALLS else Range(0, most)).times(traces)
    sizes = Range(_PLAIN_PROMPT, _PLAIN_PROMPT + block_size)
    return dry_run.with_judging(dry_run.history.of_calls(calls, sizes))
