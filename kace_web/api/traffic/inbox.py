"""A tree's inbox: its requests, the decisions on them, and the round on what is new."""

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards.models import Tree
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, find, whole
from kace_web.api.jobs.jobs import CapsSerializer, JobDetail, caps_in
from kace_web.api.traffic.requests import RequestDetail
from kace_web.models import Inbox, ServedRequest
from kace_web.traffic import inbox, learning
from solver.datasets.store import MAX_ANSWER_LENGTH
from solver.engine.text import MAX_NAME
from solver.models import Job

routes = Routes("Traffic")


class InboxSettings(Input):
    dataset_name = s.CharField(max_length=MAX_NAME, required=False, help_text="Made with its first problem.")
    held_out_share = whole(0, 100, required=False, help_text="Percent of the problems, for the test split.")


@routes.get("trees/<int:pk>/inbox/", gives=InboxSettings)
def get_inbox(request: Request, pk: int) -> Inbox:
    """Read where a tree's accepted requests go."""
    return inbox.inbox_of(find(Tree, pk))


@routes.patch("trees/<int:pk>/inbox/", body=InboxSettings, gives=InboxSettings)
def change_inbox(request: Request, pk: int, body: Data) -> Inbox:
    """Choose the dataset that accepted requests join, and the share that is held out."""
    return inbox.configure(find(Tree, pk), **body)


class WaitingRequest(RequestDetail):
    @classmethod
    def rows(cls) -> QuerySet[ServedRequest]:
        return ServedRequest.objects.select_related("kept")


@routes.get("trees/<int:pk>/inbox/requests/", pages=WaitingRequest)
def list_inbox(request: Request, pk: int) -> QuerySet[ServedRequest]:
    """List the kept requests that wait: those reported wrong, then those with split votes, then the rest."""
    return inbox.waiting(find(Tree, pk))


class AcceptedAnswer(Input):
    answer = s.CharField(max_length=MAX_ANSWER_LENGTH, required=False, help_text="Left out: the one served.")
    with_context = s.BooleanField(
        required=False, help_text="Put the other messages in the problem. Left out: if it has earlier turns."
    )


@routes.post("requests/<int:pk>/accept/", body=AcceptedAnswer, gives=RequestDetail)
def accept_request(request: Request, pk: int, body: Data) -> ServedRequest:
    """Confirm or correct the answer, and add the problem to the inbox's dataset."""
    inbox.accept(served := find(ServedRequest, pk), name_of(request), **body)
    return served


@routes.post("requests/<int:pk>/dismiss/", gives=RequestDetail)
def dismiss_request(request: Request, pk: int) -> ServedRequest:
    """Take a request out of the inbox."""
    inbox.dismiss(served := find(ServedRequest, pk), name_of(request))
    return served


@routes.post("requests/<int:pk>/undo/", gives=RequestDetail)
def undo_request(request: Request, pk: int) -> ServedRequest:
    """Put a request back in the inbox, and remove the problem that was made of it."""
    inbox.undo(served := find(ServedRequest, pk), name_of(request))
    return served


class InboxRound(Input):
    caps = CapsSerializer(required=False)


@routes.post("trees/<int:pk>/inbox/round/", body=InboxRound, gives=JobDetail, status=202)
def launch_inbox_round(request: Request, pk: int, body: Data) -> Job:
    """Launch a round on the training problems of the inbox's dataset that no round of the tree has seen."""
    return learning.launch(find(Tree, pk), name_of(request), caps_in(body))
