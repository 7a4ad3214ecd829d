"""The Traffic page, the list of requests, and one request."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from cards import deployments
from cards.models import Card, Label, Tree
from kace_web.models import Key, ServedRequest
from kace_web.pages.cards.forms import number_in
from kace_web.traffic import figures, inbox, retention
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.models import Problem

REQUESTS_ON_A_PAGE, CARDS_LISTED = 50, 60
_OUTCOMES: dict[str, dict[str, Any]] = {"failed": {"status__gt": 200}, "wrong": {"correct": False}}


class TrafficFilter(forms.Form):
    """`served` is a tree's id, alone or with a label's name, as in "3@prod"."""

    served = forms.ChoiceField(label="Tree or label", required=False)
    key = forms.ChoiceField(required=False)
    days = forms.ChoiceField(label="Time", required=False, choices=figures.PERIODS)
    outcome = forms.ChoiceField(
        required=False, choices={"": "Any outcome", "failed": "Failed", "wrong": "Reported wrong"}
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(initial={"days": figures.DEFAULT_DAYS, **request.GET.dict()})
        trees = Tree.objects.filter(versions__number=1)
        served = {str(pk): name for pk, name in trees.values_list("pk", "name")}
        served |= {
            f"{label.tree_id}@{label.name}": str(label) for label in Label.objects.select_related("tree")
        }
        keys = Key.objects.order_by("name", "pk")
        choices = {
            "served": [("", "Every tree"), *sorted(served.items(), key=lambda each: each[1])],
            "key": [
                ("", "Every caller"),
                *((key.pk, f"{key}{' (revoked)' * bool(key.revoked)}") for key in keys),
            ],
        }
        for name, listed in choices.items():
            self.fields[name].choices = listed  # type: ignore[attr-defined]
        for field in self.fields.values():
            field.widget.attrs["data-autosubmit"] = True
        tree, _, label = clean(request.GET.get("served", "")).partition("@")
        named = {
            "tree_id": number_in({"tree": tree}, "tree"),
            "label": label,
            "key_id": number_in(request.GET, "key"),
        }
        self.owner = {name: value for name, value in named.items() if value}


@require_safe
def traffic(request: HttpRequest) -> HttpResponse:
    form, days = TrafficFilter(request), number_in(request.GET, "days") or figures.DEFAULT_DAYS
    if days not in figures.PERIODS:
        raise InvalidInput(f"Traffic is shown for {', '.join(figures.PERIODS.values())}.")
    found = figures.over_time(days, **form.owner)
    pattern = "%H:%M" if found["step_hours"] == figures.HOUR else "%b %d"
    waiting = dict(inbox.all_waiting().values_list("tree").annotate(Count("tree")).order_by())
    context = {
        "tab": "overview",
        "form": form,
        "total": found["total"],
        "steps": [{**step, "start": f"{step['start']:{pattern}}"} for step in found["steps"]],
        "period": figures.PERIODS[days],
        "labels": deployments.listed(Label.objects.all()),
        "inboxes": [
            (tree, waiting[tree.pk]) for tree in Tree.objects.filter(pk__in=waiting).order_by("name")
        ],
    }
    return render(request, "traffic/overview.html", context)


@require_safe
def request_list(request: HttpRequest) -> HttpResponse:
    """Pages go by id and not by number, since counting millions of requests is slow."""
    form = TrafficFilter(request)
    rows = ServedRequest.objects.filter(**form.owner, **_OUTCOMES.get(request.GET.get("outcome", ""), {}))
    if before := number_in(request.GET, "before"):
        rows = rows.filter(pk__lt=before)
    ids = list(rows.order_by("-pk").values_list("pk", flat=True)[: REQUESTS_ON_A_PAGE + 1])
    shown = ServedRequest.objects.filter(pk__in=ids[:REQUESTS_ON_A_PAGE]).select_related(
        "key", "tree", "version"
    )
    context = {
        "tab": "requests",
        "form": form,
        "rows": shown.defer("version__provenance", "tree__prompts").order_by("-pk"),
        "older": ids[REQUESTS_ON_A_PAGE - 1] if len(ids) > REQUESTS_ON_A_PAGE else None,
    }
    return render(request, "traffic/requests.html", context)


def about(served: ServedRequest) -> dict[str, Any]:
    """The context of traffic/text.html and traffic/facts.html."""
    cards = Card.objects.filter(tree=served.tree_id or 0, number__in=served.cards[:CARDS_LISTED])
    return {
        "served": served,
        "cards": cards.order_by("number"),
        "more_cards": len(served.cards[CARDS_LISTED:]),
        "problem": Problem.objects.filter(pk=served.problem).first() if served.problem else None,
    }


@require_safe
def request_detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(
        request, "traffic/request.html", {"tab": "requests", **about(get_object_or_404(ServedRequest, pk=pk))}
    )


@require_POST
def request_erase(request: HttpRequest, pk: int) -> HttpResponse:
    retention.erase_now(get_object_or_404(ServedRequest, pk=pk))
    messages.success(request, "The text is erased. The figures stay.")
    return redirect("request_detail", pk)


urlpatterns = [
    path("traffic/", traffic, name="traffic"),
    path("requests/", request_list, name="request_list"),
    path("requests/<int:pk>/", request_detail, name="request_detail"),
    path("requests/<int:pk>/erase/", request_erase, name="request_erase"),
]
