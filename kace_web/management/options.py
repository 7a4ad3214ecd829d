"""Options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

from typer import Option

from learner.job_kinds import JobKind
from learner.plans import RoleEndpoints
from solver import endpoints

Handler = TypeVar("Handler", bound=Callable[..., None])

Solver = Annotated[str, Option(help="The endpoint that solves.")]
Teacher = Annotated[str | None, Option(help="The endpoint that proposes cards. Default: the solver.")]
Curator = Annotated[str | None, Option(help="The endpoint that refines and checks. Default: the teacher.")]
Classifier = Annotated[str | None, Option(help="The endpoint that names domains. Default: the solver.")]
Embedder = Annotated[str | None, Option(help="The endpoint for the embedding method.")]
Fresh = Annotated[bool, Option("--fresh", help="Draw new attempts instead of reusing stored ones.")]
Unarchive = Annotated[bool, Option("--undo", help="Bring it back.")]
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


def of_kind(kind: JobKind, **flags: str | None) -> Callable[[Handler], Handler]:
    """Gives a command a flag for each option of a kind of job, in place of its `**chosen` parameter.

    `flags` renames an option's flag, or leaves it out with None.
    """

    def add_flags(handler: Handler) -> Handler:
        parameters = list(signature(handler).parameters.values())[:-1]
        for name, option in kind.options.items():
            if not (flag := flags.get(name, f"--{name.replace('_', '-')}")):
                continue
            if option.default is True:
                flag += f"/--no-{flag.removeprefix('--')}"
            choices = f" One of {', '.join(option.choices)}." if option.choices else ""
            value_type: Any = option.type | None if option.default is None else option.type
            annotation = Annotated[value_type, Option(flag, help=option.help + choices)]
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=annotation)
            )
        # Typer reads both.
        handler.__annotations__ = {each.name: each.annotation for each in parameters[1:]}
        handler.__signature__ = signature(handler).replace(parameters=parameters)  # type: ignore[attr-defined]
        return handler

    return add_flags
