"""Stores each teacher or curator prompt with its reply and the proposals made from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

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


def recorded(round_: Round, batch: Batch, block: Block) -> list[Consultation]:
    role = ROLES[Batch.Kind(batch.kind)]
    return list(round_.consultations.filter(role=role, block=str(block)).defer("prompt", "reply"))


def record(
    round_: Round,
    batch: Batch,
    block: Block,
    *,
    part: int,
    covered: Sequence[int],
    prompt: str,
    reply: ParsedReply[ParsedProposals],
) -> None:
    """In one transaction, so that a crash leaves both the question and its proposals, or neither."""
    role = ROLES[Batch.Kind(batch.kind)]
    where: dict[str, Any] = {"role": role, "block": str(block), "part": part}
    if round_.consultations.filter(**where).exists():
        return
    parsed = reply.value or ParsedProposals()
    faults, proposed = [reply.fault, *parsed.faults], 0
    for index, item in enumerate(parsed.proposals):
        try:
            keyed = replace(item, origin_key=digest([round_.pk, where, index]))
            proposals.propose_many(round_.tree, [keyed], Actor(batch.source, role), batch=batch)
            proposed += 1
        except InvalidInput as error:
            faults.append(str(error))
    fault = " ".join(filter(None, faults))
    round_.consultations.create(
        **where, covered=list(covered), prompt=prompt, reply=reply.text, fault=fault, proposed=proposed
    )
