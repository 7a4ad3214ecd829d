"""A tree's inbox: one request at a time, with a key for each decision."""

from contextlib import suppress
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from cards.models import Tree
from kace_web.accounts.roles import user_of
from kace_web.models import KeptText, ServedRequest
from kace_web.pages.cards.forms import number_in
from kace_web.pages.traffic.overview import about
from kace_web.rendering.errors import form_errors
from kace_web.traffic import inbox, learning
from learner import estimates
from learner.models import Learning
from solver.engine.text import MAX_NAME
from solver.errors import Conflict, InvalidInput
from solver.models import Job, Problem

LISTED = 8
_DIGITS = "123456789"


class InboxForm(forms.Form):
    dataset_name = forms.CharField(
        label="Dataset",
        max_length=MAX_NAME,
        help_text="Accepted requests join it. A new name makes a new one.",
    )
    held_out_share = forms.IntegerField(
        label="Percent held out", min_value=0, max_value=100, help_text="These go to its test split."
    )


class Option(NamedTuple):
    key: str
    verb: str
    answer: str


def _options(tree: Tree, text: KeptText) -> list[Option]:
    """The answer served, the one suggested, and then the other attempts' answers and the tree's labels."""
    first = [Option("c", "Confirm", text.answer), Option("s", "Take the suggestion", text.suggestion)]
    others = dict.fromkeys([*(answer for answer, _ in text.answers), *tree.kind.labels])
    rest = (answer for answer in others if answer not in (text.answer, text.suggestion))
    numbered = (Option(key, "Correct to", answer) for key, answer in zip(_DIGITS, rest, strict=False))
    return [option for option in (*first, *numbered) if option.answer]


def _page(request: HttpRequest, tree: Tree, served: ServedRequest | None = None, **more: Any) -> HttpResponse:
    waiting, settings = inbox.waiting(tree), inbox.inbox_of(tree)
    listed = list(
        ServedRequest.objects.filter(pk__in=list(waiting.values_list("pk", flat=True)[:LISTED]))
        .select_related("kept")
        .order_by("rank", "-pk")
    )
    served = served or next(iter(listed), None)
    counts = dict(waiting.values_list("rank").annotate(Count("rank")).order_by())
    last = tree.requests.exclude(decision="").filter(pk=number_in(request.GET, "last") or 0).first()
    context: dict[str, Any] = {
        "tree": tree,
        "tab": "inbox",
        "listed": listed,
        "counts": [counts.get(rank, 0) for rank in ServedRequest.Rank],
        "total": sum(counts.values()),
        "last": last,
        "last_problem": last and Problem.objects.filter(pk=last.problem or 0).first(),
        "dataset": inbox.dataset_of(settings),
        "form": InboxForm(initial=vars(settings)),
        "labels": tree.labels.order_by("name"),
        "learning": Learning.objects.filter(tree=tree, job__state__in=Job.UNFINISHED).first(),
    }
    try:
        context["next_round"] = learning.next_round(tree)
    except InvalidInput as error:
        context["no_round"] = error
    if served and served.text:
        context |= about(served) | {
            "options": _options(tree, served.text),
            "following": inbox.following(served),
            "with_context": inbox.needs_context(served),
        }
    return render(request, "traffic/inbox.html", context | more)


def inbox_page(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    if request.method == "POST":
        if (form := InboxForm(request.POST)).is_valid():
            with form_errors(form, "dataset_name"):
                inbox.configure(tree, **form.cleaned_data)
                messages.success(request, "The inbox's settings are saved.")
                return redirect("inbox", pk)
        return _page(request, tree, form=form)
    return _page(request, tree, inbox.waiting(tree).filter(pk=number_in(request.GET, "request") or 0).first())


@require_POST
def inbox_decide(request: HttpRequest, pk: int) -> HttpResponse:
    """A button sends the very answer that it showed, so later feedback cannot change what is accepted."""
    served = get_object_or_404(ServedRequest, pk=pk, tree__isnull=False)
    assert served.tree
    here, actor, sent = reverse("inbox", args=[served.tree_id]), user_of(request).username, request.POST
    try:
        if "undo" in sent:
            inbox.undo(served, actor, seen=sent.get("seen"))
            return redirect(f"{here}?request={pk}")
        if "dismiss" in sent:
            inbox.dismiss(served, actor)
        else:
            answer = sent.get("answer", sent.get("typed", "")).replace("\r\n", "\n")
            inbox.accept(served, actor, answer, "with_context" in sent)
    except Conflict as error:
        messages.error(request, str(error))
        return redirect(here)
    except InvalidInput as error:
        return _page(
            request,
            served.tree,
            served,
            error=error,
            typed=sent.get("typed", ""),
            with_context="with_context" in sent,
        )
    following = inbox.following(served)
    return redirect(f"{here}?last={pk}" + (f"&request={following.pk}" if following else ""))


@require_safe
def inbox_estimate(request: HttpRequest, pk: int) -> HttpResponse:
    estimate = None
    with suppress(InvalidInput):
        planned = learning.next_round(get_object_or_404(Tree, pk=pk))
        estimate = estimates.of_learning(planned.plan, planned.models).as_json()
    return render(request, "launching/estimate.html", {"estimate": estimate})


@require_POST
def inbox_round(request: HttpRequest, pk: int) -> HttpResponse:
    job = learning.launch(get_object_or_404(Tree, pk=pk), user_of(request).username)
    return redirect("job_detail", job.pk)


urlpatterns = [
    path("trees/<int:pk>/inbox/", inbox_page, name="inbox"),
    path("trees/<int:pk>/inbox/estimate/", inbox_estimate, name="inbox_estimate"),
    path("trees/<int:pk>/inbox/round/", inbox_round, name="inbox_round"),
    path("requests/<int:pk>/decide/", inbox_decide, name="inbox_decide"),
]
