"""The split guard: the only way by which a problem gets into a teacher's or curator's prompt."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from learner.teaching.prompting import one_line, render, share_out
from solver.engine.answers import Verdict, grade
from solver.models import Attempt, Problem, Run, Trace

WRONG_ATTEMPTS_SHOWN = 3
_MARKUP_ROOM = 1000
# Below this an attempt shows too little to find a mistake in.
_SHORTEST_USEFUL = 1200


def teachable_traces(run: Run) -> QuerySet[Trace]:
    """Checked when a prompt is built, since a problem may have been held out after it was solved."""
    return run.traces.filter(state=Trace.State.SOLVED, problem__in=Problem.objects.teachable()).order_by("pk")


def failures(run: Run) -> tuple[list[Trace], Counter[str]]:
    """The wrong traces that show missing knowledge, and how many were set aside for which reason."""
    wrong = teachable_traces(run).filter(correct=False)
    answers = Attempt.objects.filter(trace__in=wrong).exclude(answer="")
    answered = dict(answers.order_by().values_list("trace").annotate(count=Count("pk")))
    useful, set_aside = [], Counter[str]()
    for trace in wrong:
        if 2 * trace.cut_off > trace.attempt_count:
            set_aside["most attempts were cut off: the token limit is too low"] += 1
        elif 2 * answered.get(trace.pk, 0) < trace.attempt_count:
            set_aside["most attempts gave no answer"] += 1
        elif trace.truncated:
            set_aside["the server seems to have truncated the prompt"] += 1
        elif trace.undecided:
            set_aside["the answer could not be compared with the given one"] += 1
        else:
            useful.append(trace)
    return useful, set_aside


@dataclass(frozen=True)
class _Wrong:
    answer: str
    count: int
    text: str


def shown_failures(traces: Iterable[Trace], size: int) -> Iterator[tuple[Trace, str]]:
    """Each failure as a prompt shows it, numbered from 1, in at most `size` characters."""
    number = 0
    for trace in traces:
        if problem := Problem.objects.teachable().filter(pk=trace.problem_id).first():
            number += 1
            yield trace, render("_failure", number=number, failure=_failure(trace, problem, size))


def _failure(trace: Trace, problem: Problem, size: int) -> dict[str, object]:
    # Stated answers first: a guessed one often ends working that went nowhere.
    answered = trace.attempts.exclude(answer="").order_by("guessed", "number")
    groups: dict[int | None, list[tuple[str, str]]] = {}
    for group, answer, text in answered.values_list("group", "answer", "reply__text"):
        groups.setdefault(group, []).append((answer, text))
    right, wrong = "", []
    for alike in groups.values():
        # The attempt nearest to its share of the room shows most work for the least cutting.
        answer, text = min(alike, key=lambda each: abs(len(each[1]) - size // 4))
        if grade(answer, problem.answer) is Verdict.EQUAL:
            right = text
        else:
            wrong.append(_Wrong(one_line(answer, 80), len(alike), text))
    wrong.sort(key=lambda each: -each.count)
    model = right or problem.solution
    room = size - _MARKUP_ROOM
    statement = share_out([problem.text], room // 2)[0]
    room -= len(statement)
    shown = wrong[:WRONG_ATTEMPTS_SHOWN]
    while len(shown) > 1 and len(model) + sum(len(each.text) for each in shown) > room:
        if room // (len(shown) + bool(model)) >= _SHORTEST_USEFUL:
            break
        shown.pop()
    model, *texts = share_out([model, *(each.text for each in shown)], room)
    return {
        "problem": statement,
        "gold": one_line(problem.answer, 200),
        "attempts": trace.attempt_count,
        "wrong": [_Wrong(each.answer, each.count, text) for each, text in zip(shown, texts, strict=True)],
        "other_answers": one_line("; ".join(each.answer for each in wrong[len(shown) :]), 100),
        "right": right and model,
        "solution": model,
    }
