"""An arm is one thing to measure: a method, the tree that it reads, and perhaps models of its own."""

from dataclasses import dataclass, replace
from typing import Any

from cards import trees, versions
from cards.models import Tree, Version
from learner.plans import RoleEndpoints
from solver import endpoints
from solver.engine import tree as engine
from solver.engine.policy import method_named
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.models import Dataset, Endpoint, Snapshot


@dataclass(frozen=True)
class Arm:
    label: str
    method: str
    snapshot: str
    tree: int | None = None
    version: int | None = None
    solver: int | None = None  # None, here and below: the job's
    classifier: int | None = None

    def using(self, solver: Endpoint | None, classifier: Endpoint | None = None) -> "Arm":
        label = self.label + (f"/{solver}" if solver else "")
        label += f" (classifier {classifier})" if classifier and classifier != solver else ""
        return replace(
            self,
            label=label,
            solver=solver.pk if solver else None,
            classifier=classifier.pk if classifier else None,
        )

    def models(self, shared: RoleEndpoints) -> RoleEndpoints:
        """The job's endpoints, with the arm's own in their place."""
        own = {"solver": self.solver, "classifier": self.classifier}
        chosen: dict[str, Any] = {role: Endpoint.objects.get(pk=pk) for role, pk in own.items() if pk}
        return replace(shared, **chosen)

    def on(self, dataset: Dataset) -> "Arm":
        """An arm with no tree takes the dataset's kind of answer. One with a tree must have it already."""
        if self.tree is None:
            return replace(self, snapshot=Snapshot.store(engine.Tree.for_kind(dataset.kind)))
        check_fits(self.content.answer_kind, dataset, self.label)
        return self

    @property
    def content(self) -> engine.Tree:
        return Snapshot.load(self.snapshot)


def arm_of(method: str | None = None, version: Version | None = None) -> Arm:
    """By default a version is read as its policy says, and no version means the tiers without cards."""
    if version is None:
        chosen = method_named(method or "tiered")
        if chosen.needs_tree:
            raise InvalidInput(
                f'The method "{method}" reads cards, so it needs a version of a tree (NAME@VERSION).'
            )
        return Arm(chosen.name, chosen.name, Snapshot.store(engine.Tree()))
    own = versions.content_of(version).policy.method
    name = method_named(method or own).name
    label = str(version) if name == own else f"{name}:{version}"
    return Arm(label, name, version.snapshot_id, version.tree_id, version.pk)


def working_arm(tree: Tree) -> Arm:
    content = trees.working_tree(tree)
    return Arm(f"{tree} (working)", content.policy.method, Snapshot.store(content), tree.pk)


def arm_named(text: str) -> Arm:
    """Reads METHOD, NAME@VERSION or METHOD:NAME@VERSION. Each may end in /ENDPOINT, its own solver."""
    if "@" not in text:
        method, _, solver = text.partition("/")
        try:
            arm = arm_of(method)
        except InvalidInput as error:
            is_tree = Tree.objects.filter(name=clean(text)).exists()
            raise (
                InvalidInput(f"Name a version of that tree, such as {text}@1.") if is_tree else error
            ) from None
        return arm.using(endpoints.find(solver) if solver else None)
    method, colon, reference = text.partition(":")
    if colon and "@" not in method and not Tree.objects.filter(name=text.partition("@")[0]).exists():
        return arm_at(reference, method)
    return arm_at(text)


def arm_at(reference: str, method: str | None = None) -> Arm:
    """Reads NAME@VERSION or NAME@VERSION/ENDPOINT. A label is measured with the method that it serves."""
    reference, solver = versions.split_endpoint(reference)
    if label := versions.label_in(reference):
        arm = arm_of(method or label.deployment.method, label.deployment.version)
    else:
        arm = arm_of(method, versions.resolve(reference))
    return arm.using(endpoints.find(solver) if solver else None)
