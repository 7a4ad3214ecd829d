"""Freezing a tree, and its versions."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from cards import deployments, provenance, settings_history, trees, versions
from cards.models import Tree, Version
from kace_web.accounts.roles import Role, requires
from kace_web.pages.cards.forms import actor_of, number_in
from kace_web.rendering.errors import form_errors
from solver.engine import tree as engine
from solver.engine.policy import method_named
from solver.errors import Conflict

CARDS_ON_A_PAGE = 20


class FreezeForm(forms.Form):
    note = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="What is new, for whoever uses it."
    )


def _versions(tree: Tree) -> Any:
    return tree.versions.defer("provenance").order_by("-number")


def _card_ids(tree: Tree, numbers: list[int]) -> dict[int, int]:
    return dict(tree.cards.filter(number__in=numbers).values_list("number", "pk"))


def _changes(request: HttpRequest, tree: Tree, old: engine.Tree, new: engine.Tree) -> dict[str, Any]:
    diff = versions.diff(old, new)
    changes: list[tuple[str, engine.Card | None, engine.Card]] = [
        *(("edit", before, after) for before, after in diff.changed),
        *(("add", None, card) for card in diff.added),
        *(("deprecate", None, card) for card in diff.removed),
    ]
    page = Paginator(changes, CARDS_ON_A_PAGE).get_page(request.GET.get("page"))
    keys = _card_ids(tree, [card.number for _, _, card in page])
    return {"diff": diff, "page": page, "changes": [(*change, keys[change[2].number]) for change in page]}


@require_safe
def version_list(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    page = Paginator(_versions(tree).prefetch_related("labels"), 30).get_page(request.GET.get("page"))
    context = {"tree": tree, "tab": "versions", "page": page, "labels": deployments.listed(tree.labels.all())}
    return render(request, "versions/list.html", context)


@requires(Role.REVIEWER)
def version_new(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    form = FreezeForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with form_errors(form):
            note, previewed = form.cleaned_data["note"], request.POST.get("previewed")
            return redirect(
                "version_detail", versions.freeze(tree, actor_of(request), note, previewed=previewed).pk
            )
    content, last = trees.working_tree(tree), _versions(tree).first()
    context = {
        "tree": tree,
        "tab": "versions",
        "form": form,
        "last": last,
        "old": last and last.number,
        "content": content,
        "summary": provenance.summary(tree, versions.active_revisions(tree)),
    }
    old = versions.content_of(last) if last else content.with_cards([])
    return render(request, "versions/new.html", context | _changes(request, tree, old, content))


@require_safe
def version_detail(request: HttpRequest, pk: int) -> HttpResponse:
    return _version_page(request, get_object_or_404(Version.objects.select_related("tree"), pk=pk))


def _version_page(request: HttpRequest, version: Version, **more: forms.Form) -> HttpResponse:
    content = versions.content_of(version)
    page = Paginator(content.cards, CARDS_ON_A_PAGE).get_page(request.GET.get("page"))
    keys = _card_ids(version.tree, [card.number for card in page])
    records = {record["number"]: record for record in version.provenance.get("cards", [])}
    context = {
        "tree": version.tree,
        "tab": "versions",
        "version": version,
        "content": content,
        "method": method_named(content.policy.method),
        "page": page,
        "page_path": reverse("version_detail", args=[version.pk]),
        "cards": [(card, keys[card.number], records.get(card.number)) for card in page],
        "unknown": sum(bool(record.get("unknown_origin")) for record in records.values()),
        "fork_form": ForkForm(auto_id="fork_%s"),
        "label_form": LabelForm(auto_id="label_%s"),
    }
    return render(request, "versions/detail.html", context | more)


@require_safe
def version_diff(request: HttpRequest, pk: int) -> HttpResponse:
    """`old` and `new` are version numbers. `new` defaults to the working tree."""
    tree = get_object_or_404(Tree, pk=pk)
    known = _versions(tree)
    old, new = (number_in(request.GET, side) for side in ("old", "new"))
    first = get_object_or_404(known, number=old) if old else known.first()
    after = versions.content_of(get_object_or_404(known, number=new)) if new else trees.working_tree(tree)
    before = versions.content_of(first) if first else after.with_cards([])
    context = {
        "tree": tree,
        "tab": "versions",
        "numbers": known.values_list("number", flat=True),
        "old": first and first.number,
        "new": new,
    }
    return render(request, "versions/diff.html", context | _changes(request, tree, before, after))


class LabelForm(forms.Form):
    name = forms.CharField(
        label="Add a label",
        widget=forms.TextInput({"placeholder": "prod"}),
        help_text="Programs ask for it. To move one from another version, you first see the difference.",
    )


class ForkForm(forms.Form):
    name = forms.CharField(label="Fork as a new tree", widget=forms.TextInput({"placeholder": "Its name"}))


@require_POST
def version_label(request: HttpRequest, pk: int) -> HttpResponse:
    version, form = get_object_or_404(Version, pk=pk), LabelForm(request.POST, auto_id="label_%s")
    if name := request.POST.get("remove"):
        try:
            versions.remove_label(version.tree, name, actor_of(request), seen_on=version)
        except Conflict as error:
            messages.error(request, str(error))
        return redirect("version_detail", pk)
    if form.is_valid():
        name = form.cleaned_data["name"]
        if version.tree.labels.filter(name=name).exclude(version=version).exists():
            return redirect(f"{reverse('label_move', args=[version.tree_id, name])}?version={pk}")
        with form_errors(form, "name"):
            return redirect(
                "label_detail", version.tree_id, versions.set_label(version, name, actor_of(request)).name
            )
    return _version_page(request, version, label_form=form)


@require_POST
def version_fork(request: HttpRequest, pk: int) -> HttpResponse:
    version, form = get_object_or_404(Version, pk=pk), ForkForm(request.POST, auto_id="fork_%s")
    if form.is_valid():
        with form_errors(form, "name"):
            return redirect(
                "tree_detail", versions.fork(version, form.cleaned_data["name"], actor_of(request)).tree_id
            )
    return _version_page(request, version, fork_form=form)


@require_POST
def version_restore(request: HttpRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(Version, pk=pk)
    before = settings_history.latest(version.tree)
    restored = versions.restore(version, actor_of(request))
    text = f"Restored the working tree from version {version.number}."
    messages.success(request, f"{text} Cards changed: {restored.cards_changed:,}.")
    if changed := settings_history.differences(before, settings_history.latest(version.tree)):
        text = f"These settings went back too: {', '.join(name for name, _, _ in changed)}."
        messages.warning(request, f"{text} Settings keeps the later ones, as revision {before.number}.")
    if moved := restored.proposals_moved:
        text = f"Pending proposals in domains that this version lacks: {moved:,}."
        messages.warning(request, f"{text} They are now in “{versions.content_of(version).domains[-1]}”.")
    return redirect("tree_detail", version.tree_id)


urlpatterns = [
    path("trees/<int:pk>/versions/", version_list, name="version_list"),
    path("trees/<int:pk>/versions/new/", version_new, name="version_new"),
    path("trees/<int:pk>/versions/diff/", version_diff, name="version_diff"),
    path("versions/<int:pk>/", version_detail, name="version_detail"),
    path("versions/<int:pk>/label/", version_label, name="version_label"),
    path("versions/<int:pk>/fork/", version_fork, name="version_fork"),
    path("versions/<int:pk>/restore/", version_restore, name="version_restore"),
]
