"""Grades stored traces again. Votes and exits are history, and no model is called."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from django.db import transaction

from solver.engine.answers import Verdict, grade
from solver.jobs.tallies import Tally
from solver.models import Attempt, Run, Trace


def regrade(problem_ids: Sequence[int]) -> None:
    solved = Trace.objects.filter(problem_id__in=problem_ids, state=Trace.State.SOLVED)
    by_verdict: dict[Verdict, list[int]] = defaultdict(list)
    run_ids, verdict_on = set(), cache(grade)
    for pk, run_id, answer, gold in solved.values_list("pk", "run_id", "answer", "problem__answer"):
        by_verdict[verdict_on(answer, gold) if answer else Verdict.DIFFERENT].append(pk)
        run_ids.add(run_id)
    attempts = Attempt.objects.filter(trace__problem__in=problem_ids).exclude(answer="")
    given = attempts.values_list("pk", "answer", "trace__problem__answer")
    right = [pk for pk, answer, gold in given if verdict_on(answer, gold) is Verdict.EQUAL]
    graded = Attempt.objects.filter(pk__in=[pk for pk, _, _ in given])
    with transaction.atomic():
        runs = list(Run.objects.select_for_update(no_key=True).filter(pk__in=run_ids).order_by("pk"))
        for verdict, pks in by_verdict.items():
            Trace.objects.filter(pk__in=pks).update(
                correct=verdict is Verdict.EQUAL, undecided=verdict is Verdict.UNDECIDED
            )
        graded.update(correct=False)
        graded.filter(pk__in=right).update(correct=True)
        for run in runs:
            run.tally, run.report = Tally.counted(run).as_json(), None
            run.save(update_fields=["tally", "report"])
