"""What every launch form has. The forms only read the request: the rules are in learner/ and solver/."""

import re
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from cards.models import Tree, Version
from learner.job_kinds import REPRODUCTION, JobKind
from learner.options import Option, chosen
from learner.plans import PILOT_SIZE, RoleEndpoints
from solver.grading.compatibility import misfit
from solver.jobs.caps import MAX_CAP, Caps
from solver.jobs.estimates import Estimate
from solver.models import Dataset, Endpoint, Job, Problem

CAPS = ("max_calls", "max_tokens", "max_cost")

_IN_USE = {Tree: Q(archived=None), Dataset: Q(archived=None), Version: Q(tree__archived=None)}


class CapsForm(forms.Form):
    max_calls = forms.IntegerField(label="Calls", required=False, min_value=0, max_value=MAX_CAP)
    max_tokens = forms.IntegerField(label="Tokens", required=False, min_value=0, max_value=MAX_CAP)
    max_cost = forms.FloatField(label="Dollars", required=False, min_value=0, max_value=MAX_CAP)

    def cap_fields(self) -> list[forms.BoundField]:
        for name in CAPS:
            self.fields[name].widget.attrs["placeholder"] = "No cap"
        return [self[name] for name in CAPS]

    def has_caps(self) -> bool:
        return any(self[name].value() not in (None, "") for name in CAPS)

    def caps(self) -> Caps:
        return Caps(*(self.cleaned_data[name] for name in CAPS))


def endpoint_field(help_text: str, default: str = "The solver") -> "forms.ModelChoiceField[Endpoint]":
    known = Endpoint.objects.order_by("name")
    return forms.ModelChoiceField(known, required=False, empty_label=default, help_text=help_text)


def option_field(option: Option) -> forms.Field:
    shared: dict[str, Any] = {
        "label": option.label,
        "help_text": option.help,
        "initial": option.default or None,
    }
    if option.type is bool:
        return forms.BooleanField(required=False, **shared)
    if option.choices:
        choices = {"": option.empty, **option.choices} if option.empty else dict(option.choices)
        return forms.ChoiceField(choices=choices, required=not option.empty, **shared)
    widget = forms.NumberInput({"placeholder": option.empty} if option.empty else {})
    return forms.IntegerField(
        required=not option.empty, min_value=option.low, max_value=option.high, widget=widget, **shared
    )


def newest(rows: QuerySet[Any]) -> int | None:
    return rows.order_by("-pk").values_list("pk", flat=True).first()


def own_trees() -> QuerySet[Tree]:
    """A reproduction's trees are nobody's default, and nor are archived ones."""
    return Tree.objects.filter(archived=None).exclude(learning__job__kind=REPRODUCTION.name)


def newest_version() -> int | None:
    return newest(Version.objects.filter(tree__in=own_trees()))


def datasets_with(split: str) -> QuerySet[Dataset]:
    problems = Problem.objects.filter(dataset=OuterRef("pk"), split=split)
    return Dataset.objects.filter(Exists(problems), archived=None).order_by("name")


def default_dataset(split: str, trees: QuerySet[Tree]) -> int | None:
    """The newest with that split, that the first tree can be used on if there is one."""
    datasets, tree = datasets_with(split), trees.only("answer_kind").first()
    listed = list(datasets.order_by("-pk").only("name", "answer_kind"))
    fitting = [dataset for dataset in listed if tree and not misfit(tree.kind, dataset)]
    return next((dataset.pk for dataset in fitting or listed), None)


class LaunchForm(CapsForm):
    """`shown` names the few fields that matter, and `folded` the rest. The address may preset any."""

    kind: JobKind
    url_name: str
    verb: str
    shown: tuple[str, ...]
    folded: tuple[str, ...]
    needs: tuple[type[Model], ...] = (Endpoint, Dataset)
    has_pilot, pilot_size = False, PILOT_SIZE

    solver = forms.ModelChoiceField(
        Endpoint.objects.order_by("name"), empty_label=None, help_text="The model that solves the problems."
    )
    classifier = endpoint_field("Names each problem's domain.")
    fresh = forms.BooleanField(
        label="Draw afresh", required=False, help_text="Reuses no stored attempt, so every one is paid for."
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.fields |= {name: option_field(option) for name, option in self.kind.options.items()}
        self.extend(request)
        self.initial = self.defaults(request) | {
            name: field.widget.value_from_datadict(request.GET, request.FILES, name)
            for name, field in self.fields.items()
            if name in request.GET
        }
        self._leave_out_archived()

    def _leave_out_archived(self) -> None:
        """But for one that is chosen already, as by a link from its own page."""
        for name, field in self.fields.items():
            rows = getattr(field, "queryset", None)
            if rows is not None and rows.model in _IN_USE:
                value = str(self[name].value())
                chosen = int(value) if re.fullmatch(r"[0-9]{1,18}", value) else 0
                field.queryset = rows.filter(_IN_USE[rows.model] | Q(pk=chosen))  # type: ignore[attr-defined]

    def extend(self, request: HttpRequest) -> None:
        """Adds the fields that depend on the request."""

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        solving = Job.objects.filter(endpoints__has_key="solver").order_by("-pk")
        last = solving.values_list("endpoints__solver__id", flat=True).first()
        return {"solver": newest(Endpoint.objects.filter(pk=last or 0)) or newest(Endpoint.objects.all())}

    def estimate(self) -> Estimate:
        raise NotImplementedError

    def launch(self, actor: str) -> Job:
        raise NotImplementedError

    def launch_pilot(self, actor: str) -> Job:
        raise NotImplementedError

    def models(self) -> RoleEndpoints:
        return RoleEndpoints.named_in(self.cleaned_data)

    def options(self) -> dict[str, Any]:
        return chosen(self.kind.options, self.cleaned_data)

    def missing(self) -> str:
        """The first thing that has to exist before this can be launched."""
        return next(
            (model.__name__.lower() for model in self.needs if not model._default_manager.exists()), ""
        )

    def shown_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.shown]

    def folded_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.folded]

    def options_open(self) -> bool:
        """A choice that is refused, or is not the default, must not hide in a fold."""
        return any(
            name in self.errors or str(self[name].value() or "") != str(self.fields[name].initial or "")
            for name in self.folded
        )

    def address(self) -> str:
        """Opens this form again as it is now."""
        values = {field.name: "" if field.value() is None else field.value() for field in self}
        return f"{reverse(self.url_name)}?{urlencode(values)}"
