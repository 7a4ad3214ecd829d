"""The paper's ablation of ADD: the solver writes a note on each of its failures, and the note is the card."""

from dataclasses import dataclass
from functools import partial

from cards.checks.flagging import LONG_CARD
from cards.proposals import Draft, ProposalInput
from learner.teaching import consultations, evidence, tagged
from learner.teaching.consultations import ParsedProposals
from learner.teaching.prompting import RETRY_ROOM, Consultant, render
from learner.teaching.writing import BlockWriter
from solver.engine.text import shorten
from solver.models import Trace
from solver.worker.script import Script


@dataclass(frozen=True)
class _Question:
    prompt: str
    trace_id: int


async def reflect(script: Script, writer: BlockWriter, failures: list[Trace], limit: int) -> None:
    solver = Consultant(script, "solver", "teach", limit, seed=writer.round.pk)
    while asked := await solver.ask(partial(_next_question, writer, failures), partial(_parse, writer)):
        question, reply = asked
        where = writer.round, writer.batch, writer.block
        await script.write(consultations.record, *where, [question.trace_id], question.prompt, reply)


def _next_question(writer: BlockWriter, failures: list[Trace], limit: int) -> _Question | None:
    prompt, seen = partial(render, "reflection", task=writer.content.task), writer.covered()
    unseen = [] if writer.is_full() else [trace for trace in failures if trace.pk not in seen]
    shown = evidence.shown_failures(unseen, limit - RETRY_ROOM - len(prompt(failures="")))
    return next((_Question(prompt(failures=text), trace.pk) for trace, text in shown), None)


def _parse(writer: BlockWriter, question: _Question, reply: str) -> ParsedProposals:
    if not reply.strip():
        raise tagged.Unreadable("It was empty.")
    body = shorten(reply.strip(), LONG_CARD - 100)
    draft = Draft("Note on an earlier mistake", "", body, writer.content.card_types[-1], *writer.block)
    return ParsedProposals([ProposalInput("add", draft, "The solver's own reflection.", [question.trace_id])])
