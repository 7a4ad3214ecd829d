"""An arm is one thing to measure: a method, and the tree that it reads."""

from dataclasses import dataclass, replace

from cards import trees, versions
from cards.models import Tree, Version
from solver.engine import tree as engine
from solver.engine.policy import method_named
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.models import Dataset, Snapshot


@dataclass(frozen=True)
class Arm:
    label: str
    method: str
    snapshot: str
    tree: int | None = None
    version: int | None = None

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
    """Reads METHOD, NAME@VERSION or METHOD:NAME@VERSION."""
    if "@" not in text:
        try:
            return arm_of(text)
        except InvalidInput as error:
            is_tree = Tree.objects.filter(name=clean(text)).exists()
            raise (
                InvalidInput(f"Name a version of that tree, such as {text}@1.") if is_tree else error
            ) from None
    method, colon, reference = text.partition(":")
    if colon and not Tree.objects.filter(name=text.partition("@")[0]).exists():
        return arm_of(method, versions.resolve(reference))
    return arm_of(None, versions.resolve(text))
