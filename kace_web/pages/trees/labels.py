"""A label's page, and moving it, trying a candidate and rolling back."""

from itertools import count
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from cards import deployments, versions
from cards.deployments import Choice
from cards.models import Deployment, Label, Tree, Version
from kace_web.accounts import keys, secret_cookie
from kace_web.accounts.roles import Role, requires
from kace_web.models import Key
from kace_web.pages.cards.forms import actor_of, number_in
from kace_web.pages.launch.arms import method_field
from kace_web.pages.launch.forms import endpoint_field
from kace_web.rendering.errors import form_errors
from kace_web.traffic import figures, inbox, retention, snippets
from learner.measuring import moves
from solver.engine.text import MAX_NAME
from solver.errors import Conflict
from solver.grading.compatibility import misfit
from solver.models import Endpoint, Split

EVENTS_SHOWN = 10


class SettingsForm(forms.Form):
    keep_text_days = forms.IntegerField(
        label="Days to keep the text of requests",
        min_value=0,
        max_value=retention.MAX_DAYS,
        help_text="The inbox needs it. With 0 none is stored. Fewer days also erases what is older now.",
    )
    pass_context = forms.BooleanField(
        label="Pass system and earlier messages on to the model", required=False
    )


class MoveForm(forms.Form):
    version = forms.ModelChoiceField(Version.objects.none(), empty_label=None)
    solver = forms.ModelChoiceField(Endpoint.objects.order_by("name"), required=False, empty_label=None)
    classifier = endpoint_field("Names each problem's domain.")

    def __init__(self, label: Label, sent: dict[str, Any]) -> None:
        """What was not sent is as the label would keep it."""
        known = (
            label.tree.versions.select_related("tree")
            .only("number", "snapshot", "tree__name")
            .order_by("-number")
        )
        version = known.filter(pk=number_in(sent, "version") or 0).first() or known[0]
        kept = _values(label.deployment) | {"version": version.pk}
        kept["solver"] = kept["solver"] or Endpoint.objects.values_list("pk", flat=True).first()
        super().__init__(kept | sent)
        self.fields["version"].queryset = known  # type: ignore[attr-defined]
        self.fields["method"] = method_field(self.data["method"], "The version's own")
        for field in self.fields.values():
            field.widget.attrs["data-autosubmit"] = True

    def chosen(self) -> tuple[Version, Choice]:
        version, solver = self.cleaned_data["version"], self.cleaned_data["solver"]
        method = self.cleaned_data["method"] or deployments.own_method(version)
        return version, Choice(solver, self.cleaned_data["classifier"] or solver, method)


def _method(deployment: Deployment) -> str:
    return "" if deployment.method == deployments.own_method(deployment.version) else deployment.method


def _values(deployment: Deployment) -> dict[str, Any]:
    """As the fields of a move, or of a comparison's arm, take them."""
    chosen = {"solver": deployment.solver_id or "", "classifier": deployment.classifier_id or ""}
    return {"version": deployment.version_id, "method": _method(deployment), **chosen}


def _label(pk: int, name: str) -> Label:
    return deployments.find_label(get_object_or_404(Tree, pk=pk), name)


def _address(label: Label, page: str = "label_detail") -> str:
    return reverse(page, args=[label.tree_id, label.name])


def _difference(label: Label, new: Deployment) -> dict[str, Any]:
    """The context of labels/difference.html."""
    old = label.deployment
    arms = {
        f"{name}_{place}": value
        for place, each in enumerate((old, new))
        for name, value in _values(each).items()
    }
    arms["solver"] = old.solver_id or new.solver_id or ""
    dataset = inbox.dataset_of(inbox.inbox_of(label.tree))
    if (
        dataset
        and not misfit(label.tree.kind, dataset)
        and dataset.problems.in_use().filter(split=Split.TEST).exists()
    ):
        arms["dataset"] = dataset.pk
    return {
        "move": moves.measured(old, new),
        "compare_link": f"{reverse('comparison_new')}?{urlencode(arms)}",
    }


@never_cache
def label_detail(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    label = _label(pk, name)
    form = SettingsForm(request.POST if request.method == "POST" else None, initial=vars(label))
    if form.is_valid():
        # Only what this person changed, or a page opened earlier could erase text that another chose to keep.
        seen = {
            "keep_text_days": number_in(request.POST, "seen_days"),
            "pass_context": request.POST.get("seen_context") == "True",
        }
        changed = {field: value for field, value in form.cleaned_data.items() if value != seen[field]}
        retention.configure_label(label, actor_of(request), **changed)
        messages.success(request, f"The settings of {label} are saved.")
        return redirect(_address(label))
    base_url = (
        settings.KACE_PUBLIC_URL + "/v1" if settings.KACE_PUBLIC_URL else request.build_absolute_uri("/v1")
    )
    secret = secret_cookie.read(request)
    context = {
        "tree": label.tree,
        "tab": "versions",
        "label": label,
        "form": form,
        "sides": figures.side_by_side(label),
        "secret": secret,
        "snippets": snippets.snippets(label, base_url, secret),
        "variable": snippets.VARIABLE,
        "newest": label.tree.versions.defer("provenance").latest("number"),
        "events": label.tree.events.filter(kind="label", text__contains=f"“{label.name}”").order_by("-pk")[
            :EVENTS_SHOWN
        ],
    }
    if label.candidate:
        context |= _difference(label, label.candidate)
        context["promote_link"] = f"{_address(label, 'label_move')}?{urlencode(_values(label.candidate))}"
    response = render(request, "labels/detail.html", context)
    response.delete_cookie(secret_cookie.COOKIE, path=request.path)
    return response


@requires(Role.REVIEWER)
def label_move(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    label, posted = _label(pk, name), request.method == "POST"
    sent = request.POST if posted else request.GET
    form = MoveForm(label, sent.dict())
    context = {"tree": label.tree, "tab": "versions", "label": label, "form": form}
    context["share"] = sent.get("share") or label.candidate_share or deployments.DEFAULT_SHARE
    if form.is_valid():
        with form_errors(form):
            version, choice = form.chosen()
            new = deployments.planned(version, label, choice)
            if new.setup != label.deployment.setup:
                context |= {"new": new, **_difference(label, new)}
            if posted and sent.get("action") == "candidate":
                share = number_in(sent, "share") or 0
                deployments.set_candidate(label, version, share, actor_of(request), choice)
                messages.success(request, f"{share}% of the requests to {label} now go to {new}.")
                return redirect(_address(label))
            if posted and sent.get("action") == "move":
                versions.set_label(
                    version, label.name, actor_of(request), choice, seen=number_in(sent, "seen")
                )
                messages.success(request, f"{label} now serves {new}.")
                return redirect(_address(label))
    return render(request, "labels/move.html", context)


@require_POST
def label_rollback(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    label = _label(pk, name)
    try:
        label = deployments.roll_back(label, actor_of(request), seen=number_in(request.POST, "seen"))
        messages.success(request, f"Rolled back. {label} now serves {label.deployment}.")
    except Conflict as error:
        messages.error(request, str(error))
    return redirect(_address(label))


@require_POST
def label_end_candidate(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    label = _label(pk, name)
    try:
        label = deployments.end_candidate(label, actor_of(request), seen=number_in(request.POST, "seen"))
        messages.success(request, f"All requests to {label} go to {label.deployment}.")
    except Conflict as error:
        messages.error(request, str(error))
    return redirect(_address(label))


@require_POST
def label_key(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    label, actor = _label(pk, name), actor_of(request).name
    taken, stem = (
        set(Key.objects.values_list("name", flat=True)),
        f"{label.tree} for {actor}"[: MAX_NAME - 8].strip(),
    )
    free = next(
        each for number in count(1) if (each := f"{stem} {number}" if number > 1 else stem) not in taken
    )
    return secret_cookie.redirect_with(request, _address(label), keys.create(free, actor, [label.tree])[1])


urlpatterns = [
    path("trees/<int:pk>/labels/<str:name>/", label_detail, name="label_detail"),
    path("trees/<int:pk>/labels/<str:name>/move/", label_move, name="label_move"),
    path("trees/<int:pk>/labels/<str:name>/rollback/", label_rollback, name="label_rollback"),
    path("trees/<int:pk>/labels/<str:name>/end-candidate/", label_end_candidate, name="label_end_candidate"),
    path("trees/<int:pk>/labels/<str:name>/key/", label_key, name="label_key"),
]
