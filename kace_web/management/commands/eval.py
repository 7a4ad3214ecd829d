import sys
from typing import Annotated, Any

from typer import Argument, Option

from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.management.results import show_result
from learner import estimates
from learner.job_kinds import EVALUATION
from learner.measuring import evaluations
from learner.measuring.arms import arm_at, arm_of
from learner.plans import Selection
from solver.datasets import store
from solver.engine.policy import METHOD_NAMES
from solver.jobs.caps import Caps


class Command(KaceCommand):
    help = "Measure a method, or a version of a tree, on a dataset."

    @options.of_kind(EVALUATION)
    def handle(
        self,
        dataset: Annotated[str, Argument()],
        solver: options.Solver,
        method: Annotated[
            str | None, Option(help=f"{', '.join(METHOD_NAMES)}. Default: the tree's own, or tiered.")
        ] = None,
        tree: Annotated[str | None, Option(help="NAME@VERSION or NAME@LABEL.")] = None,
        classifier: options.Classifier = None,
        embedder: options.Embedder = None,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        fresh: options.Fresh = False,
        pilot: options.Pilot = False,
        estimate: options.EstimateOnly = False,
        as_json: options.Json = False,
        **chosen: Any,
    ) -> None:
        selection = Selection.of(store.find(dataset), **chosen)
        arm = arm_at(tree, method) if tree else arm_of(method)
        models = options.models(solver, classifier=classifier, embedder=embedder)
        caps = Caps(max_calls, max_tokens, max_cost)
        if pilot and not estimate:
            status = follow(job := evaluations.launch_pilot(selection, arm, models, ACTOR, caps))
        printing.show_estimate(
            estimates.of_arms(selection, [arm], models, fresh), only=estimate, as_json=as_json
        )
        if estimate:
            return
        if not pilot:
            status = follow(job := evaluations.launch(selection, arm, models, ACTOR, caps, fresh))
        show_result(job, as_json)
        sys.exit(status)
