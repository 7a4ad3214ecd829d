"""A round: solve the training problems, ADD, solve them again, REFINE, and check the result."""

from contextlib import suppress
from dataclasses import asdict

from django.db import transaction
from django.db.models import Max, QuerySet
from django.template.defaultfilters import pluralize

from cards import proposals, trees
from cards.actors import AUTOPILOT, Actor
from cards.history import locked, log
from cards.models import Batch, Proposal, Tree, TreeRun
from learner.measuring import curves, effects, evaluations, trials
from learner.measuring.arms import Arm
from learner.models import Learning, Round
from learner.plans import TEACHINGS, LearningPlan, RoleEndpoints
from learner.teaching import curator, harm_check, method_proposals, method_search, opinions, routing, teacher
from solver.engine.llm.calls import Halted
from solver.engine.policy import reading_of
from solver.errors import Conflict, InvalidInput
from solver.jobs import lifecycle, runs
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Dataset, Job, Run, Snapshot, Trace
from solver.prepared import prepared
from solver.worker.script import Script

KIND = "learning"
Phase = Round.Phase
_RETRIED = "The failed problems were retried, and nothing is left to decide. Continue the round."
_REVIEWED = {Phase.REVIEW_ADD: Batch.Kind.ADD, Phase.REVIEW_REFINE: Batch.Kind.REFINE}


def launch(
    plan: LearningPlan, models: RoleEndpoints, actor: str, caps: Caps = NO_CAPS, fresh: bool = False
) -> Job:
    plan.check()
    with locked(plan.tree) as tree:
        rounds = "a round" if plan.rounds == 1 else f"{plan.rounds} rounds"
        title = f"{tree} learns from {Dataset.objects.get(pk=plan.dataset)} in {rounds}"
        job = lifecycle.launch(
            KIND, title, asdict(plan), endpoints=models.by_role(), actor=actor, caps=caps, fresh=fresh
        )
        reserve_tree(tree, job)
    return job


def reserve_tree(tree: Tree, job: Job) -> None:
    """A tree learns in one job at a time, since each round builds on the last."""
    current = Learning.objects.filter(tree=tree).select_related("job").first()
    if current and current.job_id == job.pk:
        return
    if current and current.job.unfinished:
        other = current.job
        raise Conflict(
            f"{tree} is already learning, in job {other.pk} ({other.state}). Finish or cancel that first."
        )
    Learning.objects.update_or_create(tree=tree, defaults={"job": job})
    log(tree, Actor(job.created_by), "round", f"launched job {job.pk}: {job.title}")


def waiting_round(tree: Tree) -> Round | None:
    return next(iter(_waiting_rounds(tree.pk)), None)


@prepared
def _waiting_rounds(tree_id: int) -> QuerySet[Round]:
    return Round.objects.filter(tree=tree_id, phase__in=_REVIEWED, job__state=Job.State.WAITING).order_by(
        "pk"
    )


def continue_round(round_: Round, actor: str) -> None:
    """Ends the review. Proposals left undecided stay pending: the solver does not read them."""
    with transaction.atomic():
        if round_.phase not in _REVIEWED or not lifecycle.end_waiting(round_.job) or not _advance(round_):
            raise Conflict(f"{round_} is not waiting for that review any more.")
        log(round_.tree, Actor(actor), "round", f"continued round {round_.number}")


async def script(script: Script) -> None:
    await learn(script, LearningPlan(**script.job.arguments))


async def learn(script: Script, plan: LearningPlan, label: str = "") -> None:
    if script.job.retried_in_review:
        await script.write(_teach_again, script.job)
    for index in range(plan.rounds):
        while (
            round_ := await script.write(_get_or_create_round, script.job, plan, index)
        ).phase != Phase.DONE:
            await script.set_phase(f"{label}{round_}: {round_.get_phase_display()}")
            await _run_phase(script, round_, plan)
            await script.write(_advance, round_)


async def _run_phase(script: Script, round_: Round, plan: LearningPlan) -> None:
    first, second, batch = round_.first_pass, round_.second_pass, None
    match round_.phase:
        case Phase.FIRST_PASS | Phase.SECOND_PASS:
            run = await script.write(_start_pass, round_, plan)
            await script.runs_finished()
            await script.read(_require_outcomes, run)
            if round_.phase == Phase.SECOND_PASS:
                await script.write(round_.note, "routing", await script.read(routing.count, round_.tree, run))
        case Phase.ADD if first:
            batch = await teacher.add(script, round_, first, plan)
        case Phase.METHODS:
            await method_search.search(script, round_, plan)
            if plan.autopilot:
                await script.write(_accept_method, round_)
        case Phase.REFINE if first and second and not TEACHINGS[plan.teaching].raw:
            batch = await curator.refine(script, round_, first, second, plan)
        case Phase.CHECK if plan.autopilot and not plan.as_in_paper:
            await harm_check.check(script, round_, plan)
        case Phase.REVIEW_ADD | Phase.REVIEW_REFINE:
            if await script.write(_review, round_, plan) or (
                round_.job.retried_in_review
                and await script.write(lifecycle.wait_for_review, round_.job, _RETRIED)
            ):
                raise Halted
        case Phase.VALIDATION:
            await script.write(_snapshot_and_validate, round_, plan)
            await script.runs_finished()
    if batch and plan.opinions:
        await opinions.ask_about(script, batch, limit=plan.prompt_limit)
    if batch and plan.trial_calls:
        await trials.try_batch(script, batch, plan.trial_calls)


def _get_or_create_round(job: Job, plan: LearningPlan, index: int) -> Round:
    with locked(plan.tree) as tree:
        rounds = tree.rounds.select_related("tree", "job", "first_pass", "second_pass")
        last = tree.rounds.aggregate(last=Max("number"))["last"] or 0
        return rounds.get_or_create(job=job, index=index, defaults={"tree": tree, "number": last + 1})[0]


def _teach_again(job: Job) -> None:
    """Traces were retried during a review. The phase before it asks only about what it has not yet seen."""
    for review, phase in ((Phase.REVIEW_ADD, Phase.ADD), (Phase.REVIEW_REFINE, Phase.REFINE)):
        job.rounds.filter(phase=review).update(phase=phase)


def _advance(round_: Round) -> bool:
    phases = list(Phase)
    following = phases[phases.index(Phase(round_.phase)) + 1]
    return bool(Round.objects.filter(pk=round_.pk, phase=round_.phase).update(phase=following))


def _start_pass(round_: Round, plan: LearningPlan) -> Run:
    round_ = Round.objects.get(pk=round_.pk)  # a write that is rolled back and run again must start afresh
    name = "first_pass" if round_.phase == Phase.FIRST_PASS else "second_pass"
    if run := getattr(round_, name):
        return run
    if round_.first_pass:
        problem_ids = runs.problem_ids(round_.first_pass)
    else:
        problem_ids = runs.sample(
            plan.to_learn(), plan.limit, batch=round_.number - 1 if plan.new_batches else 0
        )
    content = trees.working_tree(round_.tree)
    reading = reading_of(content.policy.method)
    classify = []
    if reading.by_domain:
        classify.append("escalated")
        if name == "first_pass" and teacher.learns_from_es(content, plan):
            classify.append("ES failures")
    options = {"training": True, "classify": classify}
    title = f"{round_.tree}, round {round_.number}, {round_.get_phase_display().lower()}"
    run_plan = runs.RunPlan(title, content, content.policy.method, problem_ids, options=options)
    run = runs.start(round_.job, f"round-{round_.pk}-{name}", run_plan)
    TreeRun.objects.get_or_create(run=run, tree=round_.tree, training=True)
    setattr(round_, name, run)
    round_.save(update_fields=[name])
    return run


def _require_outcomes(run: Run) -> None:
    run.refresh_from_db()
    if failed := not run.solved and run.traces.filter(state=Trace.State.FAILED).first():
        raise InvalidInput(
            f"The endpoint failed on every problem. {failed.error} Then retry the failed problems."
        )


def _accept_method(round_: Round) -> None:
    if proposal := method_proposals.pending(round_.tree).filter(round=round_).first():
        # If a person changed the method meanwhile, the proposal is left for them.
        with suppress(Conflict):
            method_proposals.accept(proposal, AUTOPILOT)


def _review(round_: Round, plan: LearningPlan) -> bool:
    """Whether the round now waits for a person."""
    kind = _REVIEWED[Phase(round_.phase)]
    batch = Batch.objects.filter(tree=round_.tree, round_number=round_.number, kind=kind).first()
    if plan.autopilot:
        if batch:
            proposals.autopilot(batch, effects.measured(batch) if plan.trial_calls else None)
        return False
    notices = []
    if batch and (pending := batch.proposals.filter(state=Proposal.State.PENDING).count()):
        notices.append(f"{kind.label} made {pending:,} proposal{pluralize(pending)}.")
    if method_proposals.pending(round_.tree).filter(round=round_).exists():
        notices.append("Another way of reading the cards is proposed.")
    notice = " ".join([*notices, "Review, then continue the round."])
    return bool(notices) and lifecycle.wait_for_review(round_.job, notice)


def _snapshot_and_validate(round_: Round, plan: LearningPlan) -> None:
    round_ = Round.objects.get(pk=round_.pk)
    if round_.snapshot_id:
        return
    tree, content = round_.tree, trees.working_tree(round_.tree)
    round_.snapshot_id = Snapshot.store(content)
    if (selection := plan.validation_problems()) and selection.problems().exists() and round_.first_pass:
        step, first = f"round-{round_.pk}", round_.first_pass
        if not curves.is_on_curve(round_, selection.dataset, first.snapshot_id):
            before = Arm(f"{tree} before round {round_.number}", first.method, first.snapshot_id, tree.pk)
            round_.baseline = evaluations.start(round_.job, f"{step}-baseline", selection, before)
        after = Arm(f"{tree} after round {round_.number}", content.policy.method, round_.snapshot_id, tree.pk)
        round_.validation = evaluations.start(round_.job, f"{step}-validation", selection, after)
    round_.save(update_fields=["snapshot", "baseline", "validation"])
