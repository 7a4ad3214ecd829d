"""The numbered revisions of a tree's settings. Write and check them under the tree's lock."""

from typing import Any

from cards.actors import Actor
from cards.models import SettingsRevision, Tree
from solver.engine.answers.kinds import AnswerKind
from solver.errors import Conflict

FIELDS = (
    *("name", "description", "budget", "method", "trust_labels"),
    *("prompts", "task", "answer_kind", "card_types"),
)


def latest(tree: Tree) -> SettingsRevision:
    return tree.settings_revisions.latest("number")


def record(tree: Tree, actor: Actor, reason: str = "") -> None:
    values, number = {name: getattr(tree, name) for name in FIELDS}, tree.settings_revisions.count() + 1
    tree.settings_revisions.create(number=number, values=values, author=actor.name, reason=reason)


def require_unchanged(tree: Tree, seen: int | None) -> None:
    """`seen` is the number of the revision that the person read."""
    if seen and (now := latest(tree)).number != seen:
        raise Conflict(
            f"{now.author or 'Somebody'} changed the settings in the meantime. "
            f"Look at revision {now.number}, and try again."
        )


def differences(old: SettingsRevision | None, new: SettingsRevision) -> list[tuple[str, str, str]]:
    """The changed settings, each as (name, old value, new value)."""
    was, now = _in_words(old.values) if old else {}, _in_words(new.values)
    return [(name, was.get(name, ""), text) for name, text in now.items() if was.get(name, "") != text]


def _in_words(values: dict[str, Any]) -> dict[str, str]:
    kind = AnswerKind(**values["answer_kind"])
    return {
        **{name: values[name] for name in ("name", "description", "task", "method")},
        "kind of answer": str(kind),
        "labels": ", ".join(kind.labels),
        "reminder prompt": "",
        **{f"{name} prompt": text for name, text in values["prompts"].items()},
        "card types": ", ".join(values["card_types"]),
        "budget": str(values["budget"] or "no limit"),
        "trust the datasets' subjects": "yes" if values["trust_labels"] else "no",
    }
