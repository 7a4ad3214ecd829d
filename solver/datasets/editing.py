"""Adds and edits single problems. A problem's text is never edited, because traces depend on it."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from solver.bulk import short_writes
from solver.datasets.additions import take_any_number
from solver.datasets.store import Added, NewProblem, add_problems, answer_error
from solver.engine.answers import Verdict
from solver.engine.answers.rules import rules_for
from solver.engine.text import clean, clean_name
from solver.errors import Conflict, InvalidInput
from solver.grading.regrading import recount, regrade
from solver.models.problems import Addition, Dataset, Problem, ProblemChange

BY_HAND = "added by hand"


def add_problem(name: str, problem: NewProblem, *, actor: str) -> Problem:
    added = offer_problem(name, problem, source=BY_HAND, actor=actor)
    refuse_another_answer(added)
    if not added.problem_ids:
        raise InvalidInput(f"{added.dataset.name} already has this problem.")
    return Problem.objects.get(pk=added.problem_ids[0])


def refuse_another_answer(added: Added) -> None:
    for stored in Problem.objects.filter(pk__in=added.differing):
        raise InvalidInput(
            f"{added.dataset.name} already has this problem, with the answer “{stored.answer[:80]}”. "
            f"To replace that, correct problem {stored.pk}."
        )


def offer_problem(
    name: str, problem: NewProblem, *, source: str, actor: str, settings: Mapping[str, Any] | None = None
) -> Added:
    """Adds one problem unless the dataset has it. `settings` are for a dataset that does not exist yet."""
    dataset = Dataset.objects.filter(name=clean_name(name, "dataset")).first()
    _check_kind(dataset or Dataset(name=name, **(settings or {})), problem.text, problem.answer)
    return add_problems(name, [problem], source=source, settings=settings, actor=actor)


def correct_answer(problem: Problem, answer: str, *, seen: str | None = None, actor: str) -> None:
    """Replaces the answer and regrades. Raises Conflict if the stored answer is no longer `seen`."""
    answer = clean(answer).strip()
    if cause := answer_error(answer):
        raise InvalidInput(f"Nothing was changed: {cause}.")
    _check_kind(problem.dataset, problem.text, answer)
    correct_answers({problem.pk: answer}, seen=seen, actor=actor)
    problem.answer = answer


def correct_answers(
    answers: Mapping[int, str], *, seen: str | None = None, actor: str
) -> list[tuple[int, str, str]]:
    """Takes a new answer for each id. Returns the id, old and new answer of those that changed."""
    # Imported here, so that callers that correct nothing do not wait for numpy to load.
    from solver.datasets.duplicates.merging import match_again

    changed = []
    for some in short_writes(sorted(answers)):
        changed += _save_answers({pk: answers[pk] for pk in some}, seen, actor)
    # Even if nothing changed, so that saving again completes an interrupted correction.
    match_again(list(answers))
    regrade(list(answers), actor)
    return changed


@transaction.atomic
def _save_answers(answers: Mapping[int, str], seen: str | None, actor: str) -> list[tuple[int, str, str]]:
    changed = []
    for pk, answer in answers.items():
        stored = Problem.objects.filter(pk=pk)
        old = stored.select_for_update(no_key=True).values_list("answer", flat=True).first()
        if old is None or old == answer:
            continue
        if seen is not None and seen.split() != old.split():
            raise Conflict(
                f"Nothing was saved: another edit has just changed the answer to “{old}”. "
                "Check it, then save again if you still want to replace it."
            )
        stored.update(answer=answer)
        ProblemChange.objects.create(
            problem_id=pk,
            kind=ProblemChange.Kind.CORRECTED,
            old_answer=old,
            new_answer=answer,
            actor=actor,
        )
        changed.append((pk, old, answer))
    return changed


def update_answers(added: Added, *, source: str, actor: str) -> int:
    """Takes the other answers that were offered, and lists that under the dataset's sources to be undone."""
    changed = correct_answers(added.differing, actor=actor)
    if changed and added.addition:
        Addition.objects.filter(number=added.addition).update(corrections=changed)
    elif changed:
        take_any_number(dataset=added.dataset, source=clean(source), corrections=changed, created_by=actor)
    return len(changed)


def set_excluded(problem: Problem, excluded: bool, *, actor: str) -> None:
    kind = ProblemChange.Kind.EXCLUDED if excluded else ProblemChange.Kind.INCLUDED
    with transaction.atomic():
        if Problem.objects.filter(pk=problem.pk, excluded=not excluded).update(excluded=excluded):
            problem.changes.create(kind=kind, actor=actor)
    problem.excluded = excluded
    recount([problem.pk])


def _check_kind(dataset: Dataset, text: str, answer: str) -> None:
    """An answer that its own kind cannot read would make every attempt wrong."""
    kind = dataset.kind
    wanted = {
        "choice": "the letter of one of the problem's options",
        "label": "one of the labels, which are listed under Grading",
        "number": "one number",
    }.get(kind.name)
    if wanted and not dataset.grader and rules_for(kind, text).grade(answer, answer) is not Verdict.EQUAL:
        raise InvalidInput(f"Nothing was changed: an answer in {dataset.name} must be {wanted}.")
