"""The form that launches rounds."""

from typing import Any

from django import forms
from django.http import HttpRequest

from cards.models import Tree
from kace_web.pages.cards.forms import number_in
from kace_web.pages.launch.forms import (
    LaunchForm,
    datasets_with,
    endpoint_field,
    limit_field,
    newest,
    own_trees,
)
from learner import estimates
from learner.measuring import evaluations
from learner.models import Learning
from learner.plans import MAX_ROUNDS, TEACHINGS, LearningPlan, own_validation
from learner.teaching import rounds
from learner.teaching.prompting import PROMPT_LIMIT
from solver.jobs.estimates import Estimate
from solver.models import Dataset, Endpoint, Job, Split

_AS_TYPED = ("rounds", "autopilot", "limit", "new_batches", "learn_from_es", "opinions", "teaching")


class RoundForm(LaunchForm):
    url_name, verb, has_pilot = "round_new", "Launch", True
    needs = (Endpoint, Dataset, Tree)
    shown = ("tree", "dataset", "solver", "teacher", "limit", "rounds", "autopilot")
    folded = (
        *("curator", "classifier", "validation", "teaching", "trial_calls", "prompt_limit"),
        *("opinions", "new_batches", "learn_from_es", "fresh"),
    )

    tree = forms.ModelChoiceField(
        Tree.objects.order_by("name"), empty_label=None, help_text="Gets the cards."
    )
    dataset = forms.ModelChoiceField(
        Dataset.objects.order_by("name"), empty_label=None, help_text="Only its train split is used."
    )
    teacher = endpoint_field("Writes cards from the failures.")
    limit = limit_field()
    rounds = forms.IntegerField(initial=1, min_value=1, max_value=MAX_ROUNDS)
    autopilot = forms.BooleanField(
        required=False, help_text="Accepts what passes the checks, and does not wait for your review."
    )
    curator = endpoint_field("Edits, relocates and deprecates cards.", "The teacher")
    validation = forms.ChoiceField(
        label="Validate on", required=False, help_text="Ends each round, and draws the learning curve."
    )
    teaching = forms.ChoiceField(
        initial="distilled", choices=[(name, teaching.label) for name, teaching in TEACHINGS.items()]
    )
    trial_calls = forms.IntegerField(
        label="Calls for trials",
        required=False,
        min_value=0,
        widget=forms.NumberInput({"placeholder": "No trials"}),
        help_text="Tries each phase's proposals. Autopilot accepts none that measurably harm.",
    )
    prompt_limit = forms.IntegerField(
        initial=PROMPT_LIMIT, help_text="Characters in a teacher's or curator's prompt."
    )
    opinions = forms.BooleanField(label="Have a model check each proposal", required=False, initial=True)
    new_batches = forms.BooleanField(label="Take a new sample each round", required=False)
    learn_from_es = forms.BooleanField(
        label="Learn from confidently wrong ES exits",
        required=False,
        help_text="They are filed under MS, since ES reads no cards.",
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
            "dataset": last.first() or newest(datasets_with(Split.TRAIN)),
        }

    def plan(self) -> LearningPlan:
        chosen = self.cleaned_data
        validation = None if chosen["validation"] == "none" else chosen["validation"]
        return LearningPlan(
            chosen["tree"].pk,
            chosen["dataset"].pk,
            validation=own_validation(chosen["dataset"])
            if validation == ""
            else validation and int(validation),
            trial_calls=chosen["trial_calls"] or 0,
            prompt_limit=chosen["prompt_limit"],
            **{name: chosen[name] for name in _AS_TYPED},
        )

    def estimate(self) -> Estimate:
        return estimates.of_learning(self.plan(), self.models(), self.cleaned_data["fresh"])

    def launch(self, actor: str) -> Job:
        return rounds.launch(self.plan(), self.models(), actor, self.caps(), self.cleaned_data["fresh"])

    def launch_pilot(self, actor: str) -> Job:
        return evaluations.launch_learning_pilot(self.plan(), self.models(), actor, self.caps())
