import sys
from typing import Annotated, Any

from typer import Argument, Option

from cards import trees
from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.management.results import show_effects, show_result
from learner import estimates
from learner.job_kinds import EFFECTS
from learner.measuring import effect_jobs, effects
from learner.measuring.effect_jobs import EffectPlan
from solver.datasets import store
from solver.errors import InvalidInput
from solver.jobs.caps import Caps


class Command(KaceCommand):
    help = "Measure which of a tree's cards and pending proposals help or hurt."

    @options.of_kind(EFFECTS)
    def handle(
        self,
        tree: Annotated[str, Argument()],
        solver: Annotated[
            str | None, Option(help="The endpoint that solves. Left out: only show the effects known.")
        ] = None,
        dataset: Annotated[
            str | None, Option(help="Whose train problems to use. Default: those of the tree's recent runs.")
        ] = None,
        domain: Annotated[str | None, Option(help="Measure only this domain's blocks.")] = None,
        classifier: options.Classifier = None,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        estimate: options.EstimateOnly = False,
        as_json: options.Json = False,
        **chosen: Any,
    ) -> None:
        found = trees.find(tree)
        plan = EffectPlan(
            found.pk, domain=domain, dataset=store.find(dataset).pk if dataset else None, **chosen
        )
        if solver is None:
            if estimate or plan != EffectPlan(found.pk):
                raise InvalidInput("To measure the cards, name an endpoint with --solver.")
            return show_effects(effects.worst_first(effects.of_cards(found).values()), {}, as_json)
        models = options.models(solver, classifier=classifier)
        printing.show_estimate(estimates.of_effects(plan, models), only=estimate, as_json=as_json)
        if estimate:
            return None
        status = follow(job := effect_jobs.launch(plan, models, ACTOR, Caps(max_calls, max_tokens, max_cost)))
        show_result(job, as_json)
        sys.exit(status)
