"""ADD: each block's failures are diagnosed, and cards are written from the diagnoses."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from cards.models import Batch
from learner.models import Diagnosis, Round
from learner.plans import TEACHINGS, LearningPlan
from learner.teaching import consultations, diagnosis, evidence, reflections
from learner.teaching.writing import BlockWriter
from solver.engine.llm.calls import gather_all
from solver.engine.policy import FALLBACK, method_named, reading_of
from solver.engine.reading import Block
from solver.engine.tree import Tree
from solver.models import Attempt, Run, Snapshot, Trace
from solver.worker.script import Script

SHORTEST_CARD, CARD_SIZE = 300, 700
# Cards are written after this many diagnoses, so that a block that fills up wastes no more than these.
_DIAGNOSED_AT_ONCE = 200
_NO_CARD: dict[str, str] = {
    Diagnosis.Cause.SLIP: "the teacher found only a slip",
    **dict.fromkeys(
        Diagnosis.DOUBTS, "the teacher doubts the problem or its answer: see Suspected bad labels"
    ),
}


@dataclass
class _Failures:
    by_block: dict[Block, list[Trace]] = field(default_factory=lambda: defaultdict(list))
    set_aside: Counter[str] = field(default_factory=Counter)


def learns_from_es(content: Tree, plan: LearningPlan) -> bool:
    """A confident mistake teaches if the first attempts read cards, or if the round may have them do so."""
    method = content.policy.method
    return plan.learn_from_es or not reading_of(method).by_tier or plan.may_change(method_named(method))


def card_size(run: Run, plan: LearningPlan) -> int:
    """A model that writes little is taken to read little well."""
    if plan.card_size:
        return plan.card_size
    attempts = Attempt.objects.filter(trace__run=run).order_by("trace", "number")[:200]
    sizes = [
        len(text) + len(thinking) for text, thinking in attempts.values_list("reply__text", "reply__thinking")
    ]
    typical = statistics.median(sizes or [CARD_SIZE])
    return int(min(max(round(typical, -2), SHORTEST_CARD), CARD_SIZE))


async def add(script: Script, round_: Round, run: Run, plan: LearningPlan) -> Batch:
    teaching = TEACHINGS[plan.teaching]
    batch = await script.write(consultations.open_batch, round_, Batch.Kind.ADD, script.model(teaching.role))
    content = await script.read(Snapshot.load, run.snapshot_id)
    failures, size = await script.read(_failures, run, content, plan), await script.read(card_size, run, plan)
    writers = [
        BlockWriter(
            round_, batch, run, content, block, size, teaching.imagine, may_widen=not plan.as_in_paper
        )
        for block in sorted(failures.by_block, key=lambda block: (block.domain, block.tier != "MS"))
    ]

    async def teach_domain(writers: list[BlockWriter]) -> None:
        # One tier after the other, so that HS knows of the universal cards that MS has proposed.
        for writer in writers:
            traces = failures.by_block[writer.block]
            await (reflections.reflect if teaching.raw else _teach)(script, writer, traces, plan.prompt_limit)

    by_domain = groupby(writers, lambda writer: writer.block.domain)
    await gather_all([teach_domain(list(alike)) for _, alike in by_domain])
    await script.write(_note, round_, writers, failures)
    return batch


def _failures(run: Run, content: Tree, plan: LearningPlan) -> _Failures:
    reading, from_es = reading_of(content.policy.method), learns_from_es(content, plan)
    traces, set_aside = evidence.failures(run, recovered=not TEACHINGS[plan.teaching].raw)
    # A lean method may end before HS, where its cards would never be read.
    failures, last_tier = _Failures(set_aside=set_aside), method_named(run.method).stages[-1].tier
    for trace in traces:
        if trace.tier == "ES" and not from_es:
            set_aside["confidently wrong at ES, which reads no cards"] += 1
        else:
            tier = last_tier if trace.tier == FALLBACK else trace.tier
            failures.by_block[reading.owner(tier, trace.domain or content.domains[-1])].append(trace)
    return failures


async def _teach(script: Script, writer: BlockWriter, failures: list[Trace], limit: int) -> None:
    for start in range(0, len(failures), _DIAGNOSED_AT_ONCE):
        if await script.read(writer.is_full):
            break
        traces = failures[start : start + _DIAGNOSED_AT_ONCE]
        await diagnosis.diagnose(script, writer.round, writer.content, writer.block, traces, limit)
        await writer.write(script, [trace.pk for trace in traces], limit)
    await script.write(writer.propose)


def _note(round_: Round, writers: list[BlockWriter], failures: _Failures) -> None:
    """Accounts for every failure: it was shown to the teacher of cards, or set aside for a reason."""
    causes = dict(round_.diagnoses.values_list("trace", "cause"))
    shown, set_aside = [], Counter(failures.set_aside)
    for writer in writers:
        covered, full = writer.covered(), writer.is_full()
        for trace in failures.by_block[writer.block]:
            if trace.pk in covered:
                shown.append(trace)
            elif reason := _NO_CARD.get(causes.get(trace.pk, "")):
                set_aside[reason] += 1
            elif full:
                set_aside["their block had more proposals than it could hold"] += 1
            else:
                set_aside["the teacher gave no diagnosis that could be read"] += 1
    asked = round_.consultations.filter(
        role=diagnosis.ROLE, prompt__contains="(It is long. This is part 1 of"
    )
    note = {"shown": len(shown), "recovered": sum(bool(trace.correct) for trace in shown)}
    round_.note("add", note | {"in_parts": asked.count(), "set_aside": dict(set_aside)})
