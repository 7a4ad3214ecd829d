"""The tree as a map of tiers and domains, and one block of it."""

from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from cards import trees
from cards.checks.budget import READING_TIERS, BudgetUsage
from cards.domain_names import DomainNames
from cards.models import Proposal, Revision, Tree
from kace_web.pages.cards.forms import domain_names, number_in
from kace_web.pages.review.screen import place_grid, waiting_context
from learner.measuring import effects
from solver.engine.policy import FALLBACK, Method, method_named, reading_of
from solver.engine.reading import Block
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS, UNIVERSAL
from solver.errors import NotFound
from solver.jobs.tallies import Sums, Tally
from solver.models import Run

CARDS_IN_A_CELL, RUNS_OFFERED = 5, 30


@dataclass
class Cell:
    block: Block
    cards: list[dict[str, Any]] = field(default_factory=list)
    more: int = 0
    pending: int = 0
    hurting: int = 0
    shown: int | None = None
    """Characters shown, shared cards included. None for the universal tier and the domain "any"."""
    reached: Sums | None = None
    exited: Sums | None = None

    @property
    def query(self) -> str:
        return urlencode(self.block._asdict())

    @property
    def count(self) -> int:
        return len(self.cards) + self.more


def _cells(tree: Tree, tally: Tally, tiers: list[str]) -> dict[Block, Cell]:
    """`tiers` are those of the tallied run's method."""
    names, usage = domain_names(tree), BudgetUsage.of(tree)
    cells = {block: Cell(block) for block in (Block(tier, name) for tier in CARD_TIERS for name in names)}
    active = Revision.objects.filter(current_of__tree=tree, active=True).order_by("-pk")
    measured = {effect.card_id: effect for effect in effects.of_cards(tree).values()}
    for pk, card, title, tier, domain in active.values_list("pk", "card", "title", "tier", "domain__name"):
        if cell := cells.get(Block(tier, domain or ANY_DOMAIN)):
            effect = measured.get(card)
            cell.hurting += bool(effect and effect.verdict == "worse")
            if len(cell.cards) < CARDS_IN_A_CELL:
                cell.cards.append({"pk": card, "revision": pk, "title": title, "effect": effect})
            else:
                cell.more += 1
    pending = tree.proposals.filter(state=Proposal.State.PENDING).values_list("tier", "domain__name")
    for tier, domain, count in pending.annotate(Count("pk")):
        if cell := cells.get(Block(tier, domain or ANY_DOMAIN)):
            cell.pending = count
    for block in set(usage.blocks) & set(cells):
        cells[block].shown = usage.shown[block]
        if block.tier in tiers:
            reading = [*tiers[tiers.index(block.tier) :], FALLBACK]
            # Fallback exits count for the last tier, since its cards were read last.
            ending = reading if block.tier == tiers[-1] else [block.tier]
            cells[block].reached, cells[block].exited = (
                sum((tally.cells.get((tier, block.domain), Sums()) for tier in exits), Sums())
                for exits in (reading, ending)
            )
    return cells


def _when_read(method: Method, tier: str) -> str:
    if method.reading and not method.reading.by_tier:
        return "Read from the first attempt"
    tiers = [each for each in READING_TIERS if each in method.attempts]
    if tier == UNIVERSAL and tiers:
        return f"Read at {' and '.join(tiers)}"
    if tier not in tiers:
        return "This method stops earlier"
    count = method.attempts[tier]
    attempts = f"{'Up to ' if method.pools_votes else ''}{count} attempt{pluralize(count)}"
    return f"{attempts}, and the fallback" if tier == tiers[-1] else attempts


def _tally_by_todays_domains(tree: Tree, run: Run) -> Tally:
    """A run names the domains as they were when it began, or when its version was frozen."""
    frozen = tree.runs.filter(run=run).values_list("version__created", flat=True).first()
    names, tally = DomainNames(tree), Tally()
    for (tier, domain), sums in Tally.of(run).cells.items():
        place = (tier, names.today(domain, frozen or run.created))
        tally.cells[place] = tally.cells.get(place, Sums()) + sums
    return tally


@require_safe
def tree_detail(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    runs = Run.objects.filter(tree_run__tree=tree, solved__gt=0).order_by("-pk").defer("card_reads", "report")
    chosen = number_in(request.GET, "run")
    run = get_object_or_404(runs, pk=chosen) if chosen else runs.first()
    tally = _tally_by_todays_domains(tree, run) if run else Tally()
    method, tiers = method_named(tree.method), list(method_named(run.method).attempts) if run else []
    cells = _cells(tree, tally, tiers)
    context = {
        "tree": tree,
        "tab": "map",
        "rows": [
            (tier, _when_read(method, tier), [cell for cell in cells.values() if cell.block.tier == tier])
            for tier in CARD_TIERS
        ],
        "card_count": sum(cell.count for cell in cells.values()),
        "run": run,
        "runs": runs.values_list("pk", "title")[:RUNS_OFFERED],
        "method": method,
        "reading": reading_of(tree.method),
        "easy": tally.by_tier()["ES"] + tally.without_tier(),
        "tiered": "ES" in tiers,
        "total": tally.total,
    }
    return render(request, "trees/map.html", context | place_grid(tree) | waiting_context(tree))


@require_safe
def block_detail(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    content = trees.working_tree(tree)
    domain = DomainNames(tree).today(request.GET.get("domain", content.domains[0]))
    block = Block(request.GET.get("tier", "MS"), domain)
    if block.tier not in ("ES", *CARD_TIERS) or block.domain not in (*content.domains, ANY_DOMAIN):
        raise NotFound(f"{tree} has no such block. Choose one on its map.")
    reading = reading_of(tree.method)
    is_read = block.tier == "ES" or (block.tier in READING_TIERS and block.domain != ANY_DOMAIN)
    if is_read:
        cards = reading.listed(content, *block)
    else:
        cards = tuple(card for card in content.cards if (card.tier, card.domain) == block)
    page = Paginator(cards, 20).get_page(request.GET.get("page"))
    revisions = Revision.objects.filter(
        current_of__tree=tree, card__number__in=[card.number for card in page]
    )
    shown = list(revisions.select_related("card", "domain").order_by("card__number"))
    measured = effects.of_cards(tree, [revision.card_id for revision in shown])
    context = {
        "tree": tree,
        "tab": "map",
        "place": block,
        "query": urlencode(block._asdict()),
        "page": page,
        "rows": [(revision, measured.get(revision.card.number)) for revision in shown],
        "shown": sum(len(card.text) for card in cards),
        "prompt": reading.messages(content, cards, "(the problem)")[0]["content"] if is_read else None,
        "picker": reading.picker,
        "reading": reading,
    }
    return render(request, "trees/block.html", context | place_grid(tree))


urlpatterns = [
    path("trees/<int:pk>/", tree_detail, name="tree_detail"),
    path("trees/<int:pk>/block/", block_detail, name="block_detail"),
]
