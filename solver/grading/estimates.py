"""What a dataset's judge would newly be paid for, and what it cost for a run."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from solver import endpoints, prices
from solver.bulk import chunks
from solver.engine.answers.kinds import AnswerKind
from solver.engine.llm.calls import Request
from solver.engine.solve import Attempt as SolvedAttempt
from solver.grading import judge
from solver.jobs import replies
from solver.models import Attempt, Dataset, Endpoint, Problem, Run

PROMPT_SIZE = judge.request_for("", "", "").size


def answered(dataset: Dataset) -> QuerySet[Attempt]:
    return Attempt.objects.filter(trace__problem__dataset=dataset).exclude(answer="").order_by()


def distinct_answers(dataset: Dataset) -> int:
    """The most calls that regrading can take, if each reply of the judge can be read."""
    return answered(dataset).values("trace__problem", "answer").distinct().count()


def unjudged_answers(endpoint: Endpoint, problem_ids: Sequence[int]) -> int:
    """The distinct answers to these problems that this judge has no stored reply for."""
    launched, count = endpoints.launch_settings(endpoint), 0
    for part in chunks(problem_ids):
        requests = _requests(Attempt.objects.filter(trace__problem__in=part), tries=1)
        keys = {replies.reply_key(launched, request, 0, 0) for request in requests}
        count += len(keys) - len(replies.stored(keys))
    return count


def judge_use(run: Run) -> dict[str, Any] | None:
    """The judge's calls that a run's verdicts rest on, new or reused, and their cost if it is known."""
    costs, priced = [], False
    for role, launched in run.job.endpoints.items():
        if role.startswith(judge.ROLE):
            requests = _requests(Attempt.objects.filter(trace__run=run), judge.TRIES)
            by_key = {replies.reply_key(launched, request, 0, 0): request for request in requests}
            found = replies.stored(by_key)
            costs += [prices.charge(launched, by_key[key], reply).cost for key, reply in found.items()]
            priced |= endpoints.is_priced(launched)
    return {"calls": len(costs), "cost": sum(costs) if priced or any(costs) else None} if costs else None


def _requests(attempts: QuerySet[Attempt], tries: int) -> Iterator[Request]:
    asked = attempts.exclude(answer="").order_by()
    for row in asked.values_list("trace__problem__text", "trace__problem__answer", "answer").distinct():
        yield from (judge.request_for(*row, attempt=attempt) for attempt in range(tries))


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
