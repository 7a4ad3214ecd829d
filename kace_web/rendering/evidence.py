"""Prepares a trace for display: the votes at each tier, the wrong attempts and the right ones."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from django.db.models import QuerySet

from learner.models import Diagnosis
from solver.engine.answers import split_thinking
from solver.engine.mathtext import segments
from solver.models import Attempt, Trace
from solver.prepared import prepared

MAX_UNCUT_LENGTH = 2_400
OPENING_LENGTH, ENDING_LENGTH = 600, 1_000
AROUND_A_STEP = 160
PRUNED_NOTICE = "This reply was pruned to make space. Its answer and verdict are kept."


@dataclass(frozen=True)
class Excerpt:
    opening: str
    left_out: int = 0
    ending: str = ""


@dataclass(frozen=True)
class ShownAttempt:
    attempt: Attempt

    @property
    def correct(self) -> bool | None:
        """The stored verdict. None if the attempt gave no answer."""
        return self.attempt.correct

    @cached_property
    def excerpt(self) -> Excerpt:
        return excerpt(reply_text(self.attempt))


@dataclass(frozen=True)
class Vote:
    answer: str
    count: int
    correct: bool | None


@dataclass(frozen=True)
class Evidence:
    attempts: list[ShownAttempt]

    @property
    def tiers(self) -> list[tuple[str, list[Vote]]]:
        by_tier = groupby(self.attempts, lambda shown: shown.attempt.tier)
        return [(tier, _votes(list(attempts))) for tier, attempts in by_tier]

    @cached_property
    def right(self) -> ShownAttempt | None:
        right = (shown for shown in self.attempts if shown.correct)
        return min(right, key=lambda shown: len(shown.attempt.reply.text), default=None)

    @cached_property
    def wrong(self) -> list[ShownAttempt]:
        """The commonest wrong answer first, and attempts with no answer last."""
        groups = [shown.attempt.group for shown in self.attempts]
        wrong = (shown for shown in self.attempts if not shown.correct)
        return sorted(wrong, key=lambda shown: (shown.correct is None, -groups.count(shown.attempt.group)))

    @property
    def other_right(self) -> list[ShownAttempt]:
        return [shown for shown in self.attempts if shown.correct and shown is not self.right]


def evidence_of(trace: Trace) -> Evidence:
    return Evidence([ShownAttempt(attempt) for attempt in _attempts(trace.pk)])


@prepared
def _attempts(trace_id: int) -> QuerySet[Attempt]:
    return Attempt.objects.filter(trace=trace_id).select_related("reply").defer("reply__thinking")


def marked_step(diagnosis: Diagnosis) -> tuple[str, str, str] | None:
    """The faulty step, between a little of its attempt on each side. None if the attempt does not hold it."""
    attempts = Attempt.objects.filter(trace=diagnosis.trace_id, number=diagnosis.attempt_number)
    text = attempts.values_list("reply__text", flat=True).first() or ""
    words = map(re.escape, diagnosis.step.split())
    if not (diagnosis.step.strip() and (found := re.search(r"\s+".join(words), text))):
        return None
    formulas, position = [], 0
    for segment in segments(text):
        if segment.kind == "math":
            formulas.append((position, position + len(segment.source)))
        position += len(segment.source)

    def with_whole_formulas(start: int, end: int) -> tuple[int, int]:
        start = next((first for first, last in formulas if first < start < last), start)
        return start, next((last for first, last in formulas if first < end < last), end)

    start, end = with_whole_formulas(*found.span())
    opening, ending = with_whole_formulas(max(start - AROUND_A_STEP, 0), end + AROUND_A_STEP)
    before, after = text[opening:start], text[end:ending]
    return f"…{before}" if opening else before, text[start:end], f"{after}…" if ending < len(text) else after


def _votes(attempts: list[ShownAttempt]) -> list[Vote]:
    groups: dict[int | None, list[ShownAttempt]] = {}
    for shown in attempts:
        groups.setdefault(shown.attempt.group, []).append(shown)
    votes = (Vote(same[0].attempt.answer, len(same), same[0].correct) for same in groups.values())
    return sorted(votes, key=lambda vote: (vote.correct is None, -vote.count))


def reply_text(attempt: Attempt) -> str:
    """The reply without its thinking, or the thinking itself if the reply has nothing else."""
    if attempt.pruned:
        return PRUNED_NOTICE
    return split_thinking(attempt.reply.text)[1].strip() or attempt.reply.text


def excerpt(text: str) -> Excerpt:
    """The start and the end of a long text, cut between lines where possible, and never in a formula."""
    if len(text) <= MAX_UNCUT_LENGTH:
        return Excerpt(text)
    breaks, stops, position = [0, len(text)], [], 0
    for segment in segments(text):
        if segment.kind == "prose":
            breaks += [position + found.end() for found in re.finditer(r"\n", segment.source)]
            stops += [position + found.end() for found in re.finditer(r"[.。] ?", segment.source)]
        position += len(segment.source)

    def cut_near(target: int) -> int:
        nearest = (min(cuts, key=lambda cut: abs(cut - target)) for cuts in (breaks, stops) if cuts)
        return next((cut for cut in nearest if abs(cut - target) < OPENING_LENGTH * 0.8), target)

    start, end = cut_near(OPENING_LENGTH), cut_near(len(text) - ENDING_LENGTH)
    return Excerpt(text[:start], end - start, text[end:])
