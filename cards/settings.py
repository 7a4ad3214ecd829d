"""Checks what a person typed for a tree's settings, and suggests settings that suit a dataset."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count

from cards.history import clean_note
from solver.engine import tree as engine
from solver.engine.answers.kinds import AnswerKind
from solver.engine.text import MAX_NAME, clean
from solver.errors import InvalidInput
from solver.models import Dataset, Split

MAX_BUDGET = 10_000_000
MAX_TASK = 500
MAX_CARD_TYPES = 20
_MOST_SUGGESTED_DOMAINS = 20


def clean_budget(budget: int | None) -> int | None:
    if budget is not None and not 1 <= budget <= MAX_BUDGET:
        raise InvalidInput(f"The budget must be between 1 and {MAX_BUDGET:,} characters.")
    return budget


def clean_task(task: str | None, kind: AnswerKind) -> str:
    task = " ".join(clean(task or "").split())
    if len(task) > MAX_TASK:
        raise InvalidInput(
            f"The task is one sentence of at most {MAX_TASK} characters. Put the rest in the instructions."
        )
    return task or engine.DEFAULT_TASKS[kind.name]


def clean_card_types(names: Sequence[str]) -> list[str]:
    types = list(dict.fromkeys(filter(None, (" ".join(name.lower().split()) for name in names))))
    if not 1 <= len(types) <= MAX_CARD_TYPES:
        raise InvalidInput(f"A tree needs between 1 and {MAX_CARD_TYPES} card types.")
    for name in types:
        if not re.fullmatch(engine.CARD_TYPE_PATTERN, name):
            raise InvalidInput(
                f'"{clean(name)[:40]}" cannot be a card type. Use at most 20 letters, digits or hyphens.'
            )
    return types


def clean_instructions(text: str | None) -> str:
    return clean_note(text or "", "text of the instructions").replace("\r\n", "\n")


@dataclass(frozen=True)
class SuggestedSettings:
    content: engine.Tree
    from_subjects: bool


def suggested_for(dataset: Dataset) -> SuggestedSettings:
    """The dataset's kind of answer, with its commonest training subjects as the domains."""
    content = engine.Tree.for_kind(dataset.kind)
    train = dataset.problems.filter(split=Split.TRAIN, excluded=False)
    counted = train.values_list("subject").annotate(count=Count("pk")).order_by("-count", "subject")
    subjects = [" ".join(subject.split()) for subject, _ in counted[: 5 * _MOST_SUGGESTED_DOMAINS]]
    distinct: dict[str, str] = {}
    for subject in subjects:
        if subject.isprintable() and 0 < len(subject) <= MAX_NAME:
            distinct.setdefault(subject.casefold(), subject)
    domains = [name for folded, name in distinct.items() if folded not in (engine.ANY_DOMAIN, "other")]
    if len(domains) < 2:
        return SuggestedSettings(content, from_subjects=False)
    # The last domain takes the problems that fit no other.
    domains = [*sorted(domains[:_MOST_SUGGESTED_DOMAINS], key=str.casefold), "other"]
    return SuggestedSettings(content.changed(domains=domains), from_subjects=True)
