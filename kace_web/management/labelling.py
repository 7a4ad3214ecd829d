"""What the commands that move a label print."""

import shlex

from cards.models import Deployment, Label
from kace_web.management.following import say
from learner.measuring import comparisons, moves


def show_label(label: Label) -> None:
    print(f"{label} is now {label.version}.")
    kept = f"kept for {label.keep_text_days:,} days" if label.keep_text_days else "not kept"
    say(f"It has {label.deployment.settings}. The text of its requests is {kept}.")
    if not label.deployment.solver:
        say("It cannot answer at /v1 until it has a solver. Set the label again, with --solver.")
    if label.candidate:
        say(f"{label.candidate_share}% of its requests go to the candidate {label.candidate}.")


def show_difference(old: Deployment, new: Deployment) -> None:
    if move := moves.measured(old, new):
        found = move.difference
        value, low, high = (100 * found[name] for name in ("value", "low", "high"))
        say(
            f"Against {old}, on {found['paired_problems']:,} problems of {move.problems}: "
            f"{value:+.1f} points ({low:+.1f} to {high:+.1f}), {comparisons.verdict_text(found)}."
        )
    elif old.solver and new.solver:
        arms = [f"{each.method}:{each.version}/{each.solver}" for each in (old, new)]
        if old.classifier != new.classifier:
            how = "Evaluate each with its own classifier, or compare them from the label's page."
        else:
            classifier = ["--classifier", new.classifier.name] if new.classifier else []
            how = f"To measure it: kace compare DATASET {shlex.join([*arms, *classifier])}"
        say(f"The difference from {old} has not been measured. {how}")
