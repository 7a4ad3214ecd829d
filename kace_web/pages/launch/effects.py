"""Launches a measurement of a tree's cards and pending proposals."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from cards.domain_names import DomainNames
from cards.models import Tree
from kace_web.accounts.roles import Role, requires
from kace_web.pages.launch.forms import LaunchForm, datasets_with, newest
from kace_web.pages.launch.views import launch_page
from learner import estimates
from learner.job_kinds import EFFECTS
from learner.measuring import effect_jobs, reach
from learner.measuring.effect_jobs import EffectPlan
from solver.jobs.estimates import Estimate
from solver.models import Endpoint, Job, Split


class EffectForm(LaunchForm):
    kind = EFFECTS
    url_name, verb = "tree_measure", "Measure"
    needs = (Endpoint,)
    shown, folded = ("solver", "calls", "tier", "domain", "dataset"), ("classifier",)

    domain = forms.ChoiceField(required=False, help_text="Measure only this domain's blocks.")
    dataset = forms.ModelChoiceField(
        datasets_with(Split.TRAIN),
        label="Train problems of",
        required=False,
        empty_label="The tree's recent runs",
        help_text=f"Where only some problems reach the cards, up to {reach.SEARCHED_PROBLEMS} "
        "are solved first to see which.",
    )

    def __init__(self, request: HttpRequest, tree: Tree) -> None:
        self.tree = tree
        super().__init__(request)

    def extend(self, request: HttpRequest) -> None:
        names = DomainNames(self.tree).current
        self.fields["domain"].choices = [("", "All"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        trained = self.tree.runs.filter(training=True).exists()
        return super().defaults(request) | {
            "dataset": None if trained else newest(datasets_with(Split.TRAIN))
        }

    def plan(self) -> EffectPlan:
        calls, tier, domain, dataset = (self.cleaned_data[name] for name in self.shown[1:])
        return EffectPlan(self.tree.pk, calls, tier or None, domain or None, dataset and dataset.pk)

    def estimate(self) -> Estimate:
        return estimates.of_effects(self.plan(), self.models())

    def launch(self, actor: str) -> Job:
        return effect_jobs.launch(self.plan(), self.models(), actor, self.caps())


@requires(Role.REVIEWER)
def tree_measure(request: HttpRequest, pk: int) -> HttpResponse:
    tree = get_object_or_404(Tree, pk=pk)
    return launch_page(request, EffectForm(request, tree), "effects/new.html", tree=tree)


urlpatterns = [path("trees/<int:pk>/effects/new/", tree_measure, name="tree_measure")]
