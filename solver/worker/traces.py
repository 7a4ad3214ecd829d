"""Solves one claimed trace, and writes results while the claim holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from solver import prices
from solver.bulk import insert_rows
from solver.engine.domains import classify
from solver.engine.llm.arriving import ArrivingReplies
from solver.engine.llm.calls import Completion, EndpointError, Request
from solver.engine.reading import Block
from solver.engine.solve import Solution, Solver
from solver.grading.graders import Grader
from solver.grading.verdicts import GraderError, Grades, attempt_marks, trace_marks
from solver.jobs import lifecycle
from solver.jobs.tallies import Tally
from solver.models import Attempt, Claim, Job, Run, Trace
from solver.worker.gateway import Gateway
from solver.worker.leases import ClaimedTrace

_ATTEMPT_FIELDS = (
    "trace_id",
    "number",
    "tier",
    "reply_id",
    "answer",
    "guessed",
    "group",
    "correct",
    "reason",
)
_RESULT_FIELDS = [
    item.name for item in Trace._meta.concrete_fields if item.name not in ("id", "run", "problem", "repeat")
]
# Replies this short can be the same by chance.
_DISTINCTIVE_LENGTH = 200


@dataclass(slots=True)
class FinishedTrace:
    trace: Trace
    gold: str
    attempts: list[tuple[Any, ...]] = field(default_factory=list)


async def solve(
    claimed: ClaimedTrace,
    run: Run,
    solver: Solver,
    grader: Grader,
    gateway: Gateway,
    arriving: ArrivingReplies,
) -> FinishedTrace:
    trace = Trace(id=claimed.id, run_id=run.pk, problem_id=claimed.problem_id, repeat=claimed.repeat)

    async def ask(request: Request) -> Completion:
        if (role := run.role(request.role)) != request.role:
            request = replace(request, role=role)
        return await gateway.ask(request, seed=run.seed, repeat=claimed.repeat, run_id=run.pk)

    block = run.options.get("blocks", {}).get(str(claimed.problem_id))
    try:
        solution = await solver.solve(
            claimed.text, arriving.watching(ask), subject=claimed.subject, block=block and Block(*block)
        )
        grades = await _grade(trace, claimed, solution, grader)
        if solution.domain is None and _needs_domain(run, solution, bool(trace.correct)):
            solution.set_domain(
                await classify(solver.tree, claimed.text, claimed.subject, solution.counting(ask))
            )
    except EndpointError as error:
        trace.state, trace.error, trace.correct = Trace.State.FAILED, str(error), None
        return FinishedTrace(trace, claimed.answer)
    _describe(trace, solution, gateway.job, run)
    result = FinishedTrace(trace, claimed.answer)
    for item in solution.attempts:
        answer = item.answer or ""
        marks = (None, "") if grades is None else attempt_marks(answer, grades)
        vote = answer, item.guessed, item.group
        result.attempts.append((trace.pk, item.number, item.tier, item.reply.key, *vote, *marks))
    return result


async def _grade(trace: Trace, claimed: ClaimedTrace, solution: Solution, grader: Grader) -> Grades | None:
    """Sets the trace's state and marks. If the grader fails, the trace is failed but keeps its attempts."""
    replies = {attempt.answer: attempt.reply.text for attempt in solution.attempts if attempt.answer}
    try:
        grades = await grader.grade(claimed.text, claimed.answer, replies)
    except GraderError as error:
        trace.state, trace.error = Trace.State.FAILED, str(error)
        return None
    trace.state = Trace.State.SOLVED
    trace.correct, trace.undecided = trace_marks(solution.answer or "", grades)
    return grades


def _needs_domain(run: Run, solution: Solution, correct: bool) -> bool:
    """A round needs the block of each problem that reached the cards, and may ask for ES failures too."""
    wanted = run.options.get("classify", ())
    if solution.tier == "ES":
        return "ES failures" in wanted and not correct
    return "escalated" in wanted


def _describe(trace: Trace, solution: Solution, job: Job, run: Run) -> None:
    replies = [attempt.reply for attempt in solution.attempts]
    first_two = [reply.thinking + reply.text for reply in replies[:2]]
    trace.tier, trace.answer, trace.votes = solution.tier, solution.answer or "", solution.votes
    trace.domain, trace.domain_unread = solution.domain or "", solution.domain_unread
    trace.cards = {tier: [card.number for card in cards] for tier, cards in solution.cards.items()}
    trace.attempt_count, trace.calls = len(replies), len(solution.calls)
    trace.cut_off = sum(reply.finish == "length" for reply in replies)
    trace.identical = first_two.count(first_two[0]) == 2 and len(first_two[0]) > _DISTINCTIVE_LENGTH
    trace.input_tokens, trace.output_tokens = solution.input_tokens, solution.output_tokens
    trace.cost = sum(
        prices.charge(lifecycle.endpoint_for(job, run.role(request.role)), request, reply).cost
        for request, reply in solution.calls
    )


@transaction.atomic
def write(worker: str, results: Sequence[FinishedTrace]) -> list[None]:
    claims = Claim.objects.filter(worker=worker, pk__in=[result.trace.pk for result in results])
    rows = claims.select_for_update(of=["self"]).values_list(
        "pk", "trace__problem__answer", "trace__problem__excluded"
    )
    held = {pk: (gold, excluded) for pk, gold, excluded in rows}
    claims.delete()
    by_run: dict[int, list[FinishedTrace]] = defaultdict(list)
    counted = set()
    for result in results:
        gold, excluded = held.pop(result.trace.pk, (None, True))
        # If the answer was corrected meanwhile, the trace is solved again, from stored replies.
        if gold == result.gold:
            by_run[result.trace.run_id].append(result)
            if not excluded:
                counted.add(result.trace.pk)
    for run in Run.objects.select_for_update(no_key=True).filter(pk__in=by_run).order_by("pk"):
        _write_to(run, by_run[run.pk], counted)
    return [None] * len(results)


def _write_to(run: Run, results: list[FinishedTrace], counted: set[int]) -> None:
    traces = [result.trace for result in results]
    Trace.objects.bulk_create(
        traces, update_conflicts=True, unique_fields=["id"], update_fields=_RESULT_FIELDS
    )
    # A trace that is retried because its grader failed has attempts already.
    Attempt.objects.filter(trace__in=[trace.pk for trace in traces]).delete()
    insert_rows(Attempt, _ATTEMPT_FIELDS, [row for result in results for row in result.attempts])
    solved = [trace for trace in traces if trace.state == Trace.State.SOLVED]
    tally = Tally.of(run)
    tally.add(trace for trace in solved if trace.pk in counted)
    for trace in solved:
        for number in trace.card_numbers:
            run.card_reads[f"c{number}"] = run.card_reads.get(f"c{number}", 0) + 1
    run.solved += len(solved)
    run.failed += len(traces) - len(solved)
    run.tally = tally.as_json()
    run.save(update_fields=["solved", "failed", "tally", "card_reads"])
