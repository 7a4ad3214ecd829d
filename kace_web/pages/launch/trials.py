"""Launches the trial of a card or a proposal. templates/trials/results.html shows what it found."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from cards.models import Card, Proposal
from kace_web.accounts.roles import Role, requires
from kace_web.pages.cards.forms import number_in
from kace_web.pages.launch.forms import LaunchForm, datasets_with
from kace_web.pages.launch.views import launch_page
from learner import estimates
from learner.job_kinds import TRIAL
from learner.measuring import reach, trials
from solver.errors import InvalidInput
from solver.jobs.estimates import Estimate
from solver.models import Endpoint, Job, Split


class TrialForm(LaunchForm):
    kind = TRIAL
    url_name, verb = "trial_new", "Run the trial"
    needs = (Endpoint,)
    shown, folded = ("solver", "calls", "dataset"), ()

    dataset = forms.ModelChoiceField(
        datasets_with(Split.TRAIN),
        label="Find more problems in",
        required=False,
        empty_label="Only those already known",
        help_text=f"First solves up to {reach.SEARCHED_PROBLEMS} of its train problems, "
        "to see which reach the block. The estimate leaves that out.",
    )

    def __init__(self, request: HttpRequest, subject: Card | Proposal) -> None:
        super().__init__(request)
        self.subject = subject

    def estimate(self) -> Estimate:
        calls, dataset = self.cleaned_data["calls"], self.cleaned_data["dataset"]
        return estimates.of_trial(self.subject.tree, dataset, calls, self.models())

    def launch(self, actor: str) -> Job:
        calls, dataset = self.cleaned_data["calls"], self.cleaned_data["dataset"]
        return trials.launch(self.subject, self.models(), actor, self.caps(), calls=calls, dataset=dataset)


@requires(Role.REVIEWER)
def trial_new(request: HttpRequest) -> HttpResponse:
    subject: Card | Proposal
    if pk := number_in(request.GET, "card"):
        subject = get_object_or_404(Card, pk=pk)
    elif pk := number_in(request.GET, "proposal"):
        subject = get_object_or_404(Proposal, pk=pk)
    else:
        raise InvalidInput("A trial starts from a card or a proposal: choose “Try this card” there.")
    card_text = subject.latest if isinstance(subject, Card) else subject
    return launch_page(
        request, TrialForm(request, subject), "trials/new.html", tree=subject.tree, face=card_text
    )


urlpatterns = [path("trials/new/", trial_new, name="trial_new")]
