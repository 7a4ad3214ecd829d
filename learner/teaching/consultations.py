"""Keeps each question to the teacher or curator together with the proposals that came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cards import proposals
from cards.actors import Actor
from cards.models import AuthorKind, Batch, Card, Revision
from cards.proposals import Draft
from learner.models import Consultation, Round
from learner.teaching.prompting import Outcome
from solver.engine.reading import Block
from solver.engine.text import digest
from solver.errors import InvalidInput

ROLES = {Batch.Kind.ADD: AuthorKind.TEACHER, Batch.Kind.REFINE: AuthorKind.CURATOR}


@dataclass(frozen=True)
class Wish:
    """A change that a model asked for."""

    action: str
    draft: Draft
    reason: str
    trace_ids: Sequence[int]
    card: Card | None = None
    base: Revision | None = None


@dataclass
class Wishes:
    """What could be read of a reply, and what could not."""

    wishes: list[Wish] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def open_batch(round_: Round, kind: Batch.Kind, model: str) -> Batch:
    where = {"tree_id": round_.tree_id, "round_number": round_.number, "kind": kind}
    return Batch.objects.get_or_create(**where, defaults={"source": model})[0]


def held(round_: Round, batch: Batch, block: Block) -> list[Consultation]:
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
    outcome: Outcome[Wishes],
) -> None:
    """In one transaction, so that a crash leaves both the question and its proposals, or neither."""
    role = ROLES[Batch.Kind(batch.kind)]
    where: dict[str, Any] = {"role": role, "block": str(block), "part": part}
    if round_.consultations.filter(**where).exists():
        return
    read = outcome.value or Wishes()
    faults, proposed = [outcome.fault, *read.faults], 0
    for index, wish in enumerate(read.wishes):
        try:
            proposals.propose(
                round_.tree,
                wish.action,
                Actor(batch.source, role),
                draft=wish.draft,
                card=wish.card,
                base=wish.base,
                reason=wish.reason,
                trace_ids=wish.trace_ids,
                batch=batch,
                origin_key=digest([round_.pk, where, index]),
            )
            proposed += 1
        except InvalidInput as error:
            faults.append(str(error))
    fault = " ".join(filter(None, faults))
    round_.consultations.create(
        **where, covered=list(covered), prompt=prompt, reply=outcome.reply, fault=fault, proposed=proposed
    )
