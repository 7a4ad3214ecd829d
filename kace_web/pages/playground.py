"""The playground: solves one problem and streams each step to the page."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from cards import deployments, trees, versions
from cards.models import Card, Label, Tree, Version
from kace_web.accounts.roles import user_of
from kace_web.rendering.errors import form_errors
from kace_web.server.async_response import AsyncResponse, Writer
from kace_web.v1.live_solve import RETRY_AFTER, LiveSolve, Plan, TooManySolves
from solver.datasets import editing, store
from solver.engine.llm.calls import EndpointError
from solver.engine.result import checked_problem
from solver.engine.solve import Solution
from solver.engine.text import MAX_NAME, MAX_PROBLEM_LENGTH
from solver.errors import InvalidInput
from solver.models import Dataset, Endpoint, Problem, Split

_CARDS_LISTED = 60
_REDRAW_SECONDS = 0.3


class SolveForm(forms.Form):
    problem = forms.CharField(
        max_length=MAX_PROBLEM_LENGTH,
        widget=forms.Textarea({"rows": 8, "placeholder": "How many positive divisors does $10!$ have?"}),
    )
    version = forms.TypedChoiceField(coerce=int, empty_value=None, required=False)
    endpoint = forms.ModelChoiceField(
        Endpoint.objects.order_by("name"), label="Solver", empty_label="Choose one"
    )

    def __init__(self, tree: Tree, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        names = {
            pk: f"Version {number}"
            for pk, number in tree.versions.order_by("-number").values_list("pk", "number")
        }
        for pk, label in Label.objects.filter(tree=tree).order_by("name").values_list("version", "name"):
            names[pk] = f"{names.get(pk, '')} · {label}"
        self.fields["version"].choices = [("", "Working tree"), *names.items()]  # type: ignore[attr-defined]


class AddToDatasetForm(forms.Form):
    problem = forms.CharField(widget=forms.HiddenInput)
    answer = forms.CharField(label="Correct answer")
    dataset = forms.CharField(max_length=MAX_NAME, widget=forms.TextInput({"list": "dataset-names"}))
    split = forms.ChoiceField(choices=Split.choices)


@require_safe
def playground(request: HttpRequest) -> HttpResponse:
    tree = _chosen_tree(request.GET.get("tree", "")) or Tree.objects.filter(archived=None).last()
    context: dict[str, Any] = {"tree": tree, "has_endpoints": Endpoint.objects.exists()}
    if tree:
        initial = {
            "endpoint": deployments.usual_endpoints(tree).solver,
            "version": request.GET.get("version"),
        }
        context["form"] = SolveForm(tree, initial=initial)
        context["trees"] = Tree.objects.filter(Q(archived=None) | Q(pk=tree.pk)).order_by("name").only("name")
        context["dataset_names"] = (
            Dataset.objects.filter(archived=None).order_by("name").values_list("name", flat=True)
        )
    return render(request, "playground/page.html", context)


@require_POST
def playground_solve(request: HttpRequest) -> HttpResponseBase:
    """Streams one JSON line for each step, with the HTML fragments that are new or changed."""
    try:
        tree = _chosen_tree(request.POST.get("tree", ""))
        if tree is None:
            raise InvalidInput("Choose a tree.")
        form = SolveForm(tree, request.POST)
        if not form.is_valid():
            raise InvalidInput(
                " ".join(f"{field.label}: {field.errors[0]}" for field in form if field.errors)
            )
        chosen = form.cleaned_data
        if chosen["version"]:
            content = versions.content_of(Version.objects.defer("provenance").get(pk=chosen["version"]))
        else:
            content = trees.working_tree(tree)
        card_ids = dict(Card.objects.filter(tree=tree).values_list("number", "pk"))
        keep = {
            "problem": chosen["problem"],
            "dataset": request.session.get("playground_dataset", "playground"),
        }
        solve = LiveSolve(Plan(content, chosen["endpoint"]), chosen["problem"])
    except InvalidInput as error:
        return HttpResponse(str(error), "text/plain; charset=utf-8", 400)
    return AsyncResponse(partial(_write_steps, solve, card_ids, keep))


@require_POST
def playground_keep(request: HttpRequest) -> HttpResponse:
    form = AddToDatasetForm(request.POST)
    if form.is_valid():
        with form_errors(form):
            chosen = form.cleaned_data
            text, actor = checked_problem(chosen["problem"]), user_of(request).username
            problem = store.NewProblem(text, chosen["answer"], split=chosen["split"])
            added = editing.offer_problem(chosen["dataset"], problem, source="playground", actor=actor)
            request.session["playground_dataset"] = added.dataset.name
            context = {"added": added, "keep": form}
            if "update" in request.POST:
                context["updated"] = editing.update_answers(added, source="playground", actor=actor)
            else:
                context["stored"] = Problem.objects.filter(pk__in=added.differing).first()
            return render(request, "playground/keep.html", context)
    return render(request, "playground/keep.html", {"keep": form}, status=400)


def _chosen_tree(pk: str) -> Tree | None:
    return Tree.objects.filter(pk=pk).first() if pk.isascii() and pk.isdigit() and len(pk) < 19 else None


async def _write_steps(
    solve: LiveSolve, card_ids: dict[int, int], keep: dict[str, str], writer: Writer
) -> None:
    """Renders in other threads, since a long reply would hold up the event loop."""
    shown: dict[str, str] = {}
    steps: asyncio.Queue[Solution | None] = asyncio.Queue()

    async def write_changes(parts: dict[str, str]) -> None:
        changed = {name: html for name, html in parts.items() if shown.get(name) != html}
        shown.update(changed)
        await writer.write(json.dumps(changed) + "\n")

    solve.on_step = lambda step: steps.put_nowait(
        replace(step, attempts=[*step.attempts], cards={**step.cards})
    )
    try:
        async with solve:
            solve.task.add_done_callback(lambda _: steps.put_nowait(None))
            await writer.start("application/x-ndjson")
            await write_changes({"problem": await _rendered("playground/problem.html", keep)})
            finished = 0
            while not (solve.task.done() and steps.empty()):
                parts, step = {}, None
                with suppress(TimeoutError):
                    async with asyncio.timeout(_REDRAW_SECONDS):
                        step = await steps.get()
                if step:
                    finished = len(step.attempts)
                    parts[f"tier-{step.tier}"] = await asyncio.to_thread(_render_tier, step, card_ids)
                if step or "arriving" in shown:
                    arriving = solve.arriving.so_far()[finished:]
                    parts["arriving"] = await _rendered("parts/arriving.html", {"replies": arriving})
                await write_changes(parts)
            solution = solve.task.result()
        form = AddToDatasetForm(initial={**keep, "answer": solution.answer})
        context: dict[str, Any] = {"solution": solution, "keep": form}
    except TooManySolves as error:
        return await writer.whole(
            HttpResponse(str(error), "text/plain; charset=utf-8", 429, headers=RETRY_AFTER)
        )
    except EndpointError as error:
        context = {"error": str(error)}
    await write_changes({"arriving": "", "outcome": await _rendered("playground/outcome.html", context)})
    await writer.end("")


async def _rendered(template: str, context: dict[str, Any]) -> str:
    return await asyncio.to_thread(render_to_string, template, context)


def _render_tier(solution: Solution, card_ids: dict[int, int]) -> str:
    attempts = [attempt for attempt in solution.attempts if attempt.tier == solution.tier]
    groups = [attempt.group for attempt in attempts if attempt.group is not None]
    cards = solution.cards.get(solution.tier, ())
    context = {
        "tier": solution.tier,
        "domain": solution.domain,
        "domain_unread": solution.domain_unread,
        "attempts": [
            (attempt, groups.count(attempt.group) if attempt.group is not None else 0) for attempt in attempts
        ],
        "cards": [(card, card_ids[card.number]) for card in cards[:_CARDS_LISTED]],
        "card_count": len(cards),
        "more_cards": len(cards[_CARDS_LISTED:]),
    }
    return render_to_string("playground/tier.html", context)


urlpatterns = [
    path("playground/", playground, name="playground"),
    path("playground/solve/", playground_solve, name="playground_solve"),
    path("playground/keep/", playground_keep, name="playground_keep"),
]
