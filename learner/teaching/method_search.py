"""Tries other ways of reading an auto tree, and proposes the one that the evidence favours."""

from dataclasses import dataclass

from cards import trees
from cards.checks import budget
from cards.models import Proposal
from learner.measuring import reports
from learner.models import MethodProposal, Round
from learner.plans import LearningPlan
from solver.engine.nearest import NEAREST
from solver.engine.policy import AUTO, READINGS, method_named, reading_of
from solver.engine.text import digest
from solver.engine.tree import Tree
from solver.jobs import runs
from solver.jobs.tallies import Tally
from solver.models import Run, Snapshot, Split
from solver.worker.script import Script

MOST_PROBLEMS = 200
# Two-sided. A gain has to be unlikely by chance, one time in twenty.
GAIN_LEVEL = 0.1
# A method that is no more accurate has to save this share of the cost, and be unlikely to lose this much.
SAVING, LARGEST_LOSS = 0.2, 0.05
# The part of a 95% margin that leaves one chance in five beyond it.
_LIKELY = 0.43


@dataclass(frozen=True)
class _Contest:
    """The tree and the problems on which every method is tried."""

    content: Tree
    problem_ids: list[int]
    split: str
    seed: int | None
    rejected: set[str]


async def search(script: Script, round_: Round, plan: LearningPlan) -> None:
    if not (contest := await script.write(_contest, round_, plan)):
        return

    async def measure(names: list[str]) -> list[Run]:
        found = []
        # One after another, so that a provider's prompt cache serves each.
        for name in names:
            found.append(await script.write(_start, round_, contest, name))
            await script.runs_finished()
        return found

    own = contest.content.policy.method
    current, *tried = await measure([own, *_candidates(contest)])
    # Where the first attempt reads cards, one attempt is enough to choose among the readings.
    singles = [run for run in tried if run.method.endswith("-single")]
    if singles and (best := await script.read(max, singles, key=_accuracy)):
        lean = best.method.removesuffix("single") + "lean"
        tried += await measure([lean] if lean not in (own, *contest.rejected) else [])
    await script.write(_conclude, round_, contest, current, tried)


def _contest(round_: Round, plan: LearningPlan) -> _Contest | None:
    first = round_.job.runs.filter(step__startswith=_step(round_, "")).order_by("pk").first()
    content = Snapshot.load(first.snapshot_id) if first else trees.working_tree(round_.tree)
    if not (content.cards and round_.first_pass and plan.may_change(method_named(content.policy.method))):
        return None
    rejected = MethodProposal.objects.filter(round__tree=round_.tree_id, state=Proposal.State.REJECTED)
    names = set(rejected.values_list("method", flat=True))
    if (selection := plan.validation_problems()) and selection.problems().exists():
        # With the job's own seed, so that the round's validation reuses the replies.
        problems, split, seed = selection.problems(), Split.VALIDATION, None
    else:
        # Drawn afresh: the cards were written from the first pass's draws.
        problems = plan.problems().filter(traces__run=round_.first_pass)
        split, seed = Split.TRAIN, int(digest(["methods", round_.job.seed, round_.pk])[:12], 16)
    problem_ids = runs.problem_ids(first) if first else runs.sample(problems, MOST_PROBLEMS)
    return _Contest(content, problem_ids, split, seed, names) if problem_ids else None


def _candidates(contest: _Contest) -> list[str]:
    content = contest.content
    own, readings = content.policy.method, ["kace", "playbook"]
    if len(content.domains) > 1:
        readings += ["no-domain", "no-difficulty"]
    if len(content.cards) > 2 * NEAREST:
        readings.append("nearest")
    usable = [name for name in readings if READINGS[name] == reading_of(own) or budget.fits(content, name)]
    names = [f"{AUTO}-{name}-{'lean' if READINGS[name].by_tier else 'single'}" for name in usable]
    return [name for name in names if name not in (own, *contest.rejected)]


def _step(round_: Round, method: str) -> str:
    return f"round-{round_.pk}-method-{method}"


def _start(round_: Round, contest: _Contest, method: str) -> Run:
    title = f"{round_.tree}, round {round_.number}, read as {method}"
    plan = runs.RunPlan(title, contest.content, method, contest.problem_ids, seed=contest.seed)
    return runs.start(round_.job, _step(round_, method), plan)


def _accuracy(run: Run) -> float:
    """The least that it can be, so that no method gains by failing on the hard problems."""
    run.refresh_from_db()
    total = Tally.of(run).total
    return total.correct / (total.traces + run.failed or 1)


def _cost(run: Run) -> float:
    """For each problem: in money, or in tokens where the solver has no prices."""
    total = Tally.of(run).total
    return (total.cost or total.input_tokens + total.output_tokens) / (total.traces or 1)


def _is_favoured(current: Run, other: Run) -> bool:
    gain = reports.difference(current, other)
    if gain.value > 0 and gain.p_value < GAIN_LEVEL:
        return True
    likely_worst = gain.value - _LIKELY * (gain.value - gain.low)
    return gain.value >= 0 and likely_worst > -LARGEST_LOSS and _cost(other) <= (1 - SAVING) * _cost(current)


def _conclude(round_: Round, contest: _Contest, current: Run, tried: list[Run]) -> None:
    accuracies = {run: _accuracy(run) for run in (current, *tried)}
    favoured = [run for run in tried if _is_favoured(current, run)]
    if best := max(favoured, key=lambda run: (accuracies[run], -_cost(run)), default=None):
        values = {"old_method": current.method, "method": best.method, "old_run": current, "run": best}
        MethodProposal.objects.get_or_create(round=round_, defaults=values | {"split": contest.split})
    round_.note("methods", {"split": contest.split, "runs": [run.pk for run in accuracies]})
