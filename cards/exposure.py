"""Counts the problems of a set that a tree was trained on, or that its cards came from."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from cards import learned_on, provenance, versions
from cards.models import Tree, TreeRun
from solver.engine import tree as engine
from solver.models import Problem, Trace


@dataclass(frozen=True)
class Exposure:
    trained_on: int
    card_sources: int
    unknown_origin: list[int]


def exposure(
    tree: Tree, content: engine.Tree, problems: QuerySet[Problem], *, before: datetime | None = None
) -> Exposure:
    """A duplicate of a problem counts as the problem."""
    frozen = tree.versions.filter(snapshot=content.hash).order_by("number").only("pk").first()
    if frozen:
        revision_ids = list(frozen.revisions.values_list("pk", flat=True))
    else:
        revision_ids = versions.matching_revisions(tree, content)
    origins = provenance.origins(tree, revision_ids)
    sources = provenance.problems_behind(origins.values())
    trained = Trace.objects.filter(run__in=_training_runs(tree, before))
    asked = Problem.objects.filter(pk__in=problems.values("pk"))
    return Exposure(
        trained_on=asked.filter(family__in=trained.values("problem__family")).count(),
        card_sources=_count_related(asked, sources),
        unknown_origin=sorted(number for number, origin in origins.items() if origin.unknown),
    )


def _count_related(asked: QuerySet[Problem], sources: set[int]) -> int:
    if len(sources) <= learned_on.MAX_IN_A_QUERY:
        return asked.filter(family__in=Problem.objects.filter(pk__in=sources).values("family")).count()
    relatives = Problem.objects.filter(family__in=asked.values("family")).values_list("pk", "family")
    related = {family for pk, family in relatives if pk in sources}
    return sum(family in related for family in asked.values_list("family", flat=True))


def _training_runs(tree: Tree, before: datetime | None) -> list[int]:
    """The tree's training runs, and those of its ancestors from before the forked version."""
    runs = TreeRun.objects.filter(tree=tree, training=True)
    own = list((runs.filter(run__created__lt=before) if before else runs).values_list("run_id", flat=True))
    if origin := tree.origin:
        return own + _training_runs(origin.tree, min(origin.created, before or origin.created))
    return own
