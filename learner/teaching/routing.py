"""Counts how often a problem does not read the card that it needs, and why."""

from collections import Counter, defaultdict

from cards.models import Proposal, Tree
from learner.models import Diagnosis
from solver.engine.policy import reading_of
from solver.engine.tree import ANY_DOMAIN
from solver.models import Run, Snapshot, Trace

MISSES = {
    "left_early": "left before any card was read",
    "other_domain": "went, by the classifier, to a domain that lacks it",
    "other_tier": "stopped at a tier that lacks it",
    "not_picked": "read other cards instead",
}


def own_cards(tree: Tree, run: Run) -> dict[int, set[int]]:
    """For the run's problems, the cards that were written from each, or that a teacher said it lacked."""
    problems = run.traces.values("problem")
    sources = Proposal.traces.through.objects.filter(
        proposal__tree=tree, proposal__action="add", proposal__state="accepted", trace__problem__in=problems
    )
    named = Diagnosis.objects.filter(round__tree=tree, trace__problem__in=problems, card_number__isnull=False)
    found: dict[int, set[int]] = defaultdict(set)
    for problem, number in (
        *sources.values_list("trace__problem", "proposal__card__number"),
        *named.values_list("trace__problem", "card_number"),
    ):
        found[problem].add(number or 0)
    return found


def count(tree: Tree, run: Run) -> dict[str, int]:
    """Of the problems that have a card, how many "read" it, and how many did not for each of the MISSES."""
    content, reading, own = Snapshot.load(run.snapshot_id), reading_of(run.method), own_cards(tree, run)
    cards, counts = {card.number: card for card in content.cards}, Counter[str]()
    for trace in run.traces.filter(state=Trace.State.SOLVED).only(
        "run", "problem", "tier", "domain", "cards"
    ):
        if not (needed := own.get(trace.problem_id, set()) & cards.keys()):
            continue
        domains = {reading.place(cards[number].tier, cards[number].domain).domain for number in needed}
        if needed & trace.card_numbers:
            counts["read"] += 1
        elif trace.tier == "ES" and reading.by_tier:
            counts["left_early"] += 1
        elif reading.picker:
            counts["not_picked"] += 1
        else:
            counts["other_tier" if domains & {trace.domain, ANY_DOMAIN} else "other_domain"] += 1
    return {"problems": counts.total(), **{name: counts[name] for name in ("read", *MISSES)}}
