"""Creating trees, and their settings, domains and activity."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from cards import domains, settings_history, trees
from cards.models import Card, Domain, Proposal, SettingsRevision, Tree, Version
from cards.proposals.undoing import standing_in_rounds
from cards.settings import suggested_for
from kace_web.accounts.roles import Role, requires
from kace_web.pages.answer_kind_form import AnswerKindForm, initial_kind
from kace_web.pages.cards.forms import actor_of, number_in
from kace_web.rendering.edit_forms import EditForm
from kace_web.rendering.errors import form_errors
from learner.teaching import task_suggestion
from solver.engine import tree as engine
from solver.engine.policy import AUTO, TREE_METHODS, method_named
from solver.engine.text import clean
from solver.engine.tree import DEFAULT_BUDGET, DOMAIN_PRESETS
from solver.errors import InvalidInput
from solver.models import Dataset, Endpoint, Job

_METHODS = (*TREE_METHODS, "lean", "playbook-lean", "playbook-single", "nearest-lean", "nearest-single")


class TreeForm(AnswerKindForm):
    name = forms.CharField()
    task = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": "Solve a mathematics problem."}),
        help_text="What the solver is asked to do, in one sentence. Every prompt uses it.",
    )
    instructions = forms.CharField(
        label="Solver instructions",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Empty: the default. After a change here or to the task, no stored attempt is reused.",
    )
    reminder = forms.CharField(
        required=False,
        help_text="Ends every prompt that shows cards. A small model needs it to keep to its instructions.",
    )
    card_types = forms.CharField(required=False, help_text="With commas between. The first is the default.")
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))
    budget = forms.IntegerField(
        label="Budget of a block",
        required=False,
        initial=DEFAULT_BUDGET,
        help_text="Characters that the solver may read per tier and domain. Leave empty for no limit.",
    )
    method = forms.ChoiceField(
        required=False,
        initial=AUTO,
        help_text="How the cards are read. With auto, a round proposes another way when it does better.",
    )
    trust_labels = forms.BooleanField(
        label="Trust the datasets' subjects",
        required=False,
        help_text="Where a problem's subject is one of the domains, the classifier is not asked.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A stale page may post the method that the tree had before, and must get a conflict for it.
        names = dict.fromkeys([*_METHODS, self.initial.get("method", AUTO), self.data.get("method") or AUTO])
        choices = []
        for name in names:
            with suppress(InvalidInput):
                choices.append((name, f"{name}: {method_named(name).description}"))
        self.fields["method"].choices = choices  # type: ignore[attr-defined]

    def clean_card_types(self) -> list[str] | None:
        return self.cleaned_data["card_types"].split(",") if self.cleaned_data["card_types"] else None


class NewTreeForm(TreeForm):
    domains = forms.CharField(
        widget=forms.Textarea({"rows": 7}),
        help_text="One on each line. The last domain gets the problems that fit no other.",
    )

    def clean_domains(self) -> list[str]:
        return [line for line in self.cleaned_data["domains"].splitlines() if line.strip()]


class SettingsForm(EditForm, TreeForm):
    pass


def _initial(content: engine.Tree) -> dict[str, Any]:
    return initial_kind(content.answer_kind) | {
        "task": content.task,
        "instructions": content.prompts.instructions,
        "card_types": ", ".join(content.card_types),
        "domains": "\n".join(content.domains),
    }


def _for_each_tree(rows: QuerySet[Any], value: Any) -> Subquery:
    return Subquery(rows.filter(tree=OuterRef("pk")).values("tree").annotate(value=value).values("value"))


@require_safe
def tree_list(request: HttpRequest) -> HttpResponse:
    archived = "archived" in request.GET
    listed = (
        Tree.objects.filter(archived__isnull=not archived)
        .order_by("name")
        .annotate(
            card_count=_for_each_tree(Card.objects.filter(current__active=True), Count("pk")),
            pending=_for_each_tree(Proposal.objects.filter(state=Proposal.State.PENDING), Count("pk")),
            newest=_for_each_tree(Version.objects.all(), Max("number")),
        )
    )
    context = {
        "page": Paginator(listed, 50).get_page(request.GET.get("page")),
        "archived": archived,
        "archived_count": Tree.objects.exclude(archived=None).count(),
    }
    return render(request, "trees/list.html", context)


@requires(Role.REVIEWER)
def tree_new(request: HttpRequest) -> HttpResponse:
    dataset = Dataset.objects.filter(pk=number_in(request.GET, "dataset") or 0).first()
    suggested = suggested_for(dataset) if dataset else None
    initial = _initial(suggested.content if suggested else engine.Tree())
    initial |= {"name": dataset.name.replace("@", " ") if dataset else ""}
    suggestions = Job.objects.filter(kind=task_suggestion.KIND, state=Job.State.DONE)
    by_model = {}
    if job := suggestions.filter(pk=number_in(request.GET, "suggestion") or 0).first():
        found = task_suggestion.result(job)
        by_model = {"task": found.task, "domains": "\n".join(found.domains)}
    form = NewTreeForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        # What was left as suggested follows the kind of answer and the task, which may have been changed.
        typed = {name: value for name, value in form.cleaned_data.items() if name in form.changed_data}
        chosen: dict[str, Any] = form.cleaned_data | {
            name: typed.get(name) for name in ("task", "instructions", "card_types")
        }
        with form_errors(form):
            return redirect("tree_detail", trees.create(actor=actor_of(request), **chosen).pk)
    # Only now, so that a model's suggestion counts as typed.
    form.initial.update(by_model)
    presets = {"Mathematics": DOMAIN_PRESETS["default"], "MATH subjects": DOMAIN_PRESETS["math"]}
    context = {
        "form": form,
        "presets": {label: "\n".join(names) for label, names in presets.items()},
        "dataset": dataset,
        "datasets": Dataset.objects.filter(Q(archived=None) | Q(pk=number_in(request.GET, "dataset") or 0))
        .order_by("name")
        .only("name"),
        "suggested": suggested,
        "endpoints": Endpoint.objects.order_by("name").only("name"),
    }
    return render(request, "trees/new.html", context)


@require_POST
def tree_suggest(request: HttpRequest) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=number_in(request.POST, "dataset"))
    endpoint = get_object_or_404(Endpoint, pk=number_in(request.POST, "endpoint"))
    return redirect("job_detail", task_suggestion.launch(dataset, endpoint, actor_of(request).name).pk)


def tree_settings(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    initial = initial_kind(tree.kind) | vars(tree) | tree.prompts | {"card_types": ", ".join(tree.card_types)}
    form = SettingsForm(request.POST if request.method == "POST" else None, initial=initial)
    seen = number_in(request.POST, "revision")
    if form.is_valid():
        with form_errors(form):
            trees.configure(tree, actor_of(request), revision=seen, **form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect("tree_settings", pk)
    card_counts = dict(
        tree.cards.filter(current__active=True).values_list("current__domain").annotate(Count("pk"))
    )
    listed = [(domain, card_counts.get(domain.pk, 0)) for domain in domains.current(tree)]
    context = {"tree": tree, "tab": "settings", "form": form, "domains": listed}
    return render(request, "trees/settings.html", context | _history(request, tree, seen))


def _history(request: HttpRequest, tree: Tree, seen: int | None) -> dict[str, Any]:
    """A page of revisions with what each changed, and what has changed since the revision `seen`."""
    revisions, latest = tree.settings_revisions.order_by("-number"), settings_history.latest(tree)
    page = Paginator(revisions, 10).get_page(request.GET.get("page"))
    wanted = [seen or 0, *(each.number - 1 for each in page)]
    earlier = {each.number: each for each in revisions.filter(number__in=wanted)}
    return {
        "latest": latest,
        "page": page,
        "history": [
            (each, settings_history.differences(earlier.get(each.number - 1), each)) for each in page
        ],
        "conflict": seen in earlier and settings_history.differences(earlier[seen], latest),
    }


@require_POST
def tree_settings_revert(request: HttpRequest, pk: int) -> HttpResponse:
    to = get_object_or_404(SettingsRevision, tree=pk, number=number_in(request.POST, "to"))
    trees.revert_settings(to, actor_of(request), revision=number_in(request.POST, "revision"))
    messages.success(request, f"The settings are as in revision {to.number}.")
    return redirect("tree_settings", pk)


@require_POST
def domain_new(request: HttpRequest, pk: int) -> HttpResponse:
    domain = domains.add(get_object_or_404(Tree, pk=pk), request.POST.get("name", ""), actor_of(request))
    messages.success(request, f"Added the domain “{domain}”.")
    return redirect("tree_settings", pk)


@require_POST
def domain_rename(request: HttpRequest, pk: int) -> HttpResponse:
    domain = get_object_or_404(Domain, pk=pk)
    domains.rename(domain, request.POST.get("name", ""), actor_of(request))
    messages.success(request, f"Renamed the domain to “{domain}”.")
    return redirect("tree_settings", domain.tree_id)


@require_POST
def domain_merge(request: HttpRequest, pk: int) -> HttpResponse:
    known = Domain.objects.filter(tree=pk)
    domain, into = (get_object_or_404(known, pk=number_in(request.POST, name)) for name in ("domain", "into"))
    moved = domains.merge(domain, into, actor_of(request))
    messages.success(
        request, f"Merged “{domain}” into “{into}”. Cards moved: {moved:,}. {_catch_all(into.tree)}"
    )
    return redirect("tree_settings", pk)


@require_POST
def domain_move(request: HttpRequest, pk: int) -> HttpResponse:
    domain = get_object_or_404(Domain, pk=pk)
    domains.move(domain, number_in(request.POST, "position") or 0, actor_of(request))
    messages.success(request, f"Moved “{domain}”. {_catch_all(domain.tree)}")
    return redirect("tree_settings", domain.tree_id)


def _catch_all(tree: Tree) -> str:
    return f"Problems that fit no domain go to “{domains.current(tree)[-1]}”."


@require_safe
def tree_activity(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    events = tree.events.order_by("-pk")
    if who := clean(request.GET.get("who", "")):
        events = events.filter(actor=who)
    accepted = standing_in_rounds(tree)
    context = {
        "tree": tree,
        "tab": "activity",
        "who": who,
        "page": Paginator(events.prefetch_related("card"), 60).get_page(request.GET.get("page")),
        "rounds": accepted.values_list("batch__round_number")
        .annotate(Count("pk"))
        .order_by("-batch__round_number"),
    }
    return render(request, "trees/activity.html", context)


urlpatterns = [
    path("trees/", tree_list, name="tree_list"),
    path("trees/new/", tree_new, name="tree_new"),
    path("trees/suggest/", tree_suggest, name="tree_suggest"),
    path("trees/<int:pk>/settings/", tree_settings, name="tree_settings"),
    path("trees/<int:pk>/settings/revert/", tree_settings_revert, name="tree_settings_revert"),
    path("trees/<int:pk>/activity/", tree_activity, name="tree_activity"),
    path("trees/<int:pk>/domains/new/", domain_new, name="domain_new"),
    path("trees/<int:pk>/domains/merge/", domain_merge, name="domain_merge"),
    path("domains/<int:pk>/rename/", domain_rename, name="domain_rename"),
    path("domains/<int:pk>/move/", domain_move, name="domain_move"),
]
