import sys
from typing import Annotated, Any

from typer import Argument, Option

from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.management.results import show_result
from learner import estimates
from learner.job_kinds import COMPARISON
from learner.measuring import comparisons
from learner.measuring.arms import arm_named
from learner.plans import Selection
from solver.datasets import store
from solver.errors import InvalidInput
from solver.jobs.caps import Caps
from solver.models import Endpoint


class Command(KaceCommand):
    help = "Compare arms on the same problems, each against the first."

    @options.of_kind(COMPARISON)
    def handle(
        self,
        dataset: Annotated[str, Argument()],
        arms: Annotated[
            list[str],
            Argument(
                help="Two or more of METHOD, NAME@VERSION, METHOD:NAME@VERSION. "
                "Add /ENDPOINT for an arm's own solver."
            ),
        ],
        solver: Annotated[str, Option(help="The endpoint that solves, for arms that name none.")] = "",
        classifier: options.Classifier = None,
        embedder: options.Embedder = None,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        fresh: options.Fresh = False,
        estimate: options.EstimateOnly = False,
        as_json: options.Json = False,
        **chosen: Any,
    ) -> None:
        selection = Selection.of(store.find(dataset), **chosen)
        named_arms = [arm_named(arm) for arm in arms]
        comparisons.check_arms(named_arms)
        if not solver:
            if not all(arm.solver for arm in named_arms):
                raise InvalidInput(
                    "Name the endpoint that solves with --solver, or end every arm in /ENDPOINT."
                )
            solver = Endpoint.objects.get(pk=named_arms[0].solver or 0).name
        models = options.models(solver, classifier=classifier, embedder=embedder)
        printing.show_estimate(
            estimates.of_arms(selection, named_arms, models, fresh), only=estimate, as_json=as_json
        )
        if estimate:
            return
        job = comparisons.launch(
            selection, named_arms, models, ACTOR, Caps(max_calls, max_tokens, max_cost), fresh
        )
        status = follow(job)
        show_result(job, as_json)
        sys.exit(status)
