"""Finding cards, and a card's own page."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import BigIntegerField, Count, Prefetch, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from cards import history, proposals, versions
from cards.checks.similarity import similar_cards
from cards.domain_names import DomainNames
from cards.models import Card, Proposal, Revision, Tree, Version
from cards.proposals import Draft
from cards.search import matching
from kace_web.pages.cards.forms import actor_of, number_in, place_in, revision_in
from kace_web.pages.review.screen import place_grid
from kace_web.rendering.errors import previous_page
from learner.measuring import effects, trial_results
from solver.engine.text import clean
from solver.engine.tree import ANY_DOMAIN
from solver.errors import InvalidInput
from solver.models import Run, Trace


@require_safe
def card_list(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    asked = {
        name: clean(request.GET.get(name, ""))[:200] for name in ("q", "tier", "domain", "type", "state")
    }
    found = Revision.objects.filter(current_of__tree=tree).select_related("card", "domain")
    found = found.filter(**{name: asked[name] for name in ("tier", "type") if asked[name]})
    if asked["state"] != "all":
        found = found.filter(active=asked["state"] != "deprecated", withdrawn=False)
    if asked["domain"]:
        asked["domain"] = DomainNames(tree).today(asked["domain"])
        found = found.filter(domain__name=None if asked["domain"] == ANY_DOMAIN else asked["domain"])
    found = found.filter(matching(asked["q"]))
    merging = number_in(request.GET, "merge")
    page = Paginator(found.order_by("card__number"), 40).get_page(request.GET.get("page"))
    measured = effects.of_cards(tree, [revision.card_id for revision in page])
    context = {
        "tree": tree,
        "tab": "cards",
        "asked": asked,
        "types": tree.card_types,
        "merging": merging and get_object_or_404(tree.cards, pk=merging),
        "page": page,
        "rows": [(revision, measured.get(revision.card.number)) for revision in page],
    }
    return render(request, "cards/list.html", context | place_grid(tree))


@require_safe
def card_detail(request: HttpRequest, pk: int) -> HttpResponse:
    """With `version`, a version's number, the card is shown as it was frozen there."""
    card = get_object_or_404(Card.objects.select_related("tree", "current__domain"), pk=pk)
    if not (number := number_in(request.GET, "version")):
        return _card_page(request, card)
    version = get_object_or_404(card.tree.versions.defer("provenance"), number=number, revisions__card=card)
    frozen = next(each for each in versions.content_of(version).cards if each.number == card.number)
    if card.latest.active and Draft.of(frozen) == Draft.of(card.latest):
        return _card_page(request, card)
    return _card_page(request, card, version=version, frozen=frozen)


def _card_page(request: HttpRequest, card: Card, status: int = 200, **more: object) -> HttpResponse:
    traces = Trace.objects.select_related("problem__dataset").order_by("pk")
    revisions = card.revisions.select_related("domain", "proposal__batch").order_by("-number")
    revisions = revisions.prefetch_related(Prefetch("proposal__traces", traces))
    page = Paginator(revisions, 20).get_page(request.GET.get("page"))
    earlier = card.revisions.select_related("domain").filter(number__in=[each.number - 1 for each in page])
    drafts = {each.number: Draft.of(each) for each in earlier}
    rounds = dict(card.tree.rounds.values_list("number", "pk"))
    links = Version.revisions.through.objects.filter(revision__card=card).order_by("-version__number")
    reads = Run.objects.filter(tree_run__tree=card.tree).annotate(
        reads=Cast(KT(f"card_reads__c{card.number}"), BigIntegerField())
    )
    context = {
        "tree": card.tree,
        "tab": "cards",
        "card": card,
        "current": card.latest,
        "page": page,
        "page_path": reverse("card_detail", args=[card.pk]),
        "history": [
            (each, Draft.of(each), drafts.get(each.number - 1), rounds.get(_round_number(each) or 0))
            for each in page
        ],
        "versions": links.values_list("version", "version__number", "revision__number"),
        "reads": reads.aggregate(traces=Sum("reads"), runs=Count("reads")),
        "pending": card.proposals.filter(state=Proposal.State.PENDING).order_by("pk")[:20],
        "comments": card.events.filter(kind="comment").order_by("pk"),
        "similar": similar_cards(card.tree, card.latest, except_card=card.pk),
        "trials": trial_results.up_to_date(card.trials.order_by("-pk")),
        "effect": effects.of_cards(card.tree, [card.pk]).get(card.number),
    }
    return render(request, "cards/detail.html", context | place_grid(card.tree) | more, status=status)


def _round_number(revision: Revision) -> int | None:
    return revision.proposal.batch.round_number if revision.proposal.batch else None


@require_POST
def card_change(request: HttpRequest, pk: int) -> HttpResponse:
    """Relocates, deprecates, restores or reverts a card."""
    card, actor, data = get_object_or_404(Card, pk=pk), actor_of(request), request.POST
    base = revision_in(data, "base", card.pk)
    match action := data.get("action", ""):
        case "relocate":
            moved = proposals.relocate(card, actor, base=base, **place_in(data)._asdict())
            done = f"Moved “{moved.title}” to {moved.block}."
        case "deprecate" | "restore":
            proposals.apply(card.tree, action, actor, card=card, base=base, reason=data.get("reason", ""))
            done = f"{card} is {action}d."
        case "revert":
            revision = get_object_or_404(card.revisions, pk=number_in(data, "revision"))
            proposals.revert(revision, actor, base=base)
            done = f"{card} was reverted to revision {revision.number}."
        case _:
            raise InvalidInput("The form sent an unknown action. Reload the page and try again.")
    messages.success(request, done)
    return redirect(previous_page(request) or reverse("card_detail", args=[pk]))


@require_POST
def card_comment(request: HttpRequest, pk: int) -> HttpResponse:
    card, text = get_object_or_404(Card, pk=pk), request.POST.get("text", "")
    try:
        history.comment(card, actor_of(request), text)
    except InvalidInput as error:
        return _card_page(request, card, 400, typed=text, refusal=str(error))
    return redirect(reverse("card_detail", args=[pk]) + "#comments")


urlpatterns = [
    path("trees/<int:pk>/cards/", card_list, name="card_list"),
    path("cards/<int:pk>/", card_detail, name="card_detail"),
    path("cards/<int:pk>/change/", card_change, name="card_change"),
    path("cards/<int:pk>/comment/", card_comment, name="card_comment"),
]
