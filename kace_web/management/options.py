"""Options that several commands share."""

from typing import Annotated

from typer import Option

from learner.plans import RoleEndpoints
from solver import endpoints

Solver = Annotated[str, Option(help="The endpoint that solves.")]
Teacher = Annotated[str | None, Option(help="The endpoint that proposes cards. Default: the solver.")]
Curator = Annotated[str | None, Option(help="The endpoint that refines and checks. Default: the teacher.")]
Classifier = Annotated[str | None, Option(help="The endpoint that names domains. Default: the solver.")]
Embedder = Annotated[str | None, Option(help="The endpoint for the embedding method.")]
Split = Annotated[str | None, Option(help="Default: the first of test, validation and train with problems.")]
Limit = Annotated[int | None, Option(help="Take a seeded random sample of this many problems.")]
Repeats = Annotated[int, Option(help="Solve each problem this many times.")]
Rounds = Annotated[int, Option(help="How many rounds to learn.")]
Fresh = Annotated[bool, Option("--fresh", help="Draw new attempts instead of reusing stored ones.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
EstimateOnly = Annotated[bool, Option("--estimate", help="Only show what it would cost.")]
Pilot = Annotated[bool, Option("--pilot", help="Only solve 20 of the problems, whose replies are reused.")]
MaxCalls = Annotated[int | None, Option(help="Pause after paying for this many calls.")]
MaxTokens = Annotated[
    int | None, Option("--max-total-tokens", help="Pause after paying for this many tokens.")
]
MaxCost = Annotated[float | None, Option(help="Pause after spending this much, at the endpoints' prices.")]


def models(solver: str, **roles: str | None) -> RoleEndpoints:
    return RoleEndpoints(
        endpoints.find(solver), **{role: endpoints.find(name) for role, name in roles.items() if name}
    )
