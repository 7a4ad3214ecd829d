"""Importing an exported tree, and importing cards into a tree."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from cards.actors import Actor
from cards.exchange import imports, playbooks
from cards.models import Tree
from kace_web.accounts.roles import Role, requires, user_of
from kace_web.rendering.errors import form_errors, is_htmx, leave_upload_form
from learner.teaching import filing
from solver.engine import files
from solver.engine.text import MAX_NAME, shorten
from solver.errors import InvalidInput
from solver.models import Dataset, Endpoint, Split

_WARNINGS_SHOWN = 10
_CARDS_A_PAGE = 10
_TREES_OFFERED = 10


class TreeForm(forms.Form):
    file = forms.FileField(help_text="A tree that KACE exported as JSON.")
    name = forms.CharField(
        required=False, max_length=MAX_NAME, help_text="Leave empty to use the name in the file."
    )


class CardsForm(forms.Form):
    file = forms.FileField(required=False, help_text=playbooks.HINT)
    text = forms.CharField(label="Or paste them", required=False, widget=forms.Textarea({"rows": 4}))
    tier = forms.ChoiceField(initial=imports.Place.tier)
    domain = forms.ChoiceField(initial=imports.Place.domain)
    type = forms.ChoiceField(initial=imports.Place.type)
    create_domains = forms.BooleanField(
        label="Create the file's domains that this tree lacks", required=False
    )
    endpoint = forms.ModelChoiceField(
        Endpoint.objects.order_by("name"),
        label="Let a model suggest them instead",
        required=False,
        empty_label="No model",
        help_text="One short paid call for each card that the file does not place.",
    )
    opinions = forms.BooleanField(
        label="Also ask it for counterexamples and for cards that say the same",
        required=False,
        help_text="One more paid call for each card.",
    )
    dataset = forms.ModelChoiceField(
        Dataset.objects.order_by("name"), required=False, empty_label="Not known"
    )
    split = forms.ChoiceField(required=False, choices=[("", "All of it"), *Split.choices])

    def __init__(self, tree: Tree, *arguments: Any) -> None:
        super().__init__(*arguments)
        for name, choices in imports.place_choices(tree).items():
            self.fields[name].choices = [(each, each) for each in choices]  # type: ignore[attr-defined]


@requires(Role.REVIEWER)
def tree_import(request: HttpRequest) -> HttpResponse:
    form = TreeForm(request.POST, request.FILES) if request.method == "POST" else TreeForm()
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        data = form.cleaned_data["file"].read(files.MAX_BYTES + 1)
        try:
            version, notice = imports.import_tree(data, _actor(request), name=form.cleaned_data["name"])
        except InvalidInput as error:
            form.add_error(None, str(error))
            if isinstance(error, imports.CardsOnly):
                context |= {
                    "cards_only": True,
                    "trees": Tree.objects.filter(archived=None).order_by("-pk")[:_TREES_OFFERED],
                }
        else:
            if notice:
                messages.warning(request, f"{notice} It is imported as a new, changed tree.")
            else:
                messages.success(request, f"Imported {version}, with the same hash as the file.")
            return leave_upload_form(request, redirect("version_detail", version.pk))
    return render(request, "imports/errors.html" if is_htmx(request) else "imports/tree.html", context)


@requires(Role.REVIEWER)
def card_import(request: HttpRequest, pk: int) -> HttpResponse:
    """An htmx request is a preview, which stores nothing, unless the form itself was sent."""
    tree, result = get_object_or_404(Tree, pk=pk), None
    preview = is_htmx(request) and request.headers.get("HX-Trigger") != "import"
    form = CardsForm(tree, request.POST, request.FILES) if request.method == "POST" else CardsForm(tree)
    if form.is_valid():
        with form_errors(form):
            result = _import_cards(request, tree, form.cleaned_data, preview)
            if not preview:
                return leave_upload_form(request, _after_import(request, tree, result, form.cleaned_data))
    page = Paginator(result.drafts if result else [], _CARDS_A_PAGE).get_page(request.POST.get("page"))
    template = "preview" if preview else "errors" if is_htmx(request) else "cards"
    context = {"tree": tree, "form": form, "result": result, "page": page}
    return render(request, f"imports/{template}.html", context)


def _import_cards(
    request: HttpRequest, tree: Tree, chosen: dict[str, Any], preview: bool
) -> imports.ImportedCards:
    file: UploadedFile | None = chosen["file"]
    if file and chosen["text"]:
        raise InvalidInput("Choose a file or paste the cards, but not both.")
    if not file and not chosen["text"]:
        raise InvalidInput("Choose a file, or paste the cards.")
    if chosen["opinions"] and not chosen["endpoint"]:
        raise InvalidInput("Opinions need a model. Choose one, or untick the box.")
    return imports.import_cards(
        tree,
        file.read(playbooks.MAX_BYTES + 1) if file else chosen["text"].encode(),
        (file and file.name) or "pasted text",
        _actor(request),
        default=imports.Place(chosen["tier"], chosen["domain"], chosen["type"]),
        learned_on=imports.problems_of(chosen["dataset"], chosen["split"]),
        create_domains=chosen["create_domains"],
        dry_run=preview,
    )


def _after_import(
    request: HttpRequest, tree: Tree, result: imports.ImportedCards, chosen: dict[str, Any]
) -> HttpResponse:
    messages.add_message(request, messages.SUCCESS if result.batch else messages.INFO, result.summary)
    _warn(request, result.warnings)
    _warn(request, [f"{each.where}: “{shorten(each.text, 100)}”." for each in result.unused], "Not used. ")
    if result.batch and chosen["endpoint"] and (result.unfiled or chosen["opinions"]):
        job = filing.launch(
            result.batch,
            chosen["endpoint"],
            user_of(request).username,
            unfiled=result.unfiled,
            with_opinions=chosen["opinions"],
        )
        return redirect("job_detail", job.pk)
    return redirect("review", tree.pk)


def _warn(request: HttpRequest, remarks: list[str], opening: str = "") -> None:
    if remarks:
        more = len(remarks) - _WARNINGS_SHOWN
        rest = f" And {more:,} more, which a preview of the file lists." if more > 0 else ""
        messages.warning(request, opening + " ".join(remarks[:_WARNINGS_SHOWN]) + rest)


def _actor(request: HttpRequest) -> Actor:
    return Actor(user_of(request).username)


urlpatterns = [
    path("trees/import/", tree_import, name="tree_import"),
    path("trees/<int:pk>/import/", card_import, name="card_import"),
]
