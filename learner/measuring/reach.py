"""Which training problems reach which tiers and domains of a tree, as far as its recent runs tell."""

from dataclasses import dataclass
from typing import Any

from cards import trees
from cards.models import Tree, TreeRun
from solver.engine import tree as engine
from solver.engine.policy import FALLBACK, method_named
from solver.engine.reading import Reading
from solver.jobs import runs
from solver.models import Job, Problem, Trace

SEARCHED_PROBLEMS = 60
_RUNS_SEARCHED = 12
_TRACES_SEARCHED = 5000


@dataclass(frozen=True)
class Reach:
    tiers: tuple[str, ...]
    domain: str | None  # None if no run has needed to know


def reading_of(content: engine.Tree) -> tuple[Reading, tuple[str, ...]]:
    """With its tiers in order. The cards of a tree whose method reads none are read as in the paper."""
    method = method_named(content.policy.method)
    if method.reading is None:
        method = method_named("kace")
    return method.reading or Reading(), tuple(dict.fromkeys(stage.tier for stage in method.stages))


def reads_at_once(content: engine.Tree) -> bool:
    """Whether first attempts read cards, so that every problem reaches them."""
    reading, tiers = reading_of(content)
    shared = engine.Card(
        number=1, title="", use_when="", body="", type="any", tier=engine.UNIVERSAL, domain=engine.ANY_DOMAIN
    )
    return bool(reading.cards(content.with_cards([shared]), tiers[0], content.domains[0]))


def one_attempt(content: engine.Tree, blocks: dict[str, list[str]]) -> tuple[str, dict[str, Any]]:
    """The method and options of a run in which each problem reads its block once, by the problem's id."""
    if reading_of(content)[0].picker == "words":
        return "nearest-single", {}
    return "single", {"blocks": blocks}


def reach_of(content: engine.Tree, exit_tier: str, domain: str) -> Reach:
    return _reach(reading_of(content)[1], content.domains, exit_tier, domain)


def _reach(tiers: tuple[str, ...], domains: tuple[str, ...], exit_tier: str, domain: str) -> Reach:
    if exit_tier != FALLBACK:
        tiers = tiers[: tiers.index(exit_tier) + 1 if exit_tier in tiers else 1]
    return Reach(tiers, domains[0] if len(domains) == 1 else domain if domain in domains else None)


def known_problems(tree: Tree, content: engine.Tree, dataset: int | None = None) -> dict[int, Reach]:
    """The furthest that each problem has gone. With a `dataset`, only its problems."""
    usable, tiers = Problem.objects.teachable(), reading_of(content)[1]
    found: dict[int, Reach] = {}
    if dataset:
        usable = usable.filter(dataset=dataset)
        if reads_at_once(content):
            found = dict.fromkeys(runs.sample(usable, _TRACES_SEARCHED), reach_of(content, "", ""))
    traces = Trace.objects.filter(state=Trace.State.SOLVED, problem__in=usable)
    # Evaluations on held-out problems would crowd out the runs that tell anything.
    telling = TreeRun.objects.filter(tree=tree).exclude(run__evaluation__split__in=("validation", "test"))
    recent = list(telling.order_by("-pk").values_list("run", flat=True)[:_RUNS_SEARCHED])
    rows = traces.filter(run__in=recent).order_by("-pk").values_list("problem", "tier", "domain")
    for problem, tier, domain in rows[:_TRACES_SEARCHED]:
        reach = _reach(tiers, content.domains, tier, domain)
        newer = found.get(problem, reach)
        found[problem] = Reach(max(newer.tiers, reach.tiers, key=len), newer.domain or reach.domain)
    return found


def searched_problems(dataset: int) -> list[int]:
    return runs.sample(Problem.objects.teachable().filter(dataset=dataset), SEARCHED_PROBLEMS)


def start_search(job: Job, tree: Tree, dataset: int) -> None:
    """Solves some training problems, to see where they go. Stored replies will do for that."""
    content, options = trees.working_tree(tree), {"classify": ["escalated"]}
    title, method = "Finding problems that reach the cards", content.policy.method
    plan = runs.RunPlan(title, content, method, searched_problems(dataset), 1, 0, options)
    TreeRun.objects.get_or_create(run=runs.start(job, "scouting", plan), tree=tree)
