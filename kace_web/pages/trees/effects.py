"""What a tree's cards were measured to do, with those that hurt or that nothing needs first."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from cards.models import Revision, Tree
from kace_web.pages.review.screen import place_grid
from learner.measuring import effects

ON_A_PAGE, MEASUREMENTS_SHOWN = 40, 5
HEADINGS = {
    "hurts": "Cards that hurt",
    "not needed": "Cards that nothing needs",
    "helps": "Cards that help",
    "cannot tell": "Cannot tell yet",
}


@require_safe
def tree_effects(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    found = effects.worst_first(effects.of_cards(tree).values())
    page = Paginator(found, ON_A_PAGE).get_page(request.GET.get("page"))
    shown = Revision.objects.filter(current_of__in=[each.card_id for each in page])
    revisions = {each.card_id: each for each in shown.select_related("card", "domain")}
    context = {
        "tree": tree,
        "tab": "effects",
        "page": page,
        "rows": [
            {"heading": HEADINGS[each.finding], "effect": each, "card": revisions[each.card_id or 0]}
            for each in page
        ],
        "card_count": tree.cards.filter(current__active=True).count(),
        "measurements": tree.measurements.filter(batch=None)
        .order_by("-pk")
        .values("job", "created")[:MEASUREMENTS_SHOWN],
    }
    return render(request, "effects/list.html", context | place_grid(tree))


urlpatterns = [path("trees/<int:pk>/effects/", tree_effects, name="tree_effects")]
