"""Stores each teacher or curator prompt with its reply and the proposals made from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cards import proposals
from cards.actors import Actor
from cards.models import AuthorKind, Batch
from cards.proposals import ProposalInput
from learner.models import Consultation, Round
from learner.teaching.prompting import ParsedReply
from solver.engine.reading import Block
from solver.engine.text import digest
from solver.errors import InvalidInput

ROLES = {Batch.Kind.ADD: AuthorKind.TEACHER, Batch.Kind.REFINE: AuthorKind.CURATOR}


@dataclass
class ParsedProposals:
    """The proposals in a reply, and a message for each part that could not be parsed."""

    proposals: list[ProposalInput] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def open_batch(round_: Round, kind: Batch.Kind, model: str) -> Batch:
    where = {"tree_id": round_.tree_id, "round_number": round_.number, "kind": kind}
    return Batch.objects.get_or_create(**where, defaults={"source": model})[0]


def recorded(round_: Round, role: str, block: Block) -> list[Consultation]:
    asked = round_.consultations.filter(role=role, block=str(block))
    return list(asked.defer("prompt", "reply").order_by("part"))


def append(
    round_: Round, role: str, block: Block, covered: Sequence[int], prompt: str, reply: str, fault: str
) -> Consultation:
    """Call it in the transaction that stores what the reply gave. A repeated prompt is kept once."""
    earlier = round_.consultations.filter(role=role, block=str(block))
    asked = {"role": role, "block": str(block), "covered": list(covered), "prompt": prompt}
    values = {"part": earlier.count(), "reply": reply, "fault": fault}
    return round_.consultations.get_or_create(**asked, defaults=values)[0]


def propose(asked: Consultation, batch: Batch, inputs: Sequence[ProposalInput]) -> None:
    """Stores the proposals that a reply led to. One that is invalid is noted as the reply's fault."""
    actor, faults = Actor(batch.source, ROLES[Batch.Kind(batch.kind)]), [asked.fault]
    for index, item in enumerate(inputs):
        try:
            keyed = replace(item, origin_key=digest(["consultation", asked.pk, index]))
            proposals.propose_many(asked.round.tree, [keyed], actor, batch=batch)
            asked.proposed += 1
        except InvalidInput as error:
            faults.append(str(error))
    asked.fault = " ".join(filter(None, faults))
    asked.save(update_fields=["proposed", "fault"])


def record(
    round_: Round,
    batch: Batch,
    block: Block,
    covered: Sequence[int],
    prompt: str,
    reply: ParsedReply[ParsedProposals],
) -> None:
    """In one transaction, so that a crash leaves both the question and its proposals, or neither."""
    parsed = reply.value or ParsedProposals()
    fault = " ".join(filter(None, [reply.fault, *parsed.faults]))
    asked = append(round_, ROLES[Batch.Kind(batch.kind)], block, covered, prompt, reply.text, fault)
    propose(asked, batch, parsed.proposals)
