import sys
from typing import Annotated

from typer import Argument

from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.management.results import show_result
from learner import estimates
from learner.measuring import comparisons
from learner.measuring.arms import arm_named
from learner.plans import Selection
from solver.datasets import store
from solver.jobs.caps import Caps


class Command(KaceCommand):
    help = "Compare arms on the same problems, each against the first."

    def handle(
        self,
        dataset: Annotated[str, Argument()],
        arms: Annotated[
            list[str], Argument(help="Two or more of METHOD, NAME@VERSION, METHOD:NAME@VERSION.")
        ],
        solver: options.Solver,
        split: options.Split = None,
        repeats: options.Repeats = 1,
        limit: options.Limit = None,
        classifier: options.Classifier = None,
        embedder: options.Embedder = None,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        fresh: options.Fresh = False,
        estimate: options.EstimateOnly = False,
        as_json: options.Json = False,
    ) -> None:
        selection = Selection.of(store.find(dataset), split, limit, repeats)
        chosen = [arm_named(arm) for arm in arms]
        comparisons.check_arms(chosen)
        models = options.models(solver, classifier=classifier, embedder=embedder)
        printing.show_estimate(
            estimates.of_arms(selection, chosen, models, fresh), only=estimate, as_json=as_json
        )
        if estimate:
            return
        job = comparisons.launch(
            selection, chosen, models, ACTOR, Caps(max_calls, max_tokens, max_cost), fresh
        )
        status = follow(job)
        show_result(job, as_json)
        sys.exit(status)
