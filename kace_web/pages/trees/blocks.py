"""The tree as a map of tiers and domains, and one block of it."""

from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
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
from solver.engine.policy import FALLBACK, method_named, reading_of
from solver.engine.reading import Block, Reading
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS
from solver.errors import NotFound
from solver.jobs.tallies import Sums, Tally
from solver.models import Run

CARDS_IN_A_CELL, RUNS_OFFERED = 5, 30
# Fallback exits count for HS, since its cards were read last.
EXITS_ENDING_AT = {"MS": ("MS",), "HS": ("HS", FALLBACK)}
EXITS_THAT_READ = {"MS": ("MS", "HS", FALLBACK), "HS": ("HS", FALLBACK)}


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


def _cells(tree: Tree, tally: Tally | None) -> dict[Block, Cell]:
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
        if tally:
            cells[block].reached, cells[block].exited = (
                sum((tally.cells.get((tier, block.domain), Sums()) for tier in exits[block.tier]), Sums())
                for exits in (EXITS_THAT_READ, EXITS_ENDING_AT)
            )
    return cells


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
    tally = _tally_by_todays_domains(tree, run) if run else None
    cells = _cells(tree, tally)
    context = {
        "tree": tree,
        "tab": "map",
        "rows": [(tier, [cell for cell in cells.values() if cell.block.tier == tier]) for tier in CARD_TIERS],
        "card_count": sum(cell.count for cell in cells.values()),
        "run": run,
        "runs": runs.values_list("pk", "title")[:RUNS_OFFERED],
        "method": method_named(tree.method),
        "reading": reading_of(tree.method),
        "easy": tally and tally.by_tier()["ES"] + tally.without_tier(),
        "total": tally and tally.total,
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
        # A picker may show any card. The page lists those filed here, and at ES all that it picks from.
        cards = (Reading() if reading.picker and block.tier != "ES" else reading).cards(content, *block)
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
