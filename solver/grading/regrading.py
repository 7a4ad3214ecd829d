"""Grades stored traces again. Their answers, votes and exits stay, and the solver is not called."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from solver.bulk import chunks
from solver.engine.answers.rules import rules_for
from solver.engine.llm.calls import gather_all
from solver.grading import estimates, judge
from solver.grading.graders import Grader
from solver.grading.verdicts import Grade, GraderError, Grades, attempt_marks, trace_marks
from solver.jobs import lifecycle
from solver.jobs.caps import NO_CAPS, Caps
from solver.jobs.tallies import Tally
from solver.models import Attempt, Dataset, Job, Problem, Reply, Run, Trace
from solver.models.endpoints import PRUNED

if TYPE_CHECKING:
    from solver.worker.script import Script

KIND = "regrading"
_PROBLEMS_AT_ONCE = 100
_JUDGED_WITHOUT_ASKING = 20


@dataclass
class _Answered:
    """A problem with everything that was answered to it."""

    problem: Problem
    traces: list[tuple[int, str, bool | None]] = field(default_factory=list)  # id, answer and mark
    attempts: list[tuple[int, str]] = field(default_factory=list)  # id and answer
    reply_keys: dict[str, str] = field(default_factory=dict)  # one for each distinct answer


@dataclass(frozen=True)
class _Unscored:
    error: str


def regrade(problem_ids: Sequence[int], actor: str = "KACE") -> list[Job]:
    """After answers were corrected. Returns the jobs that do it where a judge or webhook must be asked."""
    jobs = []
    by_dataset = defaultdict(list)
    for part in chunks(problem_ids):
        traced = Problem.objects.filter(pk__in=part, traces__isnull=False).distinct()
        for pk, dataset_id in traced.values_list("pk", "dataset"):
            by_dataset[dataset_id].append(pk)
    for dataset in Dataset.objects.filter(pk__in=by_dataset):
        if dataset.grader:
            jobs.append(launch(dataset, actor, None, problem_ids=by_dataset[dataset.pk]))
            continue
        for part in chunks(by_dataset[dataset.pk], _PROBLEMS_AT_ONCE):
            answered = _load(part)
            _save(answered, [_graded_by_kind(dataset, each) for each in answered])
    return jobs


def launch(
    dataset: Dataset, actor: str, caps: Caps | None, *, problem_ids: Sequence[int] | None = None
) -> Job:
    """Regrades some problems of a dataset, or all. Each launch is a job of its own, since an unfinished one
    may be past the problem that has just changed.

    `caps` is None where another action causes the regrading, so that nobody has agreed to a spend. A judge's
    calls are then capped, and more than a few wait for a person.
    """
    arguments = {"dataset": dataset.pk, "problems": problem_ids, "launch": uuid.uuid4().hex}
    roles = {judge.ROLE: dataset.judge} if dataset.judge else {}
    calls = 0
    if caps is None and dataset.judge:
        calls = estimates.unjudged_answers(dataset.judge, problem_ids or traced_problems(dataset))
        caps = Caps(calls=judge.TRIES * max(calls, 1))
    with transaction.atomic():  # so that no worker sees it running before the pause
        job = lifecycle.launch(
            KIND, f"Regrading {dataset}", arguments, endpoints=roles, actor=actor, caps=caps or NO_CAPS
        )
        if calls > _JUDGED_WITHOUT_ASKING:
            lifecycle.pause(
                job,
                f"Regrading needs about {calls:,} calls to the judge “{dataset.judge}”, and none is made "
                "until you resume it. Until then, stored results keep their old verdicts.",
            )
    return job


def jobs_of(dataset_id: int) -> QuerySet[Job]:
    return Job.objects.filter(kind=KIND, arguments__dataset=dataset_id).order_by("pk")


def incomplete(dataset: Dataset) -> Job | None:
    """A regrading that has not reached its end, so that some traces may still have their old marks."""
    for job in jobs_of(dataset.pk).reverse():
        if job.state != Job.State.DONE:
            return job
        if not job.arguments["problems"]:
            break
    return None


async def script(script: "Script") -> None:
    dataset = await script.read(Dataset.objects.get, pk=script.job.arguments["dataset"])
    problem_ids = script.job.arguments["problems"] or await script.read(traced_problems, dataset)
    grader = Grader(dataset, script.job, script.ask, script.read)

    async def graded(answered: _Answered) -> Grades | _Unscored:
        replies = dict.fromkeys(answered.reply_keys, "")
        if dataset.grader == Dataset.Grader.WEBHOOK:
            replies = await script.read(_reply_texts, answered)
        try:
            return await grader.grade(answered.problem.text, answered.problem.answer, replies)
        except GraderError as error:
            return _Unscored(str(error))

    for number, part in enumerate(chunks(problem_ids, _PROBLEMS_AT_ONCE)):
        await script.set_phase(f"Regraded {number * _PROBLEMS_AT_ONCE:,} of {len(problem_ids):,} problems")
        answered = await script.read(_load, part)
        await script.write(_save_for_job, script.job, answered, await gather_all(map(graded, answered)))


def traced_problems(dataset: Dataset) -> list[int]:
    traces = Trace.objects.filter(problem__dataset=dataset, attempt_count__gt=0)
    return list(traces.order_by("problem").values_list("problem", flat=True).distinct())


@dataclass(frozen=True)
class Regraded:
    dataset: int
    changed: int
    unscored: int
    error: str

    def __str__(self) -> str:
        counts = f"Traces whose verdict changed: {self.changed:,}. Unscored: {self.unscored:,}."
        return f"{counts} {self.error}".strip()


def result(job: Job) -> Regraded:
    found = job.output or {}
    unscored = Trace.objects.filter(
        problem__dataset=job.arguments["dataset"], state=Trace.State.FAILED, attempt_count__gt=0
    )
    error = unscored.values_list("error", flat=True).last() or ""
    return Regraded(job.arguments["dataset"], found.get("changed", 0), unscored.count(), error)


def recount(problem_ids: Iterable[int]) -> None:
    """Sums up again the runs that have these problems, after their marks or their exclusion changed."""
    run_ids = set(Trace.objects.filter(problem__in=problem_ids).values_list("run", flat=True))
    states = {state: Count("pk", filter=Q(state=state)) for state in ("solved", "failed")}
    with transaction.atomic():
        for run in Run.objects.select_for_update(no_key=True).filter(pk__in=run_ids).order_by("pk"):
            counts = run.traces.aggregate(**states)
            if counts["solved"] != run.solved:
                counts["card_reads"] = _card_reads(run)
            Run.objects.filter(pk=run.pk).update(
                **counts, tally=Tally.counted(run).as_json(), report=None, recounts=run.recounts + 1
            )


def _card_reads(run: Run) -> dict[str, int]:
    solved = run.traces.filter(state=Trace.State.SOLVED).only("run", "cards")
    return Counter(f"c{number}" for trace in solved.iterator() for number in trace.card_numbers)


def _load(problem_ids: Sequence[int]) -> list[_Answered]:
    problems = Problem.objects.filter(pk__in=problem_ids).only("text", "answer")
    answered = {problem.pk: _Answered(problem) for problem in problems}
    # A failed trace with attempts was solved, but its grader gave no verdict.
    traces = Trace.objects.filter(problem__in=problem_ids, attempt_count__gt=0).exclude(state="pending")
    # Traces first, so that each has its attempts below even if the worker is writing meanwhile.
    for problem, pk, answer, correct in traces.values_list("problem", "pk", "answer", "correct"):
        answered[problem].traces.append((pk, answer, correct))
        if answer:
            answered[problem].reply_keys[answer] = ""
    attempts = Attempt.objects.filter(trace__problem__in=problem_ids).exclude(answer="")
    for problem, pk, answer, reply in attempts.values_list("trace__problem", "pk", "answer", "reply"):
        answered[problem].attempts.append((pk, answer))
        if not (reply.startswith(PRUNED) and answered[problem].reply_keys.get(answer)):
            answered[problem].reply_keys[answer] = reply
    return list(answered.values())


def _reply_texts(answered: _Answered) -> dict[str, str]:
    texts = dict(Reply.objects.filter(key__in=answered.reply_keys.values()).values_list("key", "text"))
    # Where every reply with an answer was pruned, the answer stands in for it.
    return {answer: texts.get(key) or answer for answer, key in answered.reply_keys.items()}


def _graded_by_kind(dataset: Dataset, answered: _Answered) -> Grades:
    rules = rules_for(dataset.kind, answered.problem.text)
    return {answer: Grade(rules.grade(answer, answered.problem.answer)) for answer in answered.reply_keys}


def _save_for_job(job: Job, answered: list[_Answered], grades: Sequence[Grades | _Unscored]) -> None:
    changed = _save(answered, grades)
    earlier = Job.objects.get(pk=job.pk).output or {}
    Job.objects.filter(pk=job.pk).update(output={"changed": earlier.get("changed", 0) + changed})


@transaction.atomic
def _save(answered: list[_Answered], grades: Sequence[Grades | _Unscored]) -> int:
    """Returns how many traces changed their mark."""
    problems = Problem.objects.filter(pk__in=[each.problem.pk for each in answered]).order_by("pk")
    golds = dict(problems.select_for_update(no_key=True).values_list("pk", "answer"))
    traces: dict[tuple[str, bool | None, bool, str], list[int]] = defaultdict(list)
    attempts, changed = defaultdict(list), 0
    for each, graded in zip(answered, grades, strict=True):
        if golds.get(each.problem.pk) != each.problem.answer:
            continue  # corrected meanwhile, which regrades it again
        for pk, answer, was_correct in each.traces:
            if isinstance(graded, _Unscored):
                traces[Trace.State.FAILED, None, False, graded.error].append(pk)
            else:
                correct, undecided = trace_marks(answer, graded)
                traces[Trace.State.SOLVED, correct, undecided, ""].append(pk)
                changed += correct != was_correct
        for pk, answer in each.attempts:
            marks = (None, "") if isinstance(graded, _Unscored) else attempt_marks(answer, graded)
            attempts[marks].append(pk)
    for (state, mark, undecided, error), pks in traces.items():
        for part in chunks(pks):
            # A trace that was queued for a retry meanwhile is the worker's to grade.
            settled = Trace.objects.filter(pk__in=part).exclude(state=Trace.State.PENDING)
            settled.update(state=state, correct=mark, undecided=undecided, error=error)
    for (mark, reason), pks in attempts.items():
        for part in chunks(pks):
            Attempt.objects.filter(pk__in=part).update(correct=mark, reason=reason)
    recount(list(golds))
    return changed
