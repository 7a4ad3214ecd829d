"""A tree's inbox: kept requests wait here until a person makes problems of them, or dismisses them."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from cards.models import Tree
from kace_web.models import Inbox, ServedRequest
from kace_web.traffic.recording import rank_of
from solver.datasets import editing, undoing
from solver.datasets.store import NewProblem
from solver.engine.text import MAX_NAME, clean, clean_name
from solver.errors import Conflict, InvalidInput, NotFound
from solver.grading.compatibility import check_fits
from solver.models import Dataset, Problem, Split

Decision = ServedRequest.Decision
SOURCE = "served traffic"


def inbox_of(tree: Tree) -> Inbox:
    default = f"{tree.name[: MAX_NAME - 8].strip()} traffic"
    return Inbox.objects.filter(tree=tree).first() or Inbox(tree=tree, dataset_name=default)


def dataset_of(inbox: Inbox) -> Dataset | None:
    return Dataset.objects.filter(name=inbox.dataset_name).first()


def configure(tree: Tree, *, dataset_name: str | None = None, held_out_share: int | None = None) -> Inbox:
    inbox = inbox_of(tree)
    if dataset_name is not None:
        inbox.dataset_name = clean_name(dataset_name, "dataset")
    if held_out_share is not None:
        inbox.held_out_share = held_out_share
    if not 0 <= inbox.held_out_share <= 100:
        raise InvalidInput("The share that is held out is a percentage from 0 to 100.")
    if dataset := dataset_of(inbox):
        check_fits(tree.kind, dataset, f"The tree {tree}")
    inbox.save()
    return inbox


def all_waiting() -> QuerySet[ServedRequest]:
    return ServedRequest.objects.filter(rank__isnull=False, kept_until__gt=timezone.now())


def waiting(tree: Tree) -> QuerySet[ServedRequest]:
    """Those reported wrong, then those with split votes, then the rest. In each, the newest first."""
    return all_waiting().filter(tree=tree).order_by("rank", "-pk")


def following(request: ServedRequest) -> ServedRequest | None:
    """The next in the inbox's order, also after `request` has left it."""
    assert request.tree
    rank, others = rank_of(request), waiting(request.tree)
    return others.filter(rank=rank, pk__lt=request.pk).first() or others.filter(rank__gt=rank).first()


def needs_context(request: ServedRequest) -> bool:
    """Earlier turns belong to the problem. A system message that all share would make them look alike."""
    context = f"\n\n{request.text.context}" if request.text else ""
    return "\n\nUser: " in context or "\n\nAssistant: " in context


def accept(
    request: ServedRequest, actor: str, answer: str | None = None, with_context: bool | None = None
) -> Problem:
    """Adds the problem to the inbox's dataset, with `answer` or else the one that was served."""
    request.refresh_from_db()
    _require_undecided(request)
    if not ((text := request.text) and request.tree):
        raise Conflict("The text of this request is not kept, so it cannot become a problem.")
    answer = clean(text.answer if answer is None else answer).strip()
    if not answer:
        raise InvalidInput("Give the right answer.")
    with_context = needs_context(request) if with_context is None else with_context
    posed = f"{text.context}\n\nUser: {text.problem}" if with_context and text.context else text.problem
    inbox = configure(request.tree)
    dataset = dataset_of(inbox)
    twin = dataset.problems.filter(text=posed).first() if dataset else None
    problem = NewProblem(
        posed,
        answer,
        source_id=request.completion_id,
        split=twin.split if twin else _next_split(inbox, dataset),
    )
    settings = {"answer_kind": request.tree.answer_kind}
    added = editing.offer_problem(inbox.dataset_name, problem, source=SOURCE, actor=actor, settings=settings)
    editing.refuse_another_answer(added)
    stored = added.dataset.problems.filter(Q(pk=added.problem_ids[0]) if added.addition else Q(text=posed))[0]
    if added.addition:
        _keep_with_duplicates(stored)
    # Of two people who accept at once, the one whose problem was added is the one who decided.
    rows = ServedRequest.objects.filter(pk=request.pk).filter(Q() if added.addition else Q(decision=""))
    rows.update(
        decision=Decision.ACCEPTED, decided_by=actor, rank=None, problem=stored.pk, addition=added.addition
    )
    request.refresh_from_db()
    return stored


def _next_split(inbox: Inbox, dataset: Dataset | None) -> str:
    """By count and not by chance, so that the share holds for a few problems too."""
    earlier = Problem.objects.filter(dataset=dataset, source_id__startswith="chatcmpl-") if dataset else None
    counts = {"all": 0, "held": 0}
    if earlier is not None:
        counts = earlier.aggregate(all=Count("pk"), held=Count("pk", filter=~Q(split=Split.TRAIN)))
    held_out = counts["held"] < (counts["all"] + 1) * inbox.held_out_share // 100
    return Split.TEST if held_out else Split.TRAIN


def _keep_with_duplicates(problem: Problem) -> None:
    """A duplicate of a training problem is no fair test, and holding it out would withhold that one."""
    duplicates = Problem.objects.filter(family=problem.family).exclude(pk=problem.pk)
    if problem.split == Split.TEST and set(duplicates.values_list("split", flat=True)) == {Split.TRAIN}:
        problem.split = problem.imported_split = Split.TRAIN
        problem.save(update_fields=["split", "imported_split"])


def dismiss(request: ServedRequest, actor: str) -> None:
    undecided = ServedRequest.objects.filter(pk=request.pk, decision="")
    changed = undecided.update(decision=Decision.DISMISSED, decided_by=actor, rank=None)
    request.refresh_from_db()
    if not changed and request.decision != Decision.DISMISSED:
        _require_undecided(request)


def undo(request: ServedRequest, actor: str, *, seen: str | None = None) -> None:
    """Removes the problem that accepting it added, unless a run has used that, and lets it wait again.

    `seen` is the `decision_mark` that the person saw. A later decision stays.
    """
    request.refresh_from_db()
    if request.decision and seen not in (None, request.decision_mark):
        raise Conflict(f"Nothing was undone: {request.decided_by} has {request.decision} it since then.")
    reopened = ServedRequest.objects.filter(pk=request.pk)
    if request.addition and (problem := Problem.objects.filter(pk=request.problem or 0).first()):
        try:
            with suppress(NotFound):
                undoing.undo_import(problem.dataset, request.addition, actor=actor)
        except InvalidInput:
            raise Conflict(
                f"Nothing was undone, because a run or a card has used problem {problem.pk}. "
                "Correct or exclude it on its page."
            ) from None
        reopened = ServedRequest.objects.filter(problem=problem.pk)
    with transaction.atomic():
        for each in reopened.select_for_update(no_key=True).order_by("pk"):
            each.decision, each.decided_by, each.problem, each.addition = "", "", None, None
            each.rank = rank_of(each) if each.has_text else None
            each.save()
    request.refresh_from_db()


def _require_undecided(request: ServedRequest) -> None:
    if request.decision:
        raise Conflict(
            f"Nothing was changed: {request.decided_by} has {request.decision} this request already."
        )
