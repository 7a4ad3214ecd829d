"""The form that launches the paper's arms."""

from typing import Any

from django import forms
from django.http import HttpRequest

from kace_web.pages.launch.forms import LaunchForm, datasets_with, endpoint_field, newest
from learner import estimates
from learner.job_kinds import REPRODUCTION
from learner.measuring import evaluations
from learner.paper import reproduction
from learner.plans import LearningPlan, Selection
from solver.jobs.estimates import Estimate
from solver.models import Dataset, Job, Split


class ReproductionForm(LaunchForm):
    kind = REPRODUCTION
    url_name, verb = "reproduction_new", "Launch"
    shown = ("train", "test", "solver", "teacher", "train_limit", "limit", "rounds", "repeats")
    folded = ("split", "curator", "classifier", "embedder", "fresh", "arms")

    train = forms.ModelChoiceField(
        Dataset.objects.order_by("name"),
        label="Learn from",
        empty_label=None,
        help_text="Only its train split is used.",
    )
    test = forms.ModelChoiceField(Dataset.objects.order_by("name"), label="Measure on", empty_label=None)
    teacher = endpoint_field("Writes cards from the failures.")
    curator = endpoint_field("Edits, relocates and deprecates cards.", "The teacher")
    embedder = endpoint_field("For the embedding arm.")
    arms = forms.MultipleChoiceField(
        label="Only these arms",
        choices=[(name, name) for name in reproduction.ARMS if name != reproduction.BASE],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=f"With none ticked, the paper's arms run. Each is compared with {reproduction.BASE}.",
    )

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        datasets = {"train": newest(datasets_with(Split.TRAIN)), "test": newest(datasets_with(Split.TEST))}
        return super().defaults(request) | datasets

    def prepared(self) -> tuple[LearningPlan, Selection, list[str]]:
        chosen = self.cleaned_data
        plan, selection = reproduction.prepare(chosen["train"], chosen["test"], self.options())
        return plan, selection, reproduction.chosen_arms(chosen["arms"], self.models())

    def about(self) -> str:
        _, selection, arms = self.prepared()
        return f"{evaluations.describe(selection)}, with the arms {', '.join(arms)}"

    def estimate(self) -> Estimate:
        return estimates.of_reproduction(*self.prepared(), self.models(), self.cleaned_data["fresh"])

    def launch(self, actor: str) -> Job:
        return reproduction.launch(
            *self.prepared(), self.models(), actor, self.caps(), self.cleaned_data["fresh"]
        )
