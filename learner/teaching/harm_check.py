"""On autopilot, a round's changes are checked together, and undone if they harm."""

import math
from dataclasses import asdict
from typing import Any

from cards import trees
from cards.actors import AUTOPILOT
from cards.models import Proposal
from learner.measuring import reports
from learner.models import Round
from learner.plans import LearningPlan
from learner.teaching import undoing
from solver.engine.text import digest
from solver.errors import InvalidInput
from solver.jobs import runs
from solver.models import Run, Snapshot
from solver.worker.script import Script

FEWEST_PAIRS, MOST_PROBLEMS, MOST_REPEATS = 50, 500, 5
# Two-sided. A harmful round costs more than a good one undone, so a loss need be no likelier than 4 to 1.
HARM_LEVEL = 0.4


async def check(script: Script, round_: Round, plan: LearningPlan) -> None:
    if pairs := await script.write(_start, round_, plan):
        await script.runs_finished()
        await script.write(_conclude, round_, pairs, await script.read(_difference, pairs))


def _problems(round_: Round, plan: LearningPlan) -> dict[str, list[int]]:
    """Validation problems, topped up with training problems that no change came from."""
    selection = plan.validation_problems()
    found = {"validation": runs.sample(selection.problems(), MOST_PROBLEMS) if selection else []}
    if (missing := FEWEST_PAIRS - len(found["validation"])) > 0:
        changes = round_.tree.proposals.filter(
            batch__round_number=round_.number, state=Proposal.State.ACCEPTED
        )
        sources = Proposal.traces.through.objects.filter(proposal__in=changes).values("trace__problem")
        found["others"] = runs.sample(plan.problems().exclude(pk__in=sources), missing)
    if not any(found.values()):
        found["sources"] = runs.sample(plan.problems(), FEWEST_PAIRS)
    return {name: ids for name, ids in found.items() if ids}


def _start(round_: Round, plan: LearningPlan) -> dict[str, list[int]]:
    """For each group of problems, the ids of its runs before and after the round."""
    round_.refresh_from_db()
    if note := round_.notes.get("check"):
        return {} if "undone" in note else note["runs"]
    after = trees.working_tree(round_.tree)
    if not round_.first_pass or after.hash == round_.first_pass.snapshot_id:
        return {}
    before, groups = Snapshot.load(round_.first_pass.snapshot_id), _problems(round_, plan)
    repeats = min(math.ceil(FEWEST_PAIRS / max(sum(map(len, groups.values())), 1)), MOST_REPEATS)
    # Training problems are drawn afresh, since those that are no source were picked for being right before.
    fresh = int(digest(["check", round_.job.seed, round_.pk])[:12], 16)
    pairs = {
        name: [
            runs.start(
                round_.job,
                f"round-{round_.pk}-check-{name}-{when}",
                runs.RunPlan(
                    f"{round_.tree} {when} round {round_.number}, checked for harm",
                    content,
                    content.policy.method,
                    problem_ids,
                    repeats,
                    None if name == "validation" else fresh,
                ),
            ).pk
            for when, content in (("before", before), ("after", after))
        ]
        for name, problem_ids in groups.items()
    }
    round_.note("check", {"runs": pairs})
    return pairs


def _difference(pairs: dict[str, list[int]]) -> dict[str, Any]:
    from learner.measuring import statistics  # numpy and mpmath are slow to import

    paired: dict[int, tuple[list[bool], list[bool]]] = {}
    for ids in pairs.values():
        paired |= reports.paired(*(reports.outcomes(Run(pk=pk)) for pk in ids))
    if not paired:
        raise InvalidInput(
            "The round cannot be checked for harm, since every problem of the check failed. "
            "Retry the failed problems."
        )
    before, after = ([draws[side] for draws in paired.values()] for side in (0, 1))
    return {
        **asdict(statistics.trial(before, after)),
        "problems": len(paired),
        "draws": sum(map(len, before)),
        "right_before": sum(map(sum, before)),
        "right_after": sum(map(sum, after)),
    }


def _conclude(round_: Round, pairs: dict[str, list[int]], found: dict[str, Any]) -> None:
    harms = found["value"] < 0 and found["p_value"] < HARM_LEVEL
    if harms:
        undoing.undo_round(round_.tree, round_.number, AUTOPILOT)
    round_.note("check", {"runs": pairs, **found, "undone": harms})
