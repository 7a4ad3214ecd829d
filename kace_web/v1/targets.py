"""Turns the model's name in a request into the version, endpoints and method that answer it."""

import random
from dataclasses import dataclass, replace

from cards import deployments, trees, versions
from cards.models import Deployment, Label, Tree, Version
from kace_web.accounts import keys
from kace_web.models import Key, User
from kace_web.v1.chat_format import ApiError
from kace_web.v1.live_solve import Plan, frozen_tree
from solver import endpoints
from solver.errors import InvalidInput
from solver.models import Endpoint

Caller = User | Key


@dataclass(frozen=True)
class Target:
    """`solver` is one that the request itself names, as in "tree@prod/endpoint"."""

    version: Version
    label: Label | None = None
    deployment: Deployment | None = None
    solver: Endpoint | None = None

    def with_split(self) -> "Target":
        """The label's candidate, for its share of the requests."""
        label = self.label
        if (
            not (label and label.candidate_id)
            or self.solver
            or random.randrange(100) >= label.candidate_share
        ):
            return self
        drawn = Deployment.objects.select_related("version__tree", "solver", "classifier")
        candidate = drawn.defer("version__provenance").get(pk=label.candidate_id)
        return replace(self, version=candidate.version, deployment=candidate)

    def plan(self) -> Plan:
        content, deployment = frozen_tree(self.version.snapshot_id), self.deployment
        if deployment is None:
            solver, classifier = deployments.usual_endpoints(self.version.tree, self.solver)
            return Plan(content, solver or self._no_solver(), classifier, content.policy.method)
        solver = self.solver or deployment.solver or self._no_solver()
        return Plan(content, solver, deployment.classifier, deployment.method)

    def _no_solver(self) -> Endpoint:
        names = list(Endpoint.objects.order_by("name").values_list("name", flat=True)[:20])
        if not names:
            raise InvalidInput("There is no endpoint to solve with. An admin can add one.")
        advice = f"Give {self.label} a solver on its page" if self.label else "Ask for a label"
        raise InvalidInput(
            f"{advice}, or with a reviewer's token add an endpoint to the model name, as in "
            f'"{self.label or self.version}/{names[0]}". Endpoints: {", ".join(names)}.'
        )


def find(name: str, caller: Caller) -> Target:
    reference, endpoint = versions.split_endpoint(name)
    label = versions.label_in(reference)
    try:
        tree = label.tree if label else trees.find(reference.partition("@")[0])
    except InvalidInput as error:
        limited = isinstance(caller, Key) and not caller.every_tree
        raise _not_found(f"There is no such tree. {_its_trees(caller)}" if limited else str(error)) from None
    if isinstance(caller, Key) and not keys.may_use(caller, tree.pk):
        raise ApiError(
            f"That tree is closed to this key. {_its_trees(caller)}", 403, "tree_not_allowed", "model"
        )
    if isinstance(caller, Key) and endpoint:
        message = f'A key cannot choose the endpoint. Ask for "{reference}", or for a label with that solver.'
        raise ApiError(message, 403, "endpoint_not_allowed", "model")
    try:
        solver = endpoints.find(endpoint) if endpoint else None
        if label is None:
            return Target(versions.resolve(reference), solver=solver)
    except InvalidInput as error:
        raise _not_found(str(error)) from None
    deployment = label.deployment
    deployment.version.tree = tree
    return Target(deployment.version, label, deployment, solver)


def _its_trees(caller: Caller) -> str:
    names = Tree.objects.filter(keys=caller.pk).order_by("name").values_list("name", flat=True)
    return f"It may ask: {', '.join(names) or 'none'}."


def _not_found(message: str) -> ApiError:
    return ApiError(message, 404, "model_not_found", "model")
