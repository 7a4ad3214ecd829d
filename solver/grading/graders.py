"""Grades the answers to a dataset's problems: by its judge or webhook if it has one, else by its kind."""

from collections.abc import Mapping

from solver.engine.answers.rules import rules_for
from solver.engine.llm.calls import Ask, gather_all
from solver.grading import judge
from solver.grading.verdicts import Grade, Grades
from solver.grading.webhook import RunInThread, Webhook
from solver.models import Dataset, Job


class Grader:
    def __init__(self, dataset: Dataset, job: Job, ask: Ask, run: RunInThread) -> None:
        self._kind = dataset.kind
        self._ask = ask
        self._judge_role = judge.role_in(job, dataset.judge_id)
        assert self._judge_role or dataset.grader != Dataset.Grader.JUDGE, "call judge.add_to_job first"
        self._webhook = Webhook(dataset, run) if dataset.grader == Dataset.Grader.WEBHOOK else None

    async def grade(self, problem: str, gold: str, replies: Mapping[str, str]) -> Grades:
        """`replies` has a reply's text under each distinct answer. Raises GraderError."""
        if self._webhook:
            asked = [self._webhook.grade(problem, gold, answer, reply) for answer, reply in replies.items()]
        elif self._judge_role:
            asked = [judge.grade(self._ask, self._judge_role, problem, gold, answer) for answer in replies]
        else:
            rules = rules_for(self._kind, problem)
            return {answer: Grade(await rules.grade_async(answer, gold)) for answer in replies}
        return dict(zip(replies, await gather_all(asked), strict=True))
