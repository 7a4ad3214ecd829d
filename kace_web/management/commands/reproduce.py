import sys
from typing import Annotated, Any

import typer
from typer import Option

from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow, say
from kace_web.management.results import show_result
from learner import estimates
from learner.job_kinds import REPRODUCTION
from learner.paper import reproduction
from solver.datasets import store
from solver.jobs.caps import Caps


class Command(KaceCommand):
    help = "Learn and measure every arm of the paper's table, and set each beside the paper's difference."

    @options.of_kind(REPRODUCTION, split=None, limit="--test-limit", train_limit="--limit")
    def handle(
        self,
        train: Annotated[str, Option(help="The dataset whose train split is learned from.")],
        test: Annotated[str, Option(help="The dataset that is measured.")],
        solver: options.Solver,
        teacher: options.Teacher = None,
        curator: options.Curator = None,
        classifier: options.Classifier = None,
        embedder: options.Embedder = None,
        arms: Annotated[
            str, Option(help=f"Some of {', '.join(reproduction.ARMS)}, with commas between.")
        ] = "",
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        fresh: options.Fresh = False,
        estimate: options.EstimateOnly = False,
        yes: Annotated[bool, Option("--yes", help="Do not ask after showing the estimate.")] = False,
        as_json: options.Json = False,
        **chosen: Any,
    ) -> None:
        plan, selection = reproduction.prepare(store.find(train), store.find(test), {"split": None, **chosen})
        models = options.models(
            solver, teacher=teacher, curator=curator, classifier=classifier, embedder=embedder
        )
        names = reproduction.chosen_arms(arms.replace(",", " ").split(), models)
        say(
            f"Arms: {', '.join(names)}." + ("" if arms or models.can_embed else " --embedder adds embedding.")
        )
        expected = estimates.of_reproduction(plan, selection, names, models, fresh)
        printing.show_estimate(expected, only=estimate, as_json=as_json)
        if estimate:
            return
        if sys.stdin.isatty() and not yes:
            typer.confirm("Go on?", abort=True, err=True)
        job = reproduction.launch(
            plan, selection, names, models, ACTOR, Caps(max_calls, max_tokens, max_cost), fresh
        )
        status = follow(job)
        show_result(job, as_json)
        sys.exit(status)
