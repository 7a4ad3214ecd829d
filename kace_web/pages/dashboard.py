"""The dashboard: the next step, unfinished and recent jobs, pending reviews, and a form to launch a round."""

from typing import NamedTuple

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from cards.exchange import exports
from cards.models import Proposal, Tree, TreeRun, Version
from kace_web.accounts.roles import Role, user_of
from kace_web.pages.jobs.browsing import listed
from kace_web.pages.jobs.progress import watched
from kace_web.pages.launch.forms import newest, newest_version, own_trees
from kace_web.pages.launch.rounds import RoundForm
from learner.models import Learning, Round
from solver.models import Dataset, Endpoint, Job

MAX_UNFINISHED_JOBS, MAX_RECENT_JOBS = 4, 6
REVIEW_STEP = 4
SETUP_STEPS = 3  # The first steps, which must be done before a round can be launched.


class Step(NamedTuple):
    label: str
    text: str
    done: bool
    link: str
    role: str = Role.REVIEWER


def _steps(to_review: int | None) -> list[Step]:
    tree = newest(Learning.objects.filter(tree__in=own_trees())) or newest(Tree.objects.filter(archived=None))
    version, dataset = newest_version(), newest(Dataset.objects.filter(archived=None))

    def url_for(name: str, pk: int | None) -> str:
        return reverse(name, args=[pk]) if pk else ""

    return [
        Step(
            "Connect a model",
            "Any OpenAI-compatible endpoint will do: a provider, or a server of your own.",
            Endpoint.objects.exists(),
            reverse("endpoint_new"),
            Role.ADMIN,
        ),
        Step(
            "Import problems",
            "Problems with known answers. Hold some out as a test split, for evaluation.",
            bool(dataset),
            reverse("dataset_import"),
        ),
        Step(
            "Create a tree",
            "A tree holds the cards that the solver reads, filed by tier and domain. It starts empty.",
            bool(tree),
            reverse("tree_new") + (f"?dataset={dataset}" if dataset else ""),
        ),
        Step(
            "Launch a round",
            "The solver tries the problems, and a teacher writes cards from its failures.",
            Learning.objects.exists(),
            reverse("round_new"),
        ),
        Step(
            "Review",
            "Decide which proposed cards are true and useful. The round waits for you, then goes on.",
            Round.objects.filter(phase=Round.Phase.DONE).exists(),
            url_for("review", to_review or tree),
        ),
        Step(
            "Freeze",
            "A version is a copy of the tree that never changes, so it can be measured and shared.",
            Version.objects.filter(tree=tree or 0).exists(),
            url_for("version_new", tree),
        ),
        Step(
            "Evaluate",
            "Measure the version on problems that it was not trained on.",
            TreeRun.objects.filter(version__isnull=False).exists(),
            reverse("evaluation_new"),
        ),
        Step(
            "Export",
            "Download the version as one file, to use it in another program.",
            exports.any_exported(),
            url_for("version_detail", version),
            Role.VIEWER,
        ),
    ]


def _next_step(steps: list[Step]) -> Step:
    """The first step not done. After setup, skipped steps (as when a tree was imported) are ignored."""
    furthest = max((index for index, step in enumerate(steps) if step.done), default=0)
    waiting = (step for step in [*steps[:SETUP_STEPS], *steps[furthest:]] if not step.done)
    # After the last step comes another round, unless one is waiting for its review.
    in_review = Job.objects.filter(state=Job.State.WAITING).exists()
    return next(waiting, steps[REVIEW_STEP if in_review else SETUP_STEPS])


@require_safe
def dashboard(request: HttpRequest) -> HttpResponse:
    pending = Proposal.objects.filter(
        tree__in=Tree.objects.filter(archived=None), state=Proposal.State.PENDING
    )
    counts = dict(pending.values_list("tree").annotate(Count("pk")))
    queues = [(tree, counts[tree.pk]) for tree in Tree.objects.filter(pk__in=counts).order_by("name")]
    steps, user = _steps(next(iter(counts), None)), user_of(request)
    next_step = _next_step(steps)
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED)
    context = {
        "steps": [(step, user.has_role(step.role)) for step in steps],
        "next_step": next_step,
        "may_take_next_step": user.has_role(next_step.role),
        "watched": [watched(job) for job in unfinished.order_by("-pk")[:MAX_UNFINISHED_JOBS]],
        "unwatched": max(unfinished.count() - MAX_UNFINISHED_JOBS, 0),
        "queues": queues,
        "recent": listed().exclude(state__in=Job.UNFINISHED)[:MAX_RECENT_JOBS],
        "form": RoundForm(request)
        if user.has_role(Role.REVIEWER) and all(step.done for step in steps[:SETUP_STEPS])
        else None,
    }
    return render(request, "dashboard/page.html", context)


urlpatterns = [path("", dashboard, name="dashboard")]
