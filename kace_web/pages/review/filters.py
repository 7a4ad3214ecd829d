"""The filters of the review queue, which are kept in its URL."""

from functools import cached_property
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils.http import urlencode

from cards.checks import flagging
from cards.domain_names import DomainNames
from cards.models import AuthorKind, Proposal, Tree
from kace_web.pages.cards.forms import choices, domain_names
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS
from solver.errors import InvalidInput

MAX_KEY = 2**31 - 1
ANY_FLAG, NO_FLAG = "any", "none"
AUTHORS = [kind.value for kind in AuthorKind if kind != AuthorKind.AUTOPILOT]
FLAGS = [(ANY_FLAG, "Any flag"), (NO_FLAG, "No flag"), *flagging.Check.choices]
LOOKUPS = {
    "round": "batch__round_number",
    "batch": "batch",
    "tier": "tier",
    "type": "type",
    "author": "author_kind",
    "action": "action",
}


def _select(label: str, options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[("", label), *options])


class QueueFilter(forms.Form):
    round = forms.IntegerField(required=False, widget=forms.Select, min_value=0, max_value=MAX_KEY)
    batch = forms.IntegerField(
        label="Import", required=False, widget=forms.Select, min_value=0, max_value=MAX_KEY
    )
    tier = _select("Tier", choices(CARD_TIERS))
    domain = forms.CharField(required=False, widget=forms.Select)
    type = _select("Type", [])
    author = _select("Author", choices(AUTHORS))
    action = _select("Action", choices(Proposal.Action.values))
    flag = _select("Flag", FLAGS)

    def __init__(self, tree: Tree, query: QueryDict) -> None:
        super().__init__(query, auto_id="filter_%s")
        self.fields["type"] = _select("Type", choices(tree.card_types))
        if not self.is_valid():
            name, errors = next(iter(self.errors.items()))
            raise InvalidInput(f'The filter "{name}" cannot be used. {errors[0]}')
        self.tree = tree
        self.chosen = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        if domain := self.chosen.get("domain"):
            self.chosen["domain"] = DomainNames(tree).today(domain)
            self.data = self.chosen

    @cached_property
    def query(self) -> str:
        return urlencode(self.chosen)

    def menus(self) -> list[forms.BoundField]:
        batches = list(self.tree.batches.order_by("-pk"))
        rounds = dict.fromkeys(each.round_number for each in batches if each.round_number is not None)
        options: dict[str, list[tuple[Any, str]]] = {
            "round": [(number, f"Round {number}") for number in rounds],
            "batch": [(each.pk, str(each)) for each in batches if each.round_number is None],
            "domain": choices(domain_names(self.tree)),
        }
        for name, found in options.items():
            self.fields[name].widget.choices = [("", self[name].label), *found]
        return [field for field in self if options.get(field.name, True)]

    def proposals(self, state: str = Proposal.State.PENDING) -> QuerySet[Proposal]:
        conditions = {LOOKUPS[name]: value for name, value in self.chosen.items() if name in LOOKUPS}
        if domain := self.chosen.get("domain"):
            conditions["domain__name"] = None if domain == ANY_DOMAIN else domain
        if state == Proposal.State.ACCEPTED:
            placed = {"tier", "type", "domain__name"} & conditions.keys()
            conditions |= {f"result__{name}": conditions.pop(name) for name in placed}
        found = self.tree.proposals.filter(state=state, **conditions)
        if flag := self.chosen.get("flag"):
            failing = flagging.failing(self.tree, None if flag in (ANY_FLAG, NO_FLAG) else flag)
            found = found.exclude(failing) if flag == NO_FLAG else found.filter(failing)
        return (
            found.order_by("pk")
            if state == Proposal.State.PENDING
            else found.filter(direct=False).order_by("-pk")
        )
