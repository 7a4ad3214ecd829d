"""The round that learns from what is new in an inbox's dataset."""

from dataclasses import dataclass

from cards import deployments
from cards.models import Deployment, Tree
from kace_web.traffic import inbox
from learner.models import Learning
from learner.plans import LearningPlan, RoleEndpoints, own_validation
from learner.teaching import rounds
from solver.errors import Conflict, InvalidInput
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Endpoint, Job


@dataclass(frozen=True)
class NextRound:
    plan: LearningPlan
    models: RoleEndpoints
    problems: int


def next_round(tree: Tree) -> NextRound:
    """With the models that the tree is served with, and the teacher and curator that it last had."""
    last = Learning.objects.filter(tree=tree).select_related("job").first()
    if last and last.job.unfinished:
        raise Conflict(f"{tree} is learning already, in job {last.job_id}. Finish or cancel that first.")
    dataset = inbox.dataset_of(inbox.inbox_of(tree))
    latest_run = tree.runs.order_by("-run").values_list("run", flat=True).first() or 0
    plan = dataset and LearningPlan(
        tree.pk, dataset.pk, validation=own_validation(dataset), new_since=latest_run
    )
    if not plan or not (count := plan.to_learn().count()):
        raise InvalidInput("There is nothing new to learn from. Accept some requests first.")
    served = Deployment.objects.filter(pk__in=tree.labels.values("deployment"), solver__isnull=False)
    accepted = tree.requests.filter(decision="accepted", problem__isnull=False).order_by("-problem")
    chosen = served.filter(label_name=accepted.values_list("label", flat=True).first() or "").first()
    chosen = chosen or served.order_by("pk").last()
    solver, classifier = (chosen.solver, chosen.classifier) if chosen else deployments.usual_endpoints(tree)
    if not solver:
        raise InvalidInput(
            f"{tree} has no solver. Give one of its labels a solver, or launch an ordinary round."
        )
    earlier = last.job.endpoints if last else {}
    teacher, curator = (
        Endpoint.objects.filter(pk=earlier.get(role, {}).get("id", 0)).first()
        for role in ("teacher", "curator")
    )
    return NextRound(plan, RoleEndpoints(solver, teacher, curator, classifier), count)


def launch(tree: Tree, actor: str, caps: Caps = NO_CAPS) -> Job:
    planned = next_round(tree)
    return rounds.launch(planned.plan, planned.models, actor, caps)
