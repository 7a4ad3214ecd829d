"""Writing, editing and merging cards, with a live preview."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from cards import proposals
from cards.checks import flagging
from cards.checks.budget import BudgetUsage
from cards.checks.leaks import ProblemIndex
from cards.domain_names import DomainNames
from cards.models import Card, Revision, Tree
from cards.proposals import Draft
from cards.proposals.drafts import MAX_CARD
from kace_web.accounts.roles import Role, requires
from kace_web.pages.cards.forms import CardForm, actor_of, number_in, revision_in
from solver.engine.reading import Block, Reading
from solver.engine.text import clean, digest
from solver.errors import Conflict, InvalidInput
from solver.models import Problem, Trace


def _editor(
    request: HttpRequest,
    tree: Tree,
    initial: dict[str, str],
    save: Callable[[CardForm], Revision],
    **more: Any,
) -> HttpResponse:
    form = CardForm(tree, request.POST if request.method == "POST" else None, initial=initial)
    context, status = {"tree": tree, "tab": "cards", "form": form, **more}, 200
    if form.is_valid():
        try:
            revision = save(form)
        except InvalidInput as error:
            form.add_error(None, str(error))
            status = 409 if isinstance(error, Conflict) else 400
        else:
            messages.success(request, f"Saved revision {revision.number} of card {revision.card.number}.")
            return redirect("card_detail", revision.card_id)
    # The form is rendered again with the current revisions as its base, so show what changed in them.
    for name in ("card", "other"):
        if card := more.get(name):
            card.refresh_from_db()
            seen = revision_in(request.POST, f"{name}_base", card.pk)
            if seen and seen != card.current:
                context.setdefault("conflicts", []).append(
                    (card.latest, Draft.of(seen), Draft.of(card.latest))
                )
    return render(request, "cards/editor.html", context, status=status)


@requires(Role.REVIEWER)
def card_new(request: HttpRequest, pk: int) -> HttpResponse:
    tree, trace_id = get_object_or_404(Tree, pk=pk), number_in(request.GET, "trace")
    trace = get_object_or_404(Trace, pk=trace_id) if trace_id else None
    place = Reading().owner(trace.tier or "MS", trace.domain)._asdict() if trace else request.GET.dict()
    if "domain" in place:
        place["domain"] = DomainNames(tree).today(place["domain"], trace.run.created if trace else None)
    # After Back, or a double click, the same form is sent again.
    token = request.POST.get("another") or request.POST.get("token")
    key = digest([tree.pk, token]) if token else None
    made = tree.cards.filter(proposals__origin_key=key).first() if key else None

    def save(form: CardForm) -> Revision:
        draft = form.draft()
        if made and made.latest.active and draft.cleaned() == Draft.of(made.latest):
            return made.latest
        if made:
            raise Conflict(
                f"You have already saved this form as card {made.number}. Choose what to do below."
            )
        return proposals.apply(
            tree,
            "add",
            actor_of(request),
            draft=draft,
            reason=form.cleaned_data["reason"],
            trace_ids=[trace.pk] if trace else [],
            origin_key=key,
        )

    held_out = trace and Problem.objects.filter(pk=trace.problem_id).held_out().exists()
    return _editor(request, tree, place, save, trace=trace, held_out=held_out, made=made, fresh=uuid4().hex)


@requires(Role.REVIEWER)
def card_edit(request: HttpRequest, pk: int) -> HttpResponse:
    card = get_object_or_404(Card, pk=pk)

    def save(form: CardForm) -> Revision:
        base, reason = revision_in(request.POST, "card_base", pk), form.cleaned_data["reason"]
        actor = actor_of(request)
        return proposals.apply(
            card.tree, "edit", actor, card=card, base=base, draft=form.draft(), reason=reason
        )

    return _editor(request, card.tree, vars(Draft.today(card.latest)), save, card=card)


@requires(Role.REVIEWER)
def card_merge(request: HttpRequest, pk: int) -> HttpResponse:
    card = get_object_or_404(Card, pk=pk)
    if not (other_id := number_in(request.GET, "with")):
        return redirect(reverse("card_list", args=[card.tree_id], query={"merge": pk}))
    other = get_object_or_404(card.tree.cards, pk=other_id)

    def save(form: CardForm) -> Revision:
        kept = revision_in(request.POST, "card_base", pk) or card.latest
        gone = revision_in(request.POST, "other_base", other.pk) or other.latest
        return proposals.merge(kept, gone, form.draft(), actor_of(request))

    both = replace(Draft.today(card.latest), body=f"{card.latest.body}\n\n{other.latest.body}")
    return _editor(request, card.tree, vars(both), save, card=card, other=other)


@require_POST
def card_preview(request: HttpRequest, pk: int) -> HttpResponse:
    """The card as typed so far, with its checks and its effect on the budget. Changes nothing."""
    tree, data = get_object_or_404(Tree, pk=pk), request.POST
    typed = {
        name: clean(data.get(name, "")).replace("\r\n", "\n").strip() for name in Draft.__dataclass_fields__
    }
    draft = Draft(**{name: text[:MAX_CARD] for name, text in typed.items()})
    replaced = [number_in(data, name) or 0 for name in ("card_base", "other_base")]
    deltas = [(each.block, -each.size) for each in Revision.objects.filter(pk__in=replaced, active=True)]
    evidence = ProblemIndex(Problem.objects.filter(traces=number_in(data, "trace") or 0))
    context = {
        "draft": draft,
        "faults": flagging.text_faults(draft, evidence, ProblemIndex(())).values(),
        "size_changes": BudgetUsage.of(tree).size_changes(
            [*deltas, (Block(draft.tier, draft.domain), len(draft.text))]
        ),
    }
    return render(request, "cards/preview.html", context)


urlpatterns = [
    path("trees/<int:pk>/cards/new/", card_new, name="card_new"),
    path("trees/<int:pk>/cards/preview/", card_preview, name="card_preview"),
    path("cards/<int:pk>/edit/", card_edit, name="card_edit"),
    path("cards/<int:pk>/merge/", card_merge, name="card_merge"),
]
