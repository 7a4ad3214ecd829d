"""What a dataset's judge would newly be paid for."""

from collections.abc import Sequence
from typing import Any

from solver import endpoints
from solver.engine.answers.kinds import AnswerKind
from solver.engine.solve import Attempt as SolvedAttempt
from solver.grading import judge
from solver.jobs import replies
from solver.models import Attempt, Dataset, Problem

PROMPT_SIZE = judge.request_for("", "", "").size


def distinct_answers(dataset: Dataset) -> int:
    """The most calls that regrading can take, if each reply of the judge can be read."""
    answered = Attempt.objects.filter(trace__problem__dataset=dataset).exclude(answer="")
    return answered.order_by().values("trace__problem", "answer").distinct().count()


def voting_reply(kind: AnswerKind) -> str:
    """A made-up reply that casts a vote."""
    if kind.labels:
        return f"Answer: {kind.labels[0]}"
    return "\\boxed{A}" if kind.name == "choice" else "\\boxed{0}"


class JudgeCalls:
    """Counts a judge's calls over the runs of one dry run, which share its verdicts."""

    def __init__(self) -> None:
        self._counted_keys: set[str] = set()
        self._counted_problems: set[int] = set()

    @staticmethod
    def judge_of(dataset_id: int) -> dict[str, Any] | None:
        dataset = Dataset.objects.select_related("judge").get(pk=dataset_id)
        return endpoints.launch_settings(dataset.judge) if dataset.judge else None

    def count(
        self, launched: dict[str, Any], solved: Sequence[tuple[Problem, list[SolvedAttempt]]]
    ) -> tuple[int, int]:
        """The stored answers that have no verdict, and the problems that were never answered."""
        keys: set[str] = set()
        unanswered: set[int] = set()
        for problem, attempts in solved:
            answers = {attempt.answer for attempt in attempts if attempt.answer}
            requests = (judge.request_for(problem.text, problem.answer, answer) for answer in answers)
            keys.update(replies.reply_key(launched, request, 0, 0) for request in requests)
            if not any(attempt.reply.key for attempt in attempts):
                unanswered.add(problem.pk)
        answered = Attempt.objects.filter(trace__problem__in=unanswered).values_list("trace__problem")
        unanswered -= self._counted_problems.union(pk for (pk,) in answered.distinct())
        keys -= self._counted_keys.union(replies.stored(keys))
        self._counted_keys |= keys
        self._counted_problems |= unanswered
        return len(keys), len(unanswered)
