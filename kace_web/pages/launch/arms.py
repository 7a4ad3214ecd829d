"""The forms that launch an evaluation of one arm, and a comparison of several."""

from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest

from cards.models import Tree, Version
from kace_web.pages.cards.forms import number_in
from kace_web.pages.launch.forms import (
    LaunchForm,
    default_dataset,
    endpoint_field,
    newest,
    newest_version,
)
from learner import estimates
from learner.job_kinds import COMPARISON, EVALUATION
from learner.measuring import comparisons, evaluations
from learner.measuring.arms import Arm, arm_of
from learner.plans import Selection
from solver.engine.policy import method_named
from solver.errors import InvalidInput
from solver.jobs.estimates import Estimate
from solver.models import Dataset, Endpoint, Job, Split

METHODS = [
    (
        "Reads no cards",
        [
            ("single", "single: one attempt"),
            *((f"best-of-{count}", f"best-of-{count}: a vote of {count}") for count in (3, 5, 10)),
            ("tiered", "tiered: the tiers without cards"),
        ],
    ),
    (
        "Reads cards if there are any",
        [("lean", "lean: until two agree, 5 at most"), ("lean-10", "lean-10: until two agree, 10 at most")],
    ),
    (
        "Needs a version",
        [
            ("kace", "kace: by tier and domain"),
            ("no-domain", "no-domain: by tier alone"),
            ("no-difficulty", "no-difficulty: by domain alone"),
            ("playbook", "playbook: every card, always"),
            ("router", "router: a model picks the cards"),
            ("embedding", "embedding: the nearest cards"),
            ("nearest", "nearest: the cards with the nearest words, always"),
            ("playbook-lean", "playbook-lean: until two agree, with every card"),
            ("nearest-lean", "nearest-lean: until two agree, with the nearest cards"),
            ("playbook-single", "playbook-single: one attempt with every card"),
            ("nearest-single", "nearest-single: one attempt with the nearest cards"),
        ],
    ),
]


def _version_field() -> "forms.ModelChoiceField[Version]":
    versions = Version.objects.select_related("tree").only("number", "snapshot", "tree__name")
    return forms.ModelChoiceField(
        versions.order_by("tree__name", "-number"), required=False, empty_label="No cards"
    )


def method_field(also: str = "", default: str = "The version's own, or tiered") -> forms.ChoiceField:
    """`also` is offered too, such as a label's method that was set by a command."""
    field = forms.ChoiceField(choices=[("", default), *METHODS], required=False)
    if also and not field.valid_value(also):
        with suppress(InvalidInput):
            field.choices = [("", default), (also, method_named(also).name), *METHODS]
    return field


class MeasuringForm(LaunchForm):
    folded = ("split", "classifier", "embedder", "fresh")

    dataset = forms.ModelChoiceField(Dataset.objects.order_by("name"), empty_label=None)
    embedder = endpoint_field("For the embedding method.")

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        version = number_in(request.GET, "version") or number_in(request.GET, "version_1") or newest_version()
        trees = Tree.objects.filter(versions=version or 0)
        dataset = default_dataset(Split.TEST, trees) or newest(Dataset.objects.filter(archived=None))
        return super().defaults(request) | {"dataset": dataset}

    def selection(self) -> Selection:
        return Selection.of(self.cleaned_data["dataset"], **self.options())

    def about(self) -> str:
        return evaluations.describe(self.selection())

    def arms(self) -> list[Arm]:
        raise NotImplementedError

    def estimate(self) -> Estimate:
        return estimates.of_arms(self.selection(), self.arms(), self.models(), self.cleaned_data["fresh"])


class EvaluationForm(MeasuringForm):
    kind = EVALUATION
    url_name, verb, has_pilot = "evaluation_new", "Evaluate", True
    shown = ("version", "method", "dataset", "solver", "limit", "repeats")

    version = _version_field()
    method = method_field()

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        return super().defaults(request) | {"version": newest_version()}

    def arms(self) -> list[Arm]:
        return [arm_of(self.cleaned_data["method"], self.cleaned_data["version"])]

    def launch(self, actor: str) -> Job:
        fresh = self.cleaned_data["fresh"]
        return evaluations.launch(self.selection(), self.arms()[0], self.models(), actor, self.caps(), fresh)

    def launch_pilot(self, actor: str) -> Job:
        return evaluations.launch_pilot(self.selection(), self.arms()[0], self.models(), actor, self.caps())


class ComparisonForm(MeasuringForm):
    kind = COMPARISON
    url_name, verb = "comparison_new", "Compare"
    shown = ("dataset", "solver", "limit", "repeats")

    def extend(self, request: HttpRequest) -> None:
        sent = request.POST if self.is_bound else request.GET
        self.places = [n for n in range(comparisons.MAX_ARMS) if n < 2 or f"method_{n}" in sent]
        known = list(Endpoint.objects.order_by("name").values_list("pk", "name"))
        self.has_endpoints_to_choose = len(known) > 1
        for place in self.places:
            own: dict[str, forms.Field] = {
                "version": _version_field(),
                "method": method_field(sent.get(f"method_{place}", "")),
            }
            for role in ("solver", "classifier"):
                own[role] = endpoint_field("", "As below")
                own[role].widget.choices = [("", "As below"), *known]
            for name, field in own.items():
                field.label = {"solver": "Its solver", "classifier": "Its classifier"}.get(name, name.title())
                self.fields[f"{name}_{place}"] = field

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        return super().defaults(request) | {
            "method_0": "best-of-5",
            "version_1": newest_version(),
        }

    def arm_fields(self) -> list[list[forms.BoundField]]:
        names = ("version", "method", "solver", "classifier")
        return [[self[f"{name}_{place}"] for name in names] for place in self.places]

    def arms(self) -> list[Arm]:
        chosen = ([self.cleaned_data[field.name] for field in fields] for fields in self.arm_fields())
        arms = [arm_of(method, version).using(*models) for version, method, *models in chosen]
        comparisons.check_arms(arms)
        return arms

    def launch(self, actor: str) -> Job:
        fresh = self.cleaned_data["fresh"]
        return comparisons.launch(self.selection(), self.arms(), self.models(), actor, self.caps(), fresh)
