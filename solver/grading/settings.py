"""Changes how a dataset is graded."""

import secrets
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from solver.encryption import cipher
from solver.engine.answers import Verdict
from solver.engine.answers.kinds import MAX_LABELS, AnswerKind
from solver.engine.answers.rules import rules_for
from solver.engine.llm.addresses import check_url
from solver.engine.text import clean
from solver.errors import Conflict, InvalidInput
from solver.grading import regrading
from solver.jobs import lifecycle
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Dataset, Endpoint, Job, Trace

_GOLDS_CHECKED = 5000


@dataclass(frozen=True)
class Grading:
    kind: AnswerKind
    judge: Endpoint | None = None
    webhook_url: str = ""

    @classmethod
    def of(cls, dataset: Dataset) -> "Grading":
        return cls(dataset.kind, dataset.judge, dataset.webhook_url)

    @property
    def grader(self) -> str:
        if self.webhook_url:
            return Dataset.Grader.WEBHOOK
        return Dataset.Grader.JUDGE if self.judge else ""

    def __str__(self) -> str:
        if self.webhook_url:
            return f"{self.kind}, graded by a webhook"
        return f"{self.kind}, judged by {self.judge}" if self.judge else str(self.kind)


def configure(
    dataset: Dataset,
    grading: Grading,
    *,
    actor: str,
    is_admin: bool,
    webhook_secret: str = "",
    caps: Caps | None = None,
) -> Job | None:
    """Returns the job that regrades the dataset's traces, if something changed and it has any.

    A new webhook gets a random secret unless one is given. For `caps`, see `regrading.launch`.
    """
    check_change(dataset, grading)
    if webhook_secret and not grading.webhook_url:
        raise InvalidInput("A secret needs a webhook's address too.")
    job = _save(dataset.pk, grading, actor, is_admin, clean(webhook_secret), caps)
    dataset.refresh_from_db()
    return job


def save_change(dataset: Dataset, grading: Grading, *, actor: str) -> None:
    """The quick half of `configure`, after `check_change`, for a write that holds the database."""
    _save(dataset.pk, grading, actor, False, "", None)


@transaction.atomic
def _save(
    pk: int, grading: Grading, actor: str, is_admin: bool, secret: str, caps: Caps | None
) -> Job | None:
    dataset = Dataset.objects.select_for_update(no_key=True).get(pk=pk)
    new_url = grading.webhook_url != dataset.webhook_url
    if (new_url or secret) and not is_admin:
        raise InvalidInput("Only an admin may set, change or remove a webhook.")
    if grading == Grading.of(dataset) and not secret:
        return None
    _stop_earlier_work(dataset, actor)
    if not grading.webhook_url:
        dataset.encrypted_webhook_secret = ""
    elif secret or not dataset.encrypted_webhook_secret:
        secret = secret or secrets.token_urlsafe(32)
        dataset.encrypted_webhook_secret = cipher().encrypt(secret.encode()).decode()
    if new_url:
        dataset.webhook_verdicts.all().delete()
    dataset.answer_kind, dataset.grader = grading.kind.as_json(), grading.grader
    dataset.judge, dataset.webhook_url = grading.judge, grading.webhook_url
    dataset.save()
    return regrading.launch(dataset, actor, caps) if _has_traces(dataset) else None


@transaction.atomic
def regrade_all(dataset: Dataset, *, actor: str, caps: Caps = NO_CAPS) -> Job:
    """Forgets a webhook's verdicts first, since its code may have changed."""
    if not _has_traces(dataset):
        raise InvalidInput(f"No problem of “{dataset}” has been solved yet, so there is nothing to regrade.")
    _cancel_regrading(dataset, actor)
    dataset.webhook_verdicts.all().delete()
    return regrading.launch(dataset, actor, caps)


def labels_in(dataset: Dataset) -> list[str]:
    """The default list for the label kind: each distinct answer. One too many, if it passes the limit."""
    answers = dataset.problems.order_by("answer").values_list("answer", flat=True).distinct()
    return list({answer.casefold(): answer for answer in answers[: MAX_LABELS + 1]}.values())


def check_change(dataset: Dataset, grading: Grading) -> None:
    if grading.judge and grading.webhook_url:
        raise InvalidInput("A dataset has a judge or a webhook, not both.")
    if grading.webhook_url:
        try:
            check_url(grading.webhook_url)
        except InvalidInput:
            raise InvalidInput(
                "The webhook must be an http:// or https:// address, with no password and no query."
            ) from None
    # A judge or webhook reads the reference in its own way, and the other kinds take any text.
    if grading.grader or grading.kind.name in ("math", "text") or grading == Grading.of(dataset):
        return
    for pk, text, gold in dataset.problems.in_use().values_list("pk", "text", "answer")[:_GOLDS_CHECKED]:
        rules = rules_for(grading.kind, text)
        found = rules.find(f"\\boxed{{{gold}}}")
        if found is None or rules.grade(found.text, gold) is not Verdict.EQUAL:
            raise InvalidInput(
                f"Nothing was changed: problem {pk} has the answer “{gold[:80]}”, which is not of the kind "
                f"{grading.kind.name}. Correct or exclude it, or choose another kind."
            )


def _has_traces(dataset: Dataset) -> bool:
    return Trace.objects.filter(problem__dataset=dataset, attempt_count__gt=0).exists()


def _stop_earlier_work(dataset: Dataset, actor: str) -> None:
    """One result must not mix two ways of grading."""
    _cancel_regrading(dataset, actor)
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED)
    traces = Trace.objects.filter(run__job__in=unfinished, problem__dataset=dataset)
    named = Q(arguments__dataset=dataset.pk) | Q(arguments__selection__dataset=dataset.pk)
    if job := unfinished.filter(named | Q(pk__in=traces.values("run__job"))).first():
        raise Conflict(f"Job {job.pk} ({job.title}) still uses this dataset. Cancel it or let it finish.")


def _cancel_regrading(dataset: Dataset, actor: str) -> None:
    for job in regrading.jobs_of(dataset.pk).filter(state__in=Job.UNFINISHED):
        lifecycle.cancel(job, actor)
