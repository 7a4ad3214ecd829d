"""Grades stored traces again. Votes and exits are history, and no model is called."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from solver.engine.answers import Verdict, grade
from solver.jobs.tallies import Tally
from solver.jobs.verdicts import Verdicts, attempt_mark, trace_marks
from solver.models import Attempt, Run, Trace


def regrade(problem_ids: Sequence[int]) -> None:
    attempts = Attempt.objects.filter(trace__problem__in=problem_ids).exclude(answer="")
    solved = Trace.objects.filter(problem_id__in=problem_ids, state=Trace.State.SOLVED)
    # Traces first: the attempts of one that is solved in between are then graded too.
    traces = list(solved.values_list("pk", "run_id", "answer", "problem__answer"))
    verdicts: dict[str, dict[str, Verdict]] = defaultdict(dict)
    attempts_by_mark, traces_by_marks = defaultdict(list), defaultdict(list)

    def graded(answer: str, gold: str) -> Verdicts:
        if answer and answer not in verdicts[gold]:
            verdicts[gold][answer] = grade(answer, gold)
        return verdicts[gold]

    for pk, answer, gold in attempts.values_list("pk", "answer", "trace__problem__answer"):
        attempts_by_mark[attempt_mark(answer, graded(answer, gold))].append(pk)
    for pk, _, answer, gold in traces:
        traces_by_marks[trace_marks(answer, graded(answer, gold))].append(pk)
    with transaction.atomic():
        run_ids = {run_id for _, run_id, _, _ in traces}
        runs = list(Run.objects.select_for_update(no_key=True).filter(pk__in=run_ids).order_by("pk"))
        for (correct, undecided), pks in traces_by_marks.items():
            Trace.objects.filter(pk__in=pks).update(correct=correct, undecided=undecided)
        for mark, pks in attempts_by_mark.items():
            Attempt.objects.filter(pk__in=pks).update(correct=mark)
        for run in runs:
            run.tally, run.report = Tally.counted(run).as_json(), None
            run.save(update_fields=["tally", "report"])
