"""What a label serves: its deployment, the one to roll back to, and a candidate for some of its traffic."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet

from cards.actors import Actor
from cards.history import locked, log
from cards.models import Deployment, Label, Tree, TreeRun, Version
from solver.engine.policy import method_named, reading_of
from solver.engine.text import clean
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models import Endpoint, Snapshot

DEFAULT_SHARE = 10
_RUNS_CONSULTED = 50


@dataclass(frozen=True)
class Choice:
    """What a person chose. A label keeps whatever is left out."""

    solver: Endpoint | None = None
    classifier: Endpoint | None = None
    method: str | None = None


NO_CHOICE = Choice()


class Endpoints(NamedTuple):
    solver: Endpoint | None
    classifier: Endpoint | None = None


def with_deployments(labels: QuerySet[Label]) -> QuerySet[Label]:
    """Loads, in the same query, all that serving a label reads."""
    parts = (f"deployment__{part}" for part in ("version", "solver", "classifier"))
    return labels.select_related("tree", *parts).defer("deployment__version__provenance")


def listed(labels: QuerySet[Label]) -> QuerySet[Label]:
    """Loads all that a list of labels shows."""
    parts = ("version__tree", "solver", "classifier")
    both = labels.select_related("deployment__version__tree", *(f"candidate__{part}" for part in parts))
    return with_deployments(both).defer("candidate__version__provenance").order_by("tree__name", "name")


def find_label(tree: Tree, name: str) -> Label:
    if label := with_deployments(tree.labels.filter(name=clean(name))).first():
        return label
    raise NotFound(f"{tree} has no label “{clean(name)}”.")


def own_method(version: Version) -> str:
    return Snapshot.load(version.snapshot_id).policy.method


def usual_endpoints(tree: Tree, solver: Endpoint | None = None) -> Endpoints:
    """The solver that the tree last learned with, or else was last evaluated with, or else the only one.

    The classifier is the one that it was last run with beside that solver.
    """
    runs = tree.runs.order_by("-run")
    solver = solver or _solver_of(runs.filter(training=True))
    solver = solver or _solver_of(runs.filter(version__isnull=False))
    if solver is None:
        some = list(Endpoint.objects.all()[:2])
        return Endpoints(some[0] if len(some) == 1 else None)
    for used in _endpoint_ids(runs[:_RUNS_CONSULTED]):
        if used["solver"] == solver.pk:
            same = used["classifier"] == solver.pk
            return Endpoints(solver, None if same else Endpoint.objects.filter(pk=used["classifier"]).first())
    return Endpoints(solver)


def _solver_of(runs: QuerySet[TreeRun]) -> Endpoint | None:
    used = _endpoint_ids(runs[:1])
    return Endpoint.objects.filter(pk=used[0]["solver"]).first() if used else None


def _endpoint_ids(runs: QuerySet[TreeRun]) -> list[dict[str, Any]]:
    def id_of(role: str, launched: dict[str, Any], own: dict[str, str] | None) -> Any:
        return launched.get((own or {}).get(role, role), launched.get("solver", {})).get("id")

    rows = runs.values_list("run__job__endpoints", "run__options__roles")
    return [{role: id_of(role, *row) for role in ("solver", "classifier")} for row in rows]


def planned(version: Version, label: Label | None, choice: Choice = NO_CHOICE) -> Deployment:
    """What the label, or a new one, would serve on this version. Not saved."""
    now = label.deployment if label else None
    if now and now.solver:
        solver, classifier = choice.solver or now.solver, now.classifier
    else:
        solver, classifier = usual_endpoints(version.tree, choice.solver)  # type: ignore[assignment]
    classifier = choice.classifier or classifier
    # A method that a person chose stays. One that came with the old version gives way to the new one's.
    kept = now.method if now and now.method != own_method(now.version) else own_method(version)
    method = method_named(choice.method or kept).name
    if reading_of(method).picker == "embedding" and solver and not solver.embedding_model:
        raise InvalidInput(
            f'The method "{method}" needs an embedding model, and "{solver}" has none. Choose another '
            "method or solver, or enter one for that endpoint."
        )
    return Deployment(
        version=version, solver=solver, classifier=None if classifier == solver else classifier, method=method
    )


def deploy(version: Version, name: str, actor: Actor, choice: Choice, seen: int | None) -> Label:
    """Call this under the tree's lock. To set a label, use `versions.set_label`."""
    tree = version.tree
    label = with_deployments(tree.labels.filter(name=name)).first()
    wanted = planned(version, label, choice)
    if label and label.deployment.setup == wanted.setup:
        return label
    if label:
        _require_unchanged(label, seen)
    if label and label.candidate and label.candidate.setup == wanted.setup:
        wanted, label.candidate, label.candidate_share = label.candidate, None, 0
    wanted.label_name, wanted.created_by = name, wanted.created_by or actor.name
    # Once it has a solver, a rollback must not leave it with none.
    wanted.replaced = label.deployment if label and (label.deployment.solver or not wanted.solver) else None
    wanted.save()
    label = label or Label(tree=tree, name=name)
    label.version, label.deployment = version, wanted
    label.save()
    text = f"put the label “{name}” on version {version.number} ({wanted.settings})"
    log(tree, actor, "label", text, version=version)
    return label


def roll_back(label: Label, actor: Actor, *, seen: int | None = None) -> Label:
    """Serves again what the present deployment replaced. `seen` is the deployment that the person saw."""
    with locked(label.tree_id) as tree:
        label = find_label(tree, label.name)
        _require_unchanged(label, seen)
        if not (earlier := label.deployment.replaced):
            raise Conflict(f"{label} has served nothing before {label.deployment}.")
        if earlier.endpoint_deleted:
            raise Conflict(
                f"An endpoint that {label} used with {earlier.version} has been deleted. "
                "Move the label to that version, and choose another."
            )
        if label.candidate and label.candidate.setup == earlier.setup:
            label.candidate, label.candidate_share = None, 0
        label.version, label.deployment = earlier.version, earlier
        label.save()
        text = (
            f"rolled the label “{label.name}” back to version {earlier.version.number} ({earlier.settings})"
        )
        log(tree, actor, "label", text, version=earlier.version)
        return label


def set_candidate(
    label: Label, version: Version, share: int, actor: Actor, choice: Choice = NO_CHOICE
) -> Label:
    """Sends `share` percent of the label's requests to this version. Setting the label to it promotes it."""
    if not 1 <= share <= 99:
        raise InvalidInput("A candidate's share is a percentage from 1 to 99.")
    with locked(label.tree_id) as tree:
        label = find_label(tree, label.name)
        wanted = planned(version, label, choice)
        if wanted.setup == label.deployment.setup:
            raise InvalidInput(
                f"{label} serves that already. Choose another version, solver, classifier or method."
            )
        if not wanted.solver:
            raise InvalidInput("Choose the candidate's solver.")
        if label.candidate and label.candidate.setup == wanted.setup:
            if share == label.candidate_share:
                return label
        else:
            wanted.label_name, wanted.created_by = label.name, actor.name
            wanted.save()
            label.candidate = wanted
        label.candidate_share = share
        label.save()
        text = f"sent {share}% of the label “{label.name}” to version {version.number} ({wanted.settings})"
        log(tree, actor, "label", text, version=version)
        return label


def end_candidate(label: Label, actor: Actor, *, seen: int | None = None) -> Label:
    """`seen` is the candidate that the person saw."""
    with locked(label.tree_id) as tree:
        label = find_label(tree, label.name)
        if label.candidate:
            if seen not in (None, label.candidate_id):
                raise Conflict(f"{label} now has another candidate, {label.candidate}, which stays.")
            label.candidate, label.candidate_share = None, 0
            label.save()
            log(tree, actor, "label", f"ended the candidate of the label “{label.name}”")
        return label


def _require_unchanged(label: Label, seen: int | None) -> None:
    if seen not in (None, label.deployment_id):
        raise Conflict(f"Nothing was changed: {label} has been moved meanwhile, to {label.deployment}.")
