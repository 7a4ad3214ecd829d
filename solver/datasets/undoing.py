"""Undoes an import, or deletes a whole dataset. Problems that a run or card refers to are never removed."""

from struct import iter_unpack

from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import ManyToOneRel, ProtectedError

from solver.bulk import chunks
from solver.datasets.editing import correct_answers
from solver.errors import InvalidInput, NotFound
from solver.models.problems import Dataset, Problem, ProblemChange, ProblemQuerySet

_EMPTIED = {"problem_ids": b"", "fingerprints": b"", "skipped": [], "corrections": [], "boilerplate": []}


def undo_import(dataset: Dataset, number: int | None = None, *, actor: str) -> str:
    """Removes the problems that one import added, by default the last, and puts back the answers that it
    replaced unless they have changed since. Returns a summary."""
    with transaction.atomic():
        additions = dataset.additions.select_for_update().defer("fingerprints").order_by("-number")
        addition = (additions if number is None else additions.filter(number=number)).first()
        if addition is None:
            raise NotFound(f"{dataset.name} has no such import. It may have been undone already.")
        for ids in chunks([pk for (pk,) in iter_unpack("<q", addition.problem_ids)]):
            _remove(
                Problem.objects.filter(pk__in=ids),
                "Nothing was undone, because runs or cards refer to problems of this import. "
                "Exclude those problems, or import the right file under a new name.",
            )
        dataset.additions.filter(number=addition.number).update(dataset=None, **_EMPTIED)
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
    refusal = f"{dataset.name} cannot be deleted, because runs or cards refer to its problems."
    with transaction.atomic():
        _remove(Problem.objects.filter(dataset=dataset), refusal)
        dataset.additions.update(**_EMPTIED)
        try:
            dataset.delete()
        except ProtectedError as error:
            raise InvalidInput(refusal) from error


def _remove(problems: ProblemQuerySet, refusal: str) -> None:
    """Refuses if any table, in this app or another, has a foreign key to one of the problems."""
    if any(
        link.field.model._default_manager.filter(**{f"{link.field.name}__in": problems}).exists()
        for link in Problem._meta.get_fields(include_hidden=True)
        if isinstance(link, ManyToOneRel) and link.related_model is not ProblemChange
    ):
        raise InvalidInput(refusal)
    ProblemChange.objects.filter(problem__in=problems).delete()
    # Nothing refers to the problems now. A normal delete would load each one to check that.
    problems._raw_delete(DEFAULT_DB_ALIAS)
