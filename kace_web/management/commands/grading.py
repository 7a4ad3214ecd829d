import sys
from typing import Annotated

from typer import Argument, Option

from kace_web.management import options
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.management.results import show_result
from solver import endpoints
from solver.datasets import store
from solver.engine.answers.kinds import KIND_NAMES, AnswerKind
from solver.errors import InvalidInput
from solver.grading import regrading, settings, webhook
from solver.grading.settings import Grading
from solver.jobs import lifecycle
from solver.jobs.caps import Caps, caps_of
from solver.models import Dataset, Job


class Command(KaceCommand):
    help = "Show or change how a dataset is graded, and regrade its traces."

    def handle(
        self,
        name: Annotated[str, Argument(metavar="DATASET")],
        grader: Annotated[
            str, Option(help=f"{', '.join(KIND_NAMES)} or judge. A kind alone removes the judge or webhook.")
        ] = "",
        labels: Annotated[
            list[str] | None, Option("--label", help="For label, once for each. Default: the answers.")
        ] = None,
        tolerance: Annotated[float | None, Option(help="For number: the largest difference.")] = None,
        decimals: Annotated[int | None, Option(help="For number: round both sides to this many.")] = None,
        judge: Annotated[str, Option(help="The endpoint that judges.")] = "",
        webhook_url: Annotated[str, Option("--webhook", help="The address that grades.")] = "",
        regrade: Annotated[bool, Option("--regrade", help="Regrade even if nothing changes.")] = False,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
    ) -> None:
        dataset, caps = store.find(name), Caps(max_calls, max_tokens, max_cost)
        if grader == Dataset.Grader.JUDGE and not judge:
            raise InvalidInput("Name the judge's endpoint with --judge.")
        kind, grading = dataset.kind, Grading.of(dataset)
        if (
            grader not in ("", Dataset.Grader.JUDGE)
            or labels
            or tolerance is not None
            or decimals is not None
        ):
            kind_name = kind.name if grader in ("", Dataset.Grader.JUDGE) else grader
            labels = labels or (settings.labels_in(dataset) if kind_name == "label" else [])
            kind = AnswerKind.checked(kind_name, labels=labels, tolerance=tolerance, decimals=decimals)
        if grader or judge or webhook_url:
            grading = Grading(kind, endpoints.find(judge) if judge else None, webhook_url.strip())
        else:
            grading = Grading(kind, grading.judge, grading.webhook_url)
        job = settings.configure(dataset, grading, actor=ACTOR, is_admin=True, caps=caps)
        print(f"{dataset}: {grading}.")
        if dataset.webhook_url:
            print(f"The webhook is {dataset.webhook_url}, and its secret is:\n{webhook.secret_of(dataset)}")
        if regrade and not job:
            job = settings.regrade_all(dataset, actor=ACTOR, caps=caps)
        if not job and (grader or judge or webhook_url):
            # The same command again goes on with a regrading that was capped or interrupted.
            job = regrading.jobs_of(dataset.pk).filter(state__in=Job.UNFINISHED).last()
            if job:
                lifecycle.resume(job, caps.over(caps_of(job)))
        if job:
            status = follow(job)
            show_result(job)
            sys.exit(status)
