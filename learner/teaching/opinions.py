"""Asks a model what text checks cannot see: whether a card is false, or says what another says."""

import heapq
import re
from dataclasses import dataclass
from functools import partial

from cards.checks import flagging
from cards.checks.similarity import overlap
from cards.models import Batch, Proposal, Revision
from learner.teaching import tagged
from learner.teaching.prompting import PROMPT_LIMIT, RETRY_ROOM, Consultant, first_that_fit, one_line, render
from solver.engine.llm.calls import gather_all
from solver.engine.text import shorten
from solver.worker.script import Script

COMPARED_WITH = 30
_INSTRUCTIONS = 1200
NOTHING = re.compile(
    r"\W*(no|n/?a|nothing|null)?\W*$|\W*none\b(?! of)"
    r"|.{0,30}\bno (\w+ ){0,2}(counter-?example|failing case|card)"
    r"|.{0,30}(\bnot|n't) (find|see|identify) (an?|any) (\w+ )?(counter-?example|failing case|card)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Question:
    prompt: str
    others: dict[int, Revision | Proposal]  # by their number in the prompt


@dataclass(frozen=True)
class _Opinion:
    counterexample: str
    same: Revision | Proposal | None


async def ask_about(
    script: Script, batch: Batch, *, role: str = "curator", limit: int = PROMPT_LIMIT
) -> None:
    """One call for each pending proposal of the batch that brings new text."""
    proposals, known = await script.read(_proposals_and_known, batch)
    await gather_all(_ask(script, proposal, known, role, limit) for proposal in proposals)


def _proposals_and_known(batch: Batch) -> tuple[list[Proposal], list[tuple[int, Revision | Proposal]]]:
    pending = Proposal.objects.filter(tree=batch.tree_id, state=Proposal.State.PENDING).order_by("pk")
    cards = (
        Revision.objects.filter(current_of__tree=batch.tree_id, active=True)
        .select_related("card")
        .order_by("pk")
    )
    known: list[Revision | Proposal] = [*cards, *pending.filter(action=Proposal.Action.ADD)]
    unasked = pending.filter(batch=batch, action__in=["add", "edit"], opinion__isnull=True)
    return list(unasked.select_related("tree")), [(int.from_bytes(other.word_bits), other) for other in known]


def _question(proposal: Proposal, known: list[tuple[int, Revision | Proposal]], limit: int) -> _Question:
    """Only earlier proposals are compared, so the first of several duplicates is not flagged."""
    text = shorten(proposal.text, limit // 3)
    candidates = {
        index: bits
        for index, (bits, other) in enumerate(known)
        # An edit that merges two cards rightly says the same as the one that it replaces.
        if proposal.action == Proposal.Action.ADD and (isinstance(other, Revision) or other.pk < proposal.pk)
    }
    own = int.from_bytes(proposal.word_bits)
    nearest = heapq.nlargest(COMPARED_WITH, candidates, lambda index: overlap(own, candidates[index]))
    others = {number: known[index][1] for number, index in enumerate(nearest, 1)}
    lines = (
        f"{number}. {one_line(other.text.removeprefix('### '), 400)}" for number, other in others.items()
    )
    shown = first_that_fit(lines, limit - RETRY_ROOM - _INSTRUCTIONS - len(proposal.tree.task) - len(text))
    prompt = render("opinion", task=proposal.tree.task, card=text, others="\n".join(shown))
    return _Question(prompt, dict(list(others.items())[: len(shown)]))


def _parse(question: _Question, reply: str) -> _Opinion:
    prompt, others = question.prompt, question.others
    said = tagged.fields(reply, ("counterexample", "same_as"))
    counterexample = said.get("counterexample")
    if counterexample is None or tagged.is_copied(counterexample, prompt, "counterexample"):
        raise tagged.Unreadable("It held no <counterexample> of its own.")
    same = said.get("same_as", "")
    named = (
        [] if NOTHING.match(same) else [others[number] for number in tagged.numbers(same) if number in others]
    )
    return _Opinion("" if NOTHING.match(counterexample) else counterexample, named[0] if named else None)


async def _ask(
    script: Script, proposal: Proposal, known: list[tuple[int, Revision | Proposal]], role: str, limit: int
) -> None:
    checker = Consultant(script, role, "check", limit)
    asked = await checker.ask(partial(_question, proposal, known), _parse)
    if asked and (opinion := asked[1].value):
        await script.write(
            flagging.record_opinion,
            proposal,
            model=script.model(role),
            counterexample=opinion.counterexample,
            same_card=opinion.same.card if isinstance(opinion.same, Revision) else None,
            same_proposal=opinion.same if isinstance(opinion.same, Proposal) else None,
        )
