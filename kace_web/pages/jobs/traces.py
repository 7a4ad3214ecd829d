"""The page of one trace. Prompts and replies are loaded when their section is expanded."""

from dataclasses import dataclass
from itertools import groupby

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRefresh

from cards.models import Card, Tree, TreeRun
from kace_web.rendering.evidence import PRUNED_NOTICE, ShownAttempt, evidence_of
from solver.engine import tree as engine
from solver.engine.answers import split_thinking
from solver.engine.policy import reading_of
from solver.models import Attempt, Snapshot, Trace
from solver.worker import watching

CARDS_SHOWN = 40


@dataclass(frozen=True)
class TierAttempts:
    tier: str
    attempts: list[ShownAttempt]
    cards: list[engine.Card]


@require_safe
def trace_detail(request: HttpRequest, pk: int) -> HttpResponse:
    traces = Trace.objects.select_related("problem__dataset", "run").defer("run__card_reads", "run__options")
    trace = get_object_or_404(traces, pk=pk)
    evidence = evidence_of(trace)
    tiers = [
        TierAttempts(tier, list(attempts), trace.cards_read(tier))
        for tier, attempts in groupby(evidence.attempts, lambda shown: shown.attempt.tier)
    ]
    tree = TreeRun.objects.filter(run=trace.run_id).values_list("tree", flat=True).first()
    numbers = [card.number for section in tiers for card in section.cards[:CARDS_SHOWN]]
    keys = dict(Card.objects.filter(tree=tree or 0, number__in=numbers).values_list("number", "pk"))
    siblings = Trace.objects.filter(run=trace.run_id).order_by("pk").values_list("pk", flat=True)
    context = {
        "trace": trace,
        "problem": trace.problem,
        "evidence": evidence,
        "tiers": [
            (section, [(card, keys.get(card.number)) for card in section.cards[:CARDS_SHOWN]])
            for section in tiers
        ],
        "tree": tree,
        "trees": Tree.objects.filter(Q(archived=None) | Q(pk=tree or 0)).order_by("name").only("name"),
        "previous": siblings.filter(pk__lt=pk).last(),
        "next": siblings.filter(pk__gt=pk).first(),
    }
    return render(request, "traces/detail.html", context)


@require_safe
def trace_arriving(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled while the trace is pending."""
    if get_object_or_404(Trace.objects.only("state"), pk=pk).state != Trace.State.PENDING:
        return HttpResponseClientRefresh()
    return render(request, "traces/arriving.html", {"pk": pk, "replies": watching.watch(pk)})


@require_safe
def trace_prompt(request: HttpRequest, pk: int) -> HttpResponse:
    """Prompts are not stored, so this rebuilds one from the snapshot with the solver's own function."""
    attempt = get_object_or_404(Attempt.objects.select_related("trace__run", "trace__problem"), pk=pk)
    trace = attempt.trace
    content = Snapshot.load(trace.run.snapshot_id)
    sent = reading_of(trace.run.method).messages(content, trace.cards_read(attempt.tier), trace.problem.text)
    return render(request, "traces/prompt.html", {"attempt": attempt, "prompt": sent[0]["content"]})


@require_safe
def trace_reply(request: HttpRequest, pk: int) -> HttpResponse:
    attempt = get_object_or_404(Attempt.objects.select_related("reply"), pk=pk)
    thinking, text, _ = split_thinking(PRUNED_NOTICE if attempt.pruned else attempt.reply.text)
    context = {"attempt": attempt, "text": text.strip(), "thinking": attempt.reply.thinking + thinking}
    return render(request, "traces/reply.html", context)


urlpatterns = [
    path("traces/<int:pk>/", trace_detail, name="trace_detail"),
    path("traces/<int:pk>/arriving/", trace_arriving, name="trace_arriving"),
    path("attempts/<int:pk>/prompt/", trace_prompt, name="trace_prompt"),
    path("attempts/<int:pk>/reply/", trace_reply, name="trace_reply"),
]
