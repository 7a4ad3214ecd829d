"""Undoes an import, or deletes a whole dataset. Problems that a run or card refers to are never removed."""

from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import PROTECT, ManyToOneRel, QuerySet
from django.db.models.functions import Now

from solver.bulk import chunks
from solver.datasets.additions import remove_hidden
from solver.datasets.editing import correct_answers
from solver.errors import InvalidInput, NotFound
from solver.models.problems import Addition, Dataset, Fingerprint, Problem, ProblemChange


def undo_import(dataset: Dataset, number: int | None = None, *, actor: str) -> str:
    """Removes the problems that one import added, by default the last, and puts back the answers that it
    replaced unless they have changed since. Returns a summary."""
    additions = dataset.additions.defer("problem_ids", "skipped").order_by("-number")
    addition = (additions if number is None else additions.filter(number=number)).first()
    gone = NotFound(f"{dataset.name} has no such import. It may have been undone already.")
    if addition is None:
        raise gone
    own = Addition.with_hidden.filter(number=addition.number)
    problems = Problem.with_hidden.filter(addition=addition.number)
    refusal = InvalidInput(
        "Nothing was undone, because runs or cards refer to problems of this import. "
        "Exclude those problems, or import the right file under a new name."
    )
    # The check is too slow to hold the database for, so it is repeated once no run can start on them.
    if _is_used(own, problems):
        raise refusal
    if not own.filter(dataset=dataset, hidden=None).update(hidden=Now()):
        raise gone
    if _is_used(own, problems):
        own.update(hidden=None)
        raise refusal
    remove_hidden(own)
    restored: dict[int, str] = {}
    for some in chunks(addition.corrections):
        now = dict(Problem.objects.filter(pk__in=[pk for pk, *_ in some]).values_list("pk", "answer"))
        restored |= {pk: old for pk, old, new in some if now.get(pk) == new}
    correct_answers(restored, actor=actor)
    summary = f"Problems removed: {addition.size:,}. Answers put back: {len(restored):,}."
    # An empty dataset would keep its guessed kind for the next import. A judge or webhook is worth keeping.
    if dataset.grader or dataset.problems.exists():
        return summary
    delete_dataset(dataset)
    return f"{summary} Deleted {dataset.name}, which was left empty."


def delete_dataset(dataset: Dataset) -> None:
    refusal = InvalidInput(f"{dataset.name} cannot be deleted, because runs or cards refer to its problems.")
    own, additions = Dataset.with_hidden.filter(pk=dataset.pk), Addition.with_hidden.filter(dataset=dataset)
    problems = Problem.with_hidden.filter(dataset=dataset)
    if _is_used(additions, problems) or _is_referred_to(own, PROTECT):
        raise refusal
    with transaction.atomic():
        # The name is free at once, however long the problems take to remove.
        own.update(hidden=True, name=uuid4().hex)
        additions.update(hidden=Now())
    if _is_used(additions, problems):
        with transaction.atomic():
            own.update(hidden=False, name=dataset.name)
            additions.update(hidden=None)
        raise refusal
    remove_hidden(additions)


def _is_used(additions: QuerySet[Addition], problems: QuerySet[Problem]) -> bool:
    return _is_referred_to(additions) or _is_referred_to(problems)


def _is_referred_to(rows: QuerySet[Any], on_delete: Any = None) -> bool:
    """Whether any table, in this app or another, has a foreign key to one of the rows."""
    return any(
        link.field.model._base_manager.filter(**{f"{link.field.name}__in": rows}).exists()
        for link in rows.model._meta.get_fields(include_hidden=True)
        if isinstance(link, ManyToOneRel) and link.related_model not in (ProblemChange, Fingerprint)
        if on_delete in (None, link.on_delete)
    )
