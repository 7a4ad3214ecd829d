"""What each card and proposal was measured to do. An effect is given only for the text that was measured."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import F, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce

from cards.checks import flagging
from cards.history import locked
from cards.models import Batch, Card, Proposal, Revision, Tree
from cards.proposals import Draft
from learner.measuring import reports
from learner.measuring.changes import PROPOSAL_ROWS, Change, Fingerprints
from learner.measuring.subsets import FEWEST_PAIRS
from learner.models import CardEffect, Measurement
from solver import endpoints
from solver.bulk import chunks
from solver.engine.text import digest
from solver.engine.tree import ANY_DOMAIN
from solver.models import Run
from solver.prepared import prepared

FINDINGS = ("hurts", "not needed", "helps", "cannot tell")
_FIGURES = ("value", "low", "high", "verdict", "pairs", "fixed", "broken", "by_block")
PUBLISHED = ("title", "finding", "partial", *_FIGURES)
_TELLING = Q(pairs__gte=FEWEST_PAIRS) | Q(columns=[])


def of_cards(tree: Tree, card_ids: Collection[int] | None = None) -> dict[int, CardEffect]:
    """By card number, for the active cards. One measured as a proposal keeps that effect once accepted."""
    found = (
        _standing(tree.pk).annotate(subject=Coalesce("card", "proposal__card")).filter(subject__isnull=False)
    )
    if card_ids is not None:
        found = found.filter(subject__in=card_ids)
    by_text = {(each.subject, each.fingerprint): each for each in _up_to_date(found)}  # type: ignore[attr-defined]
    if not by_text:
        return {}
    fingerprints, effects = Fingerprints(tree), {}
    for part in chunks(list({card for card, _ in by_text})):
        rows = Revision.objects.filter(current_of__in=part, active=True).values_list(
            "card", "card__number", "title", "use_when", "body", "type", "tier", "domain__name"
        )
        for card, number, title, use_when, body, card_type, tier, domain in rows:
            draft = Draft(title, use_when, body, card_type, tier, domain or ANY_DOMAIN)
            varied = by_text.get((card, fingerprints.of(None, draft)))
            if effect := varied or by_text.get((card, fingerprints.of_unread(draft))):
                # It may have been measured before it was a card.
                effect.card, effects[number] = Card(pk=card, number=number), effect
    return effects


def of_proposals(tree: Tree, proposals: QuerySet[Proposal]) -> dict[int, CardEffect]:
    """By proposal id. None is given for one that was rewritten or moved since, or whose card was."""
    found = {
        each.proposal_id: each for each in _up_to_date(_standing(tree.pk).filter(proposal__in=proposals))
    }
    if not found:
        return {}
    fingerprints, effects = Fingerprints(tree), {}
    for proposal in proposals.select_related("result", *PROPOSAL_ROWS):
        if (effect := found.get(proposal.pk)) and _still_describes(effect, proposal, fingerprints):
            effects[proposal.pk] = effect
    return effects


def of_proposal(tree: Tree, proposal: Proposal) -> CardEffect | None:
    """As `of_proposals`, for one that is loaded."""
    found = _newest_of_proposal(tree.pk, proposal.pk)
    if _conclude_outdated(each.measurement for each in found):
        found = _newest_of_proposal(tree.pk, proposal.pk)
    if not (found and _still_describes(found[0], proposal, Fingerprints(tree))):
        return None
    found[0].proposal = proposal
    return found[0]


@prepared
def _newest_of_proposal(tree_id: int, proposal_id: int) -> QuerySet[CardEffect]:
    own = _standing(tree_id).filter(proposal=proposal_id).select_related("measurement__job")
    return own.defer("measurement__experiments", "measurement__job__output").reverse()[:1]


def _still_describes(effect: CardEffect, proposal: Proposal, fingerprints: Fingerprints) -> bool:
    if proposal.pending:
        change = Change.of_proposal(proposal)
        return effect.fingerprint == fingerprints.of(change.before, change.after)
    return not (proposal.result and proposal.result.amended)


def measured(batch: Batch) -> set[int]:
    """The ids of the proposals that were attempted often enough for a gross harm to show."""
    return set(of_proposals(batch.tree, batch.proposals.all()))


def of_measurement(measurement: Measurement) -> list[CardEffect]:
    """All that it measured, the most harmful first. Empty until its attempts are done."""
    return worst_first(
        _up_to_date(measurement.effects.exclude(measurement__graded="").select_related("card"))
    )


def worst_first(effects: Iterable[CardEffect]) -> list[CardEffect]:
    def rank(effect: CardEffect) -> tuple[int, float, int]:
        return FINDINGS.index(effect.finding.removeprefix("removing it ")), -abs(effect.value), effect.pk

    return sorted(effects, key=rank)


def _standing(tree_id: int) -> QuerySet[CardEffect]:
    found = CardEffect.objects.filter(_TELLING, measurement__tree=tree_id, superseded=False)
    return found.exclude(measurement__graded="").order_by("pk")


def _up_to_date(effects: QuerySet[CardEffect]) -> list[CardEffect]:
    measurements = list(Measurement.objects.filter(pk__in=effects.values("measurement")).defer("experiments"))
    if not measurements:
        return []
    _conclude_outdated(measurements)
    return list(effects.select_related("proposal").defer("proposal__body", "proposal__word_bits"))


def _conclude_outdated(measurements: Iterable[Measurement]) -> bool:
    """Works out again those whose answers were corrected, or whose failed attempts were retried."""
    outdated = [each for each in measurements if each.graded != _graded(each)]
    for measurement in outdated:
        conclude(measurement)
    return bool(outdated)


def _graded(measurement: Measurement) -> str:
    """Changes whenever its outcomes may have. Summed in the database, since there are thousands of runs."""
    return digest(_sums_of_complete_runs(measurement.job_id, measurement.step_prefix))


@prepared
def _sums_of_complete_runs(job_id: int, step_prefix: str) -> QuerySet[Run, Any]:
    runs = Run.objects.filter(job=job_id, step__startswith=Value(step_prefix))
    complete = runs.filter(total__lte=F("solved") + F("failed"))
    return complete.values_list("job").annotate(Sum("solved"), Sum("recounts"))


def conclude(measurement: Measurement) -> None:
    """Works out the effects from the attempts as they are graded now, and flags the harmful proposals."""
    graded = _graded(measurement)
    effects = list(measurement.effects.select_related("proposal"))
    harms = {effect.pk: effect.harm for effect in effects}
    _estimate(effects, measurement)
    with locked(measurement.tree_id):
        first = Measurement.objects.filter(pk=measurement.pk, graded="").exists()
        Measurement.objects.filter(pk=measurement.pk).update(graded=graded)
        CardEffect.objects.bulk_update(effects, _FIGURES, batch_size=100)
        if first:
            _supersede(measurement, effects)
        for effect in effects:
            changed = effect.pairs >= FEWEST_PAIRS if first else effect.harm != harms[effect.pk]
            if effect.proposal and changed and not effect.superseded:
                flagging.record_harm(effect.proposal, effect.harm)


def _estimate(effects: Sequence[CardEffect], measurement: Measurement) -> None:
    from learner.measuring import statistics  # numpy and mpmath are slow to import

    outcomes = reports.outcomes_by_run(measurement.run_ids)
    # For each subset, how often each pair of outcomes came: under it, and under its opposite.
    counted = [
        [(pair["on"], _pairs(*(outcomes[run] for run in pair["runs"]))) for pair in experiment["pairs"]]
        for experiment in measurement.experiments
    ]
    tested = sum(bool(effect.columns) for effect in effects)
    for effect in effects:
        blocks: dict[str, Counter[str]] = defaultdict(Counter)
        for number, place, made_when_on in effect.columns:
            for on, counts in counted[number]:
                made = on[place] == made_when_on
                blocks[measurement.experiments[number]["block"]].update(
                    pairs=counts.total(), fixed=counts[made, not made], broken=counts[not made, made]
                )
        total = sum(blocks.values(), Counter[str]())
        effect.pairs, effect.fixed, effect.broken = total["pairs"], total["fixed"], total["broken"]
        effect.by_block = [{"block": name, **counts} for name, counts in blocks.items()]
        found = asdict(statistics.one_of_many(effect.fixed, effect.broken, effect.pairs, tested))
        for name in ("value", "low", "high", "verdict"):
            setattr(effect, name, found[name])


def _pairs(one: reports.Outcomes, other: reports.Outcomes) -> Counter[tuple[bool, bool]]:
    return Counter((one[draw], other[draw]) for draw in one.keys() & other.keys())


def _supersede(measurement: Measurement, effects: Iterable[CardEffect]) -> None:
    """The newest effect of a text stands, unless the same solver gave an earlier one over twice the pairs."""
    newest = {_subject(each): each for each in effects if each.pairs >= FEWEST_PAIRS or not each.columns}
    earlier = _standing(measurement.tree_id).exclude(measurement=measurement).select_related("proposal")
    solvers = {
        pk: endpoints.solver_of(used)
        for pk, used in measurement.tree.measurements.values_list("pk", "job__endpoints")
    }
    losers = []
    for old in earlier:
        if new := newest.get(_subject(old)):
            stands = solvers[old.measurement_id] == solvers[measurement.pk] and old.pairs > 2 * new.pairs
            new.superseded |= stands
            losers.append(new.pk if stands else old.pk)
    for part in chunks(losers):
        CardEffect.objects.filter(pk__in=part).update(superseded=True)


def _subject(effect: CardEffect) -> tuple[int | None, int | None, str]:
    proposal = effect.proposal
    if proposal and proposal.state != Proposal.State.ACCEPTED:
        return None, proposal.pk, effect.fingerprint
    return proposal.card_id if proposal else effect.card_id, None, effect.fingerprint
