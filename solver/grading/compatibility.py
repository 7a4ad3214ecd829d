"""Whether a tree can be used on a dataset."""

from solver.engine.answers.kinds import AnswerKind
from solver.errors import InvalidInput
from solver.models import Dataset


def check_fits(kind: AnswerKind, dataset: Dataset, tree_name: str = "The tree") -> None:
    if cause := misfit(kind, dataset):
        raise InvalidInput(f"{tree_name} {cause}")


def misfit(kind: AnswerKind, dataset: Dataset) -> str:
    """A tree asks for and votes on its own kind of answer, so a score on another would mean nothing."""
    if kind.name != dataset.kind.name:
        return (
            f"is for {kind.name} answers, but “{dataset}” has {dataset.kind.name} answers. "
            "Create a tree for that dataset, or change the kind of answer of one of them."
        )
    known = {label.casefold() for label in kind.labels}
    if missing := [label for label in dataset.kind.labels if label.casefold() not in known]:
        return (
            f"lacks {len(missing):,} of the labels of “{dataset}”, such as “{missing[0]}”, so its solver "
            "could never give them. Choose another dataset, or add them in the tree's settings."
        )
    return ""
