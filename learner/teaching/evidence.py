"""Puts failures into teacher and curator prompts. No held-out problem gets past this module."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from learner.teaching.prompting import listing, one_line, render, truncate_to_fit
from solver.engine.text import shorten
from solver.jobs import runs
from solver.models import Attempt, Problem, Run, Trace

WRONG_ATTEMPTS_SHOWN = 3
_SAMPLED = 40
_MARKUP_ROOM = 1000
_DRAWING = re.compile(
    r"\[asy\].*?\[/asy\]|\\begin\{(asy|tikzpicture)\}.*?\\end\{\1\}|<svg\b.*?</svg>",
    re.DOTALL | re.IGNORECASE,
)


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


def failures(run: Run, *, recovered: bool = False) -> tuple[list[Trace], Counter[str]]:
    """The wrong traces that show missing knowledge, and how many were set aside for which reason.

    `recovered` adds those that were wrong at first and right in the end, which give the best contrast.
    """
    wanted = Q(correct=False)
    if recovered:
        wanted |= Q(Exists(Attempt.objects.filter(trace=OuterRef("pk"), correct=False)))
    wrong = teachable_traces(run).filter(wanted)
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


def problems_of(trace_ids: Collection[int]) -> dict[int, Problem]:
    """By trace. A problem that has been held out since is missing."""
    traces = Trace.objects.filter(pk__in=trace_ids, problem__in=Problem.objects.teachable())
    return {trace.pk: trace.problem for trace in traces.select_related("problem").only("problem")}


def same_answer(run: Run, answer: str, most: int) -> list[tuple[int, str]]:
    """The run's problems that have this answer, each as its trace's id and its text."""
    return list(
        teachable_traces(run).filter(problem__answer=answer).values_list("pk", "problem__text")[:most]
    )


@dataclass(frozen=True)
class WrongAttempt:
    number: int
    answer: str
    count: int
    reason: str
    cards: tuple[int, ...]
    text: str


@dataclass(frozen=True)
class Failure:
    """A problem with one attempt for each of its commonest wrong answers, and a right one to contrast."""

    trace: Trace
    statement: str
    gold: str
    wrong: tuple[WrongAttempt, ...]
    other_answers: str
    contrast: str
    contrast_is_attempt: bool
    part: str = ""  # such as "2 of 3", where the wrong attempt is shown in parts

    def shown(self, number: int = 1) -> str:
        return render("_failure", number=number, failure=self)

    def whole_within(self, size: int) -> "Failure | None":
        """With as many wrong attempts as fit uncut. None if even one does not."""
        fewer = (replace(self, wrong=self.wrong[:count]) for count in range(len(self.wrong), 0, -1))
        return next((each for each in fewer if len(each.shown(10)) <= size), None)

    def in_parts(self, size: int) -> list["Failure"]:
        """The first wrong attempt is never cut: it is split. The statement and the contrast may be."""
        room, attempt = size - _MARKUP_ROOM - len(self.gold), self.wrong[0]
        around = truncate_to_fit([self.statement, self.contrast], max(room // 2, room - len(attempt.text)))
        pieces = _pieces(attempt.text, max(room - sum(map(len, around)), _MARKUP_ROOM))
        return [
            replace(
                self,
                statement=around[0],
                contrast=around[1],
                wrong=(replace(attempt, text=piece),),
                part=f"{number} of {len(pieces)}" if pieces[1:] else "",
            )
            for number, piece in enumerate(pieces, 1)
        ]

    def cut_to(self, size: int) -> "Failure":
        if whole := self.whole_within(size):
            return whole
        room, attempt = size - _MARKUP_ROOM - len(self.gold), self.wrong[0]
        statement, contrast, text = truncate_to_fit([self.statement, self.contrast, attempt.text], room)
        return replace(self, statement=statement, contrast=contrast, wrong=(replace(attempt, text=text),))


def _pieces(text: str, size: int) -> list[str]:
    """Split between lines where that leaves a piece at least half full."""
    pieces = []
    while len(text) > size:
        end = text.rfind("\n", size // 2, size) + 1 or size
        pieces.append(text[:end])
        text = text[end:]
    return [*pieces, text]


def failure_of(trace: Trace, reading: Collection[int] | None = None) -> Failure | None:
    """With `reading`, only attempts that read one of those cards count. None if no wrong attempt is left."""
    if not (problem := Problem.objects.teachable().filter(pk=trace.problem_id).first()):
        return None
    # Prefer attempts that marked their answer: a guessed one often ends unfinished working.
    attempts = trace.attempts.exclude(answer="").select_related("reply").defer("reply__thinking")
    answered = (attempt for attempt in attempts if not attempt.pruned)
    groups: dict[int | None, list[Attempt]] = {}
    for attempt in sorted(answered, key=lambda attempt: (attempt.guessed, len(attempt.reply.text))):
        if attempt.correct or reading is None or set(trace.cards.get(attempt.tier, ())) & set(reading):
            groups.setdefault(attempt.group, []).append(attempt)
    right = next((alike[0].reply.text for alike in groups.values() if alike[0].correct), "")
    wrong = sorted(
        (_wrong_attempt(trace, alike) for alike in groups.values() if not alike[0].correct),
        key=lambda attempt: -attempt.count,
    )
    if not wrong:
        return None
    return Failure(
        trace,
        problem.text,
        one_line(problem.answer, 2000),
        tuple(wrong[:WRONG_ATTEMPTS_SHOWN]),
        one_line("; ".join(attempt.answer for attempt in wrong[WRONG_ATTEMPTS_SHOWN:]), 100),
        contrast=right or _DRAWING.sub("[a drawing]", problem.solution),
        contrast_is_attempt=bool(right),
    )


def _wrong_attempt(trace: Trace, alike: Sequence[Attempt]) -> WrongAttempt:
    first = alike[0]
    answer, reason = one_line(first.answer, 80), one_line(first.reason, 300)
    cards = tuple(trace.cards.get(first.tier, ()))
    return WrongAttempt(first.number, answer, len(alike), reason, cards, first.reply.text)


def shown_failures(
    traces: Iterable[Trace], size: int, reading: Collection[int] | None = None
) -> Iterator[tuple[Trace, str]]:
    """Each failure as a prompt shows it, numbered from 1, and cut to `size` characters if it is longer."""
    found = filter(None, (failure_of(trace, reading) for trace in traces))
    for number, failure in enumerate(found, 1):
        yield failure.trace, failure.cut_to(size).shown(number)
