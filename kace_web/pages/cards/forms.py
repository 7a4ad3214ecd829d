"""Forms that write or place a card. They only read the request: the rules are in cards/."""

from typing import Any
from uuid import uuid4

from django import forms
from django.http import HttpRequest

from cards import domains
from cards.actors import Actor
from cards.domain_names import DomainNames
from cards.models import Revision, Tree
from cards.proposals import Draft
from kace_web.accounts.roles import user_of
from kace_web.rendering.edit_forms import EditForm
from solver.engine.reading import Block
from solver.engine.text import clean
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS
from solver.errors import InvalidInput


def actor_of(request: HttpRequest) -> Actor:
    return Actor(user_of(request).username)


def choices(values: Any) -> list[tuple[str, str]]:
    return [(value, value) for value in values]


def domain_names(tree: Tree) -> list[str]:
    return [*(domain.name for domain in domains.current(tree)), ANY_DOMAIN]


def number_in(values: Any, name: str) -> int | None:
    text = values.get(name, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InvalidInput(f'"{name}" must be a whole number.')
    return int(text) if text else None


def place_in(values: Any) -> Block:
    tier, separator, domain = clean(values.get("place", "")).partition("|")
    if not separator:
        raise InvalidInput("Choose a tier and a domain.")
    return Block(tier, domain)


def revision_in(values: Any, name: str, card_id: int | None) -> Revision | None:
    """The revision that the page showed when the form was sent."""
    if (pk := number_in(values, name)) is None:
        return None
    if revision := Revision.objects.filter(pk=pk, card=card_id or 0).first():
        return revision
    raise InvalidInput("The form names a revision of another card. Reload the page.")


class CardForm(EditForm):
    title = forms.CharField()
    use_when = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="The situation in which the solver should use this card.",
    )
    body = forms.CharField(
        widget=forms.Textarea({"rows": 9, "class": "font-monospace"}),
        help_text="Markdown, with mathematics between dollar signs.",
    )
    type = forms.ChoiceField()
    tier = forms.ChoiceField(choices=choices(CARD_TIERS))
    domain = forms.ChoiceField()
    reason = forms.CharField(label="Why", required=False, help_text="Optional. Kept in the card's history.")
    token = forms.CharField(
        widget=forms.HiddenInput, required=False, max_length=32, initial=lambda: uuid4().hex
    )

    def __init__(self, tree: Tree, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        types = dict.fromkeys(filter(None, [*tree.card_types, self.initial.get("type")]))
        self.fields["type"].choices = choices(types)  # type: ignore[attr-defined]
        names = DomainNames(tree)
        self.fields["domain"].choices = choices([*names.current, ANY_DOMAIN])  # type: ignore[attr-defined]
        if chosen := self.data.get("domain"):
            self.data["domain"] = names.today(chosen)  # type: ignore[index]

    def draft(self) -> Draft:
        if not self.is_valid():
            name, errors = next(iter(self.errors.items()))
            raise InvalidInput(f"{name.capitalize().replace('_', ' ')}: {errors[0]}")
        return Draft(**{name: self.cleaned_data[name] for name in Draft.__dataclass_fields__})
