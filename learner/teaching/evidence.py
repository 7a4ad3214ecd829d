"""Puts failures into teacher and curator prompts. No held-out problem gets past this module."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from django.db.models import Count, QuerySet

from learner.teaching.prompting import listing, one_line, render, truncate_to_fit
from solver.engine.text import shorten
from solver.jobs import runs
from solver.models import Attempt, Problem, Run, Trace

WRONG_ATTEMPTS_SHOWN = 3
_SAMPLED = 40
_MARKUP_ROOM = 1000
# An attempt cut to fewer characters than this is too short to find a mistake in.
_SHORTEST_USEFUL = 1200


def teachable_traces(run: Run) -> QuerySet[Trace]:
    """Checked when a prompt is built, since a problem may have been held out after it was solved."""
    return run.traces.filter(state=Trace.State.SOLVED, problem__in=Problem.objects.teachable()).order_by("pk")


def sample_of_problems(dataset: int, room: int) -> str:
    """Some training problems with their answers, as a prompt shows them."""
    teachable = Problem.objects.teachable().filter(dataset=dataset)
    sampled = teachable.filter(pk__in=runs.sample(teachable, _SAMPLED)).order_by("pk")
    shown = (
        f"<problem>{shorten(text, 600)}\nAnswer: {one_line(answer, 100)}</problem>"
        for text, answer in sampled.values_list("text", "answer")
    )
    return listing(shown, room)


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
class _WrongAttempt:
    answer: str
    count: int
    reason: str
    text: str


def shown_failures(traces: Iterable[Trace], size: int) -> Iterator[tuple[Trace, str]]:
    """Each failure as a prompt shows it, numbered from 1, in at most `size` characters."""
    number = 0
    for trace in traces:
        if problem := Problem.objects.teachable().filter(pk=trace.problem_id).first():
            number += 1
            yield trace, render("_failure", number=number, failure=_failure(trace, problem, size))


def _failure(trace: Trace, problem: Problem, size: int) -> dict[str, object]:
    # Prefer attempts that marked their answer: a guessed one often ends unfinished working.
    answered = trace.attempts.exclude(answer="").order_by("guessed", "number")
    groups: dict[int | None, list[tuple[str, str, bool | None, str]]] = {}
    for row in answered.values_list("group", "answer", "reply__text", "correct", "reason"):
        groups.setdefault(row[0], []).append(row[1:])
    right, wrong = "", []
    for alike in groups.values():
        # The attempt whose length is closest to its share of the prompt loses least to truncation.
        answer, text, correct, reason = min(alike, key=lambda each: abs(len(each[1]) - size // 4))
        if correct:
            right = text
        else:
            wrong.append(_WrongAttempt(one_line(answer, 80), len(alike), one_line(reason, 300), text))
    wrong.sort(key=lambda each: -each.count)
    correct_solution = right or problem.solution
    gold = one_line(problem.answer, max(200, size // 10))
    room = size - _MARKUP_ROOM - max(len(gold) - 200, 0)
    statement = truncate_to_fit([problem.text], room // 2)[0]
    room -= len(statement) + sum(len(each.reason) for each in wrong[:WRONG_ATTEMPTS_SHOWN])
    shown = wrong[:WRONG_ATTEMPTS_SHOWN]
    while len(shown) > 1 and len(correct_solution) + sum(len(each.text) for each in shown) > room:
        if room // (len(shown) + bool(correct_solution)) >= _SHORTEST_USEFUL:
            break
        shown.pop()
    correct_solution, *texts = truncate_to_fit([correct_solution, *(each.text for each in shown)], room)
    return {
        "problem": statement,
        "gold": gold,
        "attempts": trace.attempt_count,
        "wrong": [replace(each, text=text) for each, text in zip(shown, texts, strict=True)],
        "other_answers": one_line("; ".join(each.answer for each in wrong[len(shown) :]), 100),
        "right": right and correct_solution,
        "solution": correct_solution,
    }
