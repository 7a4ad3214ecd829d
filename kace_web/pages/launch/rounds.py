"""The form that launches rounds."""

from typing import Any

from django import forms
from django.http import HttpRequest

from cards.models import Tree
from kace_web.pages.cards.forms import number_in
from kace_web.pages.launch.forms import (
    LaunchForm,
    datasets_with,
    default_dataset,
    endpoint_field,
    newest,
    own_trees,
)
from learner import estimates
from learner.job_kinds import LEARNING
from learner.measuring import evaluations
from learner.models import Learning
from learner.plans import LearningPlan, own_validation
from learner.teaching import rounds
from solver.jobs.estimates import Estimate
from solver.models import Dataset, Endpoint, Job, Split


class RoundForm(LaunchForm):
    kind = LEARNING
    url_name, verb, has_pilot = "round_new", "Launch", True
    needs = (Endpoint, Dataset, Tree)
    shown = ("tree", "dataset", "solver", "teacher", "limit", "rounds", "autopilot")
    folded = (
        *("curator", "classifier", "validation", "teaching", "trial_calls", "prompt_limit"),
        *("card_size", "opinions", "other_methods", "new_batches", "learn_from_es", "fresh"),
    )

    tree = forms.ModelChoiceField(
        Tree.objects.order_by("name"), empty_label=None, help_text="Gets the cards."
    )
    dataset = forms.ModelChoiceField(
        Dataset.objects.order_by("name"), empty_label=None, help_text="Only its train split is used."
    )
    teacher = endpoint_field("Writes cards from the failures.")
    curator = endpoint_field("Edits, relocates and deprecates cards.", "The teacher")
    validation = forms.ChoiceField(
        label="Validate on", required=False, help_text="Ends each round, and draws the learning curve."
    )

    def extend(self, request: HttpRequest) -> None:
        others = datasets_with(Split.VALIDATION).values_list("pk", "name")
        own = [("", "Its validation split, if any"), ("none", "Nothing")]
        self.fields["validation"].choices = [*own, *others]  # type: ignore[attr-defined]

    def defaults(self, request: HttpRequest) -> dict[str, Any]:
        """A tree goes on with the dataset that it last learned from."""
        tree = number_in(request.GET, "tree") or newest(own_trees())
        last = Learning.objects.filter(tree=tree or 0).values_list("job__arguments__dataset", flat=True)
        return super().defaults(request) | {
            "tree": tree,
            "dataset": last.first() or default_dataset(Split.TRAIN, Tree.objects.filter(pk=tree or 0)),
        }

    def plan(self) -> LearningPlan:
        tree, dataset = self.cleaned_data["tree"], self.cleaned_data["dataset"]
        match self.cleaned_data["validation"]:
            case "":
                validation = own_validation(dataset)
            case "none":
                validation = None
            case other:
                validation = int(other)
        return LearningPlan(tree.pk, dataset.pk, validation=validation, **self.options())

    def estimate(self) -> Estimate:
        return estimates.of_learning(self.plan(), self.models(), self.cleaned_data["fresh"])

    def launch(self, actor: str) -> Job:
        return rounds.launch(self.plan(), self.models(), actor, self.caps(), self.cleaned_data["fresh"])

    def launch_pilot(self, actor: str) -> Job:
        return evaluations.launch_learning_pilot(self.plan(), self.models(), actor, self.caps())
