"""Edits problems and deletes datasets. A problem's text is never edited, because traces depend on it."""

from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import ManyToOneRel, ProtectedError

from solver.datasets.store import NewProblem, add_problems, answer_error
from solver.engine.text import clean
from solver.errors import Conflict, InvalidInput
from solver.grading.regrading import recount, regrade
from solver.models.problems import Dataset, Problem, ProblemChange

BY_HAND = "added by hand"


def add_problem(name: str, problem: NewProblem, *, actor: str) -> Problem:
    added = add_problems(name, [problem], source=BY_HAND, actor=actor)
    if not added.problem_ids:
        raise InvalidInput(f"{added.dataset.name} already has this problem.")
    return Problem.objects.get(pk=added.problem_ids[0])


def correct_answer(problem: Problem, answer: str, *, seen: str | None = None, actor: str) -> None:
    """Replaces the answer and regrades. Raises Conflict if the stored answer is no longer `seen`."""
    answer = clean(answer).strip()
    if cause := answer_error(answer):
        raise InvalidInput(f"Nothing was changed: {cause}.")
    with transaction.atomic():
        old = Problem.objects.select_for_update(no_key=True).get(pk=problem.pk).answer
        if seen is not None and seen.split() != old.split() and old != answer:
            raise Conflict(
                f"Nothing was saved: another edit has just changed the answer to “{old}”. "
                "Check it, then save again if you still want to replace it."
            )
        if old != answer:
            Problem.objects.filter(pk=problem.pk).update(answer=answer)
            problem.changes.create(
                kind=ProblemChange.Kind.CORRECTED, old_answer=old, new_answer=answer, actor=actor
            )
    problem.answer = answer
    # Regrade even if nothing changed, so that saving again completes an interrupted regrade.
    regrade([problem.pk], actor)


def set_excluded(problem: Problem, excluded: bool, *, actor: str) -> None:
    kind = ProblemChange.Kind.EXCLUDED if excluded else ProblemChange.Kind.INCLUDED
    with transaction.atomic():
        if Problem.objects.filter(pk=problem.pk, excluded=not excluded).update(excluded=excluded):
            problem.changes.create(kind=kind, actor=actor)
    problem.excluded = excluded
    recount([problem.pk])


def delete_dataset(dataset: Dataset) -> None:
    in_use_error = InvalidInput(
        f"{dataset.name} cannot be deleted, because runs or cards refer to its problems."
    )
    with transaction.atomic():
        if _referred_to(dataset):
            raise in_use_error
        dataset.additions.update(problem_ids=b"", fingerprints=b"", skipped=[])
        ProblemChange.objects.filter(problem__dataset=dataset).delete()
        # Nothing refers to the problems now. A normal delete would load each one to check that.
        dataset.problems.all()._raw_delete(DEFAULT_DB_ALIAS)
        try:
            dataset.delete()
        except ProtectedError as error:
            raise in_use_error from error


def _referred_to(dataset: Dataset) -> bool:
    """Whether any table, in this app or another, has a foreign key to one of the dataset's problems."""
    return any(
        link.field.model._default_manager.filter(**{f"{link.field.name}__dataset": dataset}).exists()
        for link in Problem._meta.get_fields(include_hidden=True)
        if isinstance(link, ManyToOneRel) and link.related_model is not ProblemChange
    )
