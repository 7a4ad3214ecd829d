"""Pages to view, correct, exclude and add a single problem."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from kace_web.accounts.roles import Role, requires, user_of
from kace_web.rendering.errors import form_errors, previous_page
from solver.datasets import browsing, editing
from solver.datasets.store import NewProblem
from solver.grading import regrading
from solver.models import Dataset, Problem, Split

_LATEX = "Mathematics goes between dollar signs."


class ProblemForm(forms.Form):
    dataset = forms.CharField(help_text="A new name creates a dataset.")
    text = forms.CharField(label="Problem", widget=forms.Textarea({"rows": 5}), help_text=_LATEX)
    answer = forms.CharField(help_text="The final answer alone, such as 42 or \\frac{1}{2}.")
    split = forms.ChoiceField(choices=Split.choices)
    solution = forms.CharField(required=False, widget=forms.Textarea({"rows": 4}), help_text="Optional.")
    subject = forms.CharField(required=False)
    level = forms.CharField(required=False)


class AnswerForm(forms.Form):
    answer = forms.CharField(help_text="Stored results are graded again. The solver is not called.")
    seen = forms.CharField(widget=forms.HiddenInput)


def problem_detail(request: HttpRequest, pk: int) -> HttpResponse:
    problem = get_object_or_404(Problem.objects.select_related("dataset"), pk=pk)
    form = AnswerForm(request.POST or None, initial={"answer": problem.answer, "seen": problem.answer})
    if form.is_valid():
        with form_errors(form, "answer"):
            editing.correct_answer(problem, **form.cleaned_data, actor=user_of(request).username)
            messages.success(request, "The answer is saved, and stored results are graded again.")
            return redirect("problem_detail", pk)
        # The error shows the current answer, so a second save may overwrite it.
        form.data = {"answer": form.data["answer"], "seen": problem.answer}
    traces = problem.traces.select_related("run").defer("run__tally", "run__report", "run__card_reads")
    context = {
        "problem": problem,
        "dataset": problem.dataset,
        "form": form,
        "incomplete": problem.dataset.grader and regrading.incomplete(problem.dataset),
        "columns": sorted(problem.columns.items()),
        "duplicates": browsing.duplicates_of([problem])[pk],
        "withheld": Problem.objects.withheld().filter(pk=pk).exists(),
        "changes": problem.changes.order_by("-pk")[:50],
        "page": Paginator(traces.order_by("-pk"), 20).get_page(request.GET.get("page")),
    }
    return render(request, "datasets/problem.html", context)


@require_POST
def problem_exclude(request: HttpRequest, pk: int) -> HttpResponse:
    problem = get_object_or_404(Problem, pk=pk)
    excluded = request.POST.get("excluded") != "no"
    editing.set_excluded(problem, excluded, actor=user_of(request).username)
    messages.success(request, f"Problem {pk} is {'excluded' if excluded else 'in use again'}.")
    back = previous_page(request)
    return redirect(back) if back else redirect("problem_detail", pk)


@requires(Role.REVIEWER)
def problem_new(request: HttpRequest) -> HttpResponse:
    form = ProblemForm(request.POST or None, initial={"dataset": request.GET.get("dataset")})
    form.fields["dataset"].widget.attrs["list"] = "dataset-names"
    if form.is_valid():
        fields = {name: value.replace("\r\n", "\n") for name, value in form.cleaned_data.items()}
        name = fields.pop("dataset")
        with form_errors(form):
            problem = editing.add_problem(name, NewProblem(**fields), actor=user_of(request).username)
            messages.success(request, "The problem is added.")
            return redirect("problem_detail", problem.pk)
    names = Dataset.objects.filter(archived=None).order_by("name").values_list("name", flat=True)
    return render(request, "datasets/problem_new.html", {"form": form, "names": names})


urlpatterns = [
    path("problems/new/", problem_new, name="problem_new"),
    path("problems/<int:pk>/", problem_detail, name="problem_detail"),
    path("problems/<int:pk>/exclude/", problem_exclude, name="problem_exclude"),
]
