"""What trials found. A result follows corrected answers, and says when its text is no longer the card's."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from cards.checks import flagging
from cards.models import Proposal, Revision
from learner.measuring import reports
from learner.models import Trial
from solver import endpoints
from solver.engine.text import digest
from solver.jobs import lifecycle
from solver.jobs.tallies import Tally
from solver.models import Run

GROUPS = {"sources": "its source problems", "others": "other problems that reach its block"}


@dataclass(frozen=True)
class Arms:
    """What a trial's two arms are called, after "were right"."""

    changed: str = "with it"
    unchanged: str = "without"
    heading: str = ""


_ARMS: dict[str, Arms] = {
    Proposal.Action.EDIT: Arms("with the edit", "without", "The edit"),
    Proposal.Action.RELOCATE: Arms("with the card moved", "with it in place", "Moving the card"),
    Proposal.Action.DEPRECATE: Arms("with the card removed", "with it kept", "Removing the card"),
}


def arms_of(trial: Trial) -> Arms:
    return _ARMS.get(trial.proposal.action if trial.proposal else "", Arms())


def up_to_date(found: QuerySet[Trial]) -> list[Trial]:
    """Works out again the results that regrading has changed, and sets each trial's `outdated`."""
    trials = list(found.select_related("job", "proposal__result"))
    ended = [trial for trial in trials if trial.result]
    if not ended:
        return trials
    stamps = reports.stamps([run for trial in ended for run in trial.run_ids])
    for trial in ended:
        if trial.plan.get("graded") != digest([stamps[run] for run in trial.run_ids]):
            conclude(trial)
    _mark_outdated(ended)
    return trials


def _mark_outdated(trials: list[Trial]) -> None:
    cards = {trial: trial.proposal.card_id if trial.proposal else trial.card_id for trial in trials}
    history: dict[int | None, list[tuple[datetime, list[Any]]]] = defaultdict(list)
    revisions = Revision.objects.filter(card__in=set(cards.values()) - {None}).order_by("pk")
    for card, created, *face in revisions.values_list(
        "card", "created", "title", "use_when", "body", "tier", "domain"
    ):
        history[card].append((created, face))
    first_runs = [trial.run_ids[0] for trial in trials if trial.run_ids]
    started = dict(Run.objects.filter(pk__in=first_runs).values_list("pk", "created"))
    for trial in (trial for trial in trials if trial.run_ids):
        proposal, faces = trial.proposal, history[cards[trial]]
        tried = [face for created, face in faces if created <= started[trial.run_ids[0]]]
        if proposal and not proposal.pending:
            trial.outdated = bool(proposal.result and proposal.result.amended)
        else:
            trial.outdated = bool(tried) and tried[-1] != faces[-1][1]
        if proposal and "place" in trial.plan:
            trial.outdated |= trial.plan["place"] != [proposal.tier, proposal.domain_id]


def conclude(trial: Trial) -> None:
    """Stores the result, and flags a proposal that does harm."""
    stamps = reports.stamps(trial.run_ids)
    before = trial.result and _harm(trial)
    trial.result = _result(trial)
    trial.plan["graded"] = digest([stamps[run] for run in trial.run_ids])
    trial.save(update_fields=["result", "plan"])
    if trial.proposal and trial.run_ids and _harm(trial) != before:
        flagging.record_harm(trial.proposal, _harm(trial))


def _harm(trial: Trial) -> str:
    arms = arms_of(trial)
    groups: Iterable[dict[str, Any]] = trial.result["groups"] if trial.result else ()
    return " ".join(
        f"On {group['label']}, {group['right_with']} of {group['draws']} attempts were right {arms.changed}, "
        f"against {group['right_without']} {arms.unchanged}."
        for group in groups
        if group["verdict"] == "worse"
    )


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
