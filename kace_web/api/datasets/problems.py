"""API routes to list, add, correct and exclude problems."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.datasets.datasets import ProblemChoice
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, numbers, text
from solver.datasets import browsing, editing, store, suspects
from solver.datasets.browsing import MAX_MATCHES
from solver.engine.text import MAX_NAME
from solver.models.problems import Dataset, Problem, ProblemChange, Split

routes = Routes("Problems")


class ProblemSerializer(Row):
    columns = s.DictField(child=s.CharField(), help_text="The file's other short columns, such as the year.")

    class Meta:
        model = Problem
        fields = [
            *("id", "dataset", "split", "excluded", "text", "answer", "solution"),
            *("subject", "level", "source_id", "columns"),
        ]


class ProblemChangeSerializer(Row):
    class Meta:
        model = ProblemChange
        fields = ["kind", "old_answer", "new_answer", "actor", "created"]


class ProblemDetail(ProblemSerializer):
    duplicates = numbers(help_text="Ids of the first few duplicates in any dataset, held-out ones first.")
    withheld = s.BooleanField(help_text="A duplicate is held out, so no teacher sees this one.")
    history = ProblemChangeSerializer(many=True, help_text="Newest first.")

    class Meta:
        model = Problem
        fields = [*ProblemSerializer.Meta.fields, "duplicates", "withheld", "history"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (problem,) = super().load(ids)
        problem.duplicates = [duplicate.pk for duplicate in browsing.duplicates_of([problem])[problem.pk]]
        problem.withheld = Problem.objects.withheld().filter(pk=problem.pk).exists()
        problem.history = problem.changes.order_by("-pk")
        return [problem]


class ProblemFilter(Paging, ProblemChoice):
    search = text(
        200,
        help_text=f"Words that must all occur. Lists up to {MAX_MATCHES} matches. Export to get all.",
    )


@routes.get("datasets/<int:pk>/problems/", query=ProblemFilter, pages=ProblemSerializer)
def list_problems(request: Request, pk: int, query: Data) -> QuerySet[Problem] | list[int]:
    """List a dataset's problems, in the order imported."""
    found = browsing.problems_of(find(Dataset, pk), **query)
    return list(found.values_list("pk", flat=True)[:MAX_MATCHES]) if query.get("search") else found


class DuplicateFilter(Paging):
    withheld = s.BooleanField(
        default=False, help_text="Only training problems kept from the teacher, in any dataset."
    )


@routes.get("datasets/<int:pk>/duplicates/", query=DuplicateFilter, pages=ProblemSerializer)
def list_duplicates(request: Request, pk: int, query: Data) -> list[int]:
    """List a dataset's problems that have a duplicate in any dataset."""
    found = (browsing.withheld if query["withheld"] else browsing.duplicated)(find(Dataset, pk))
    return list(found.values_list("pk", flat=True))


class Suspect(s.Serializer):
    problem = s.IntegerField(source="problem.pk")
    text = s.CharField(source="problem.text")
    answer = s.CharField(source="problem.answer")
    other_answer = s.CharField(source="answer", help_text="The other answer that won the most votes.")
    votes = s.IntegerField()
    attempts = s.IntegerField()
    trace = s.IntegerField(source="trace_id")
    doubt = s.CharField(source="doubt.reason", allow_null=True, help_text="Why a teacher doubts the problem.")

    load = staticmethod(suspects.describe)


@routes.get("datasets/<int:pk>/suspects/", pages=Suspect)
def list_suspects(request: Request, pk: int) -> list[int]:
    """List problems whose answer may be wrong, since a teacher says so or most attempts agree on another."""
    return suspects.suspected(find(Dataset, pk))


class NewProblem(Input):
    dataset = s.CharField(max_length=MAX_NAME, help_text="The dataset's name. A new name creates a dataset.")
    solution = text(store.MAX_PROBLEM_LENGTH)
    subject = text(store.MAX_LABEL_LENGTH)
    level = text(store.MAX_LABEL_LENGTH)
    source_id = text(store.MAX_LABEL_LENGTH)
    text = s.CharField(max_length=store.MAX_PROBLEM_LENGTH)
    answer = s.CharField(max_length=store.MAX_ANSWER_LENGTH)
    split = s.ChoiceField(Split.values, default=Split.TRAIN.value)


@routes.post("problems/", body=NewProblem, gives=ProblemDetail, status=201)
def add_problem(request: Request, body: Data) -> Problem:
    """Add one problem."""
    return editing.add_problem(body.pop("dataset"), store.NewProblem(**body), actor=name_of(request))


@routes.get("problems/<int:pk>/", gives=ProblemDetail)
def get_problem(request: Request, pk: int) -> Problem:
    """Read a problem, with its duplicates and corrections."""
    return find(Problem, pk)


class Correction(Input):
    answer = s.CharField(max_length=store.MAX_ANSWER_LENGTH, required=False)
    seen = s.CharField(
        required=False,
        help_text="The answer that you expect to replace. If the stored one differs, the status is 409.",
    )
    excluded = s.BooleanField(required=False)


@routes.patch("problems/<int:pk>/", body=Correction, gives=ProblemDetail)
def correct_problem(request: Request, pk: int, body: Data) -> Problem:
    """Correct an answer, or exclude a problem. Stored results are graded again, with no model calls."""
    problem, actor = find(Problem, pk), name_of(request)
    if "answer" in body:
        editing.correct_answer(problem, body["answer"], seen=body.get("seen"), actor=actor)
    if "excluded" in body:
        editing.set_excluded(problem, body["excluded"], actor=actor)
    return problem
