"""The first page: the next step, what is under way, what waits for review, and a round to launch."""

from typing import NamedTuple

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from cards.models import Proposal, Tree, TreeRun
from kace_web.accounts.roles import Role, user_of
from kace_web.pages.jobs.browsing import listed
from kace_web.pages.jobs.progress import watched
from kace_web.pages.launch.forms import newest, newest_version, own_trees
from kace_web.pages.launch.rounds import RoundForm
from learner.models import Learning, Round
from solver.models import Dataset, Endpoint, Job

WATCHED, RECENT = 4, 6
SET_UP = 3  # the steps that a round needs


class Step(NamedTuple):
    label: str
    text: str
    done: bool
    link: str
    role: str = Role.REVIEWER


def _steps(to_review: int | None) -> list[Step]:
    tree = newest(Learning.objects.filter(tree__in=own_trees())) or newest(Tree.objects.all())
    version = newest_version()

    def about(name: str, pk: int | None) -> str:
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
            "Problems with known answers. Keep some apart as a test split, to measure on later.",
            Dataset.objects.exists(),
            reverse("dataset_import"),
        ),
        Step(
            "Create a tree",
            "A tree holds the cards that the solver reads, filed by tier and domain. It starts empty.",
            bool(tree),
            reverse("tree_new"),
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
            about("review", to_review or tree),
        ),
        Step(
            "Freeze",
            "A version is a copy of the tree that never changes, so it can be measured and shared.",
            bool(version),
            about("version_new", tree),
        ),
        Step(
            "Evaluate",
            "Measure the version on problems that it has never met.",
            TreeRun.objects.filter(version__isnull=False).exists(),
            reverse("evaluation_new"),
        ),
        Step(
            "Export",
            "One file holds the version, for use in any other program.",
            False,
            about("version_detail", version),
            Role.VIEWER,
        ),
    ]


def _following(steps: list[Step]) -> Step:
    """Past the set-up, a step that was passed over, as by importing a finished tree, is not asked for."""
    furthest = max((place for place, step in enumerate(steps) if step.done), default=0)
    return next(step for step in [*steps[:SET_UP], *steps[furthest:]] if not step.done)


@require_safe
def dashboard(request: HttpRequest) -> HttpResponse:
    pending = Proposal.objects.filter(tree__in=Tree.objects.all(), state=Proposal.State.PENDING)
    counts = dict(pending.values_list("tree").annotate(Count("pk")))
    queues = [(tree, counts[tree.pk]) for tree in Tree.objects.filter(pk__in=counts).order_by("name")]
    steps, user = _steps(next(iter(counts), None)), user_of(request)
    following = _following(steps)
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED)
    context = {
        "steps": [(step, user.has_role(step.role)) for step in steps],
        "following": following,
        "may_follow": user.has_role(following.role),
        "watched": [watched(job) for job in unfinished.order_by("-pk")[:WATCHED]],
        "unwatched": max(unfinished.count() - WATCHED, 0),
        "queues": queues,
        "recent": listed().exclude(state__in=Job.UNFINISHED)[:RECENT],
        "form": RoundForm(request)
        if user.has_role(Role.REVIEWER) and all(step.done for step in steps[:SET_UP])
        else None,
    }
    return render(request, "dashboard/page.html", context)


urlpatterns = [path("", dashboard, name="dashboard")]
