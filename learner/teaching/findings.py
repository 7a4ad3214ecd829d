"""What a round found beyond its cards, in the words that its page and the command both show."""

from typing import Any

from learner.models import Round
from learner.teaching import method_proposals, routing
from solver.models import Run

_CHECKED_ON = {
    "validation": "validation problems",
    "others": "training problems that no change came from",
    "sources": "the changes' own source problems, for want of others",
}


def methods_tried(round_: Round) -> list[dict[str, Any]]:
    """The tree's own method comes first."""
    runs = Run.objects.filter(pk__in=round_.notes.get("methods", {}).get("runs", ())).select_related("job")
    return [method_proposals.figures(run) for run in runs.defer("card_reads").order_by("pk")]


def routing_summary(round_: Round) -> str:
    if not (counts := round_.notes.get("routing", {})).get("problems"):
        return ""
    misses = [f"{counts[name]:,} {words}" for name, words in routing.MISSES.items() if counts[name]]
    return (
        f"Of the {counts['problems']:,} problems that have a card of their own, {counts['read']:,} read it "
        f"in the second pass{'; ' if misses else ''}{'; '.join(misses)}."
    )


def check_summary(round_: Round) -> str:
    if "undone" not in (check := round_.notes.get("check", {})):
        return ""
    problems = " and ".join(words for name, words in _CHECKED_ON.items() if name in check["runs"])
    outcome = "They seem to harm, so autopilot undid them." if check["undone"] else "They were kept."
    return (
        f"With this round's changes {check['right_after']:,} of {check['draws']:,} solves were right, and "
        f"without them {check['right_before']:,}, on {problems}. {outcome}"
    )
