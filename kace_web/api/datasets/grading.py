"""API routes for how a dataset is graded, and for a model's suggestion of a tree for it."""

from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.answer_kinds import AnswerKindInput, AnswerKindSerializer
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Reference, find, text
from kace_web.api.jobs.jobs import CapsSerializer, JobDetail, caps_in
from kace_web.models import Role, User
from learner.teaching import task_suggestion
from solver.grading import settings, webhook
from solver.grading.settings import Grading
from solver.models import Dataset, Endpoint, Job

routes = Routes("Datasets")


class GradingSerializer(s.Serializer):
    answer_kind = AnswerKindSerializer()
    grader = s.CharField(help_text='"judge", "webhook", or empty where the kind grades.')
    judge = s.IntegerField(allow_null=True, help_text="The endpoint's id.")
    webhook_url = s.CharField(allow_null=True, help_text="Null unless you are an admin.")
    webhook_secret = s.CharField(allow_null=True, help_text="Null unless you are an admin.")
    job = s.IntegerField(allow_null=True, help_text="The regrading that a change launched.")


class Regrading(Input):
    caps = CapsSerializer(required=False, help_text="For the judge's calls in the regrading.")


class GradingChange(Regrading):
    answer_kind = AnswerKindInput(required=False)
    judge = Reference(Endpoint, required=False, allow_null=True, help_text="Null removes it.")
    webhook_url = text(500, help_text="Admins only. Empty removes it.")
    webhook_secret = text(200, help_text="Admins only. Left out: kept, or made at random.")


def _is_admin(request: Request) -> bool:
    return isinstance(request.user, User) and request.user.has_role(Role.ADMIN)


def _grading(request: Request, dataset: Dataset, job: Job | None = None) -> Data:
    shown = _is_admin(request) and dataset.webhook_url
    return {
        "answer_kind": dataset.kind,
        "grader": dataset.grader,
        "judge": dataset.judge_id,
        "webhook_url": dataset.webhook_url if shown else None,
        "webhook_secret": webhook.secret_of(dataset) if shown else None,
        "job": job and job.pk,
    }


@routes.get("datasets/<int:pk>/grading/", gives=GradingSerializer)
def get_grading(request: Request, pk: int) -> Data:
    """Read how a dataset is graded."""
    return _grading(request, find(Dataset, pk))


@routes.patch("datasets/<int:pk>/grading/", body=GradingChange, gives=GradingSerializer)
def change_grading(request: Request, pk: int, body: Data) -> Data:
    """Change a dataset's kind of answer, judge or webhook. A job regrades its traces."""
    dataset = find(Dataset, pk)
    # Naming one grader replaces the other.
    judge = body.get("judge", None if body.get("webhook_url") else dataset.judge)
    url = body.get("webhook_url", "" if body.get("judge") else dataset.webhook_url)
    job = settings.configure(
        dataset,
        Grading(body.get("answer_kind", dataset.kind), judge, url),
        actor=name_of(request),
        is_admin=_is_admin(request),
        webhook_secret=body.get("webhook_secret", ""),
        caps=caps_in(body),
    )
    return _grading(request, dataset, job)


@routes.post("datasets/<int:pk>/regrade/", body=Regrading, gives=JobDetail, status=202)
def regrade_dataset(request: Request, pk: int, body: Data) -> Job:
    """Grade the dataset's stored traces again. A webhook is asked anew."""
    return settings.regrade_all(find(Dataset, pk), actor=name_of(request), caps=caps_in(body))


class SuggestionRequest(Input):
    endpoint = Reference(Endpoint)


@routes.post("datasets/<int:pk>/suggest/", body=SuggestionRequest, gives=JobDetail, status=202)
def suggest_task(request: Request, pk: int, body: Data) -> Job:
    """Have a model suggest a task sentence and domains from the train split. They are the job's `output`."""
    return task_suggestion.launch(find(Dataset, pk), body["endpoint"], name_of(request))
