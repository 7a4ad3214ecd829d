import sys
from typing import Annotated, Any

from typer import Argument, Option

from cards import trees
from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.management.results import show_result
from learner import estimates
from learner.job_kinds import LEARNING
from learner.measuring import evaluations
from learner.plans import LearningPlan, own_validation
from learner.teaching.rounds import launch
from solver.datasets import store
from solver.jobs.caps import Caps


class Command(KaceCommand):
    help = "Run learning rounds on a tree. Exits with 3 when a round waits for review."

    @options.of_kind(LEARNING)
    def handle(
        self,
        tree: Annotated[str, Argument()],
        dataset: Annotated[str, Option(help="The dataset whose train split is learned from.")],
        solver: options.Solver,
        teacher: options.Teacher = None,
        curator: options.Curator = None,
        classifier: options.Classifier = None,
        validation: Annotated[
            str | None,
            Option(help="The dataset to validate each round on. Default: --dataset, if it has that split."),
        ] = None,
        no_validation: Annotated[
            bool, Option("--no-validation", help="End rounds with no evaluation.")
        ] = False,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        fresh: options.Fresh = False,
        pilot: options.Pilot = False,
        estimate: options.EstimateOnly = False,
        as_json: options.Json = False,
        **chosen: Any,
    ) -> None:
        problems = store.find(dataset)
        validated_on = store.find(validation).pk if validation else own_validation(problems)
        plan = LearningPlan(
            trees.find(tree).pk, problems.pk, validation=None if no_validation else validated_on, **chosen
        )
        models = options.models(solver, teacher=teacher, curator=curator, classifier=classifier)
        caps = Caps(max_calls, max_tokens, max_cost)
        if pilot and not estimate:
            status = follow(job := evaluations.launch_learning_pilot(plan, models, ACTOR, caps))
            show_result(job, as_json)
        printing.show_estimate(estimates.of_learning(plan, models, fresh), only=estimate, as_json=as_json)
        if estimate:
            return
        if not pilot:
            status = follow(job := launch(plan, models, ACTOR, caps, fresh))
            show_result(job, as_json)
        sys.exit(status)
