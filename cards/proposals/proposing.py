"""Putting proposals in the queue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cards.actors import Actor
from cards.checks import flagging
from cards.checks.leaks import ProblemIndex
from cards.history import MAX_NOTE, locked
from cards.models import AuthorKind, Batch, Card, Proposal, Revision, Tree
from cards.proposals.drafts import Draft, RowWriter
from solver.bulk import insert_objects, insert_rows
from solver.engine.text import clean, shorten
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models import Problem, Trace

Action = Proposal.Action


@dataclass(frozen=True)
class ProposalInput:
    """A proposal that is not saved yet.

    A relocation uses only the draft's tier and domain. Deprecating and restoring need no draft.
    `base` defaults to the card's current revision. A repeated `origin_key` returns the earlier proposal.
    `also_seen` are traces that are no evidence, but whose problems the author saw and must not copy.
    `faults` are those of the text, if it has been checked already.
    """

    action: str = Action.ADD
    draft: Draft | None = None
    reason: str = ""
    trace_ids: Sequence[int] = ()
    card: Card | None = None
    base: Revision | None = None
    origin_key: str | None = None
    also_seen: Sequence[int] = ()
    faults: dict[str, str] | None = None


def propose(
    tree: Tree,
    action: str,
    actor: Actor,
    *,
    draft: Draft | None = None,
    card: Card | None = None,
    base: Revision | None = None,
    reason: str = "",
    trace_ids: Iterable[int] = (),
    batch: Batch | None = None,
    origin_key: str | None = None,
) -> Proposal:
    """Saves one pending proposal. See `ProposalInput` for the arguments."""
    item = ProposalInput(action, draft, reason, tuple(trace_ids), card, base, origin_key)
    return propose_many(tree, [item], actor, batch=batch)[0]


def propose_many(
    tree: Tree, inputs: Sequence[ProposalInput], actor: Actor, *, batch: Batch | None = None
) -> list[Proposal]:
    """Saves all the proposals, or none."""
    for item in inputs:
        _check_author(tree, item.action, actor, batch)
    with locked(tree.pk) as tree:
        keys = [item.origin_key for item in inputs if item.origin_key]
        known = Proposal.objects.in_bulk(keys, field_name="origin_key")
        writer, proposals, new = RowWriter(tree), [], []
        for item in inputs:
            key = item.origin_key
            if key in known:
                proposals.append(known[key])
                continue
            proposal = new_proposal(tree, item.action, actor, item.reason, batch=batch, origin_key=key)
            _fill(proposal, item, writer)
            if key:
                known[key] = proposal
            proposals.append(proposal)
            new.append((proposal, item))
        insert_objects([proposal for proposal, _ in new])
        links = [(proposal.pk, pk) for proposal, item in new for pk in dict.fromkeys(item.trace_ids)]
        insert_rows(Proposal.traces.through, ("proposal_id", "trace_id"), links)
        return proposals


def _fill(proposal: Proposal, item: ProposalInput, writer: RowWriter) -> None:
    """Validates the input, and sets the proposal's card, text, place and failed checks."""
    if item.action != Action.ADD:
        proposal.card, proposal.base = _card_and_base(writer.tree, item.card, item.base)
    writer.fill(proposal, _proposed_draft(item.action, item.draft, proposal.base), proposal.base)
    evidence = _evidence_problems(item.trace_ids)
    if item.faults is not None:
        proposal.faults = item.faults
    elif item.action in (Action.ADD, Action.EDIT):
        seen = ProblemIndex(_evidence_problems(item.also_seen))
        proposal.faults = flagging.text_faults(proposal, ProblemIndex(evidence), seen)


def _evidence_problems(trace_ids: Sequence[int]) -> Iterable[Problem]:
    if not trace_ids:
        return ()
    problem_ids = dict(Trace.objects.filter(pk__in=trace_ids).values_list("pk", "problem"))
    if missing := set(trace_ids) - set(problem_ids):
        raise NotFound(f"There is no trace {min(missing)}.")
    return Problem.objects.filter(pk__in=problem_ids.values())


def refile(proposal: Proposal, *, tier: str, domain: str, type: str) -> Proposal:
    """Changes the tier, domain and type of a pending new card."""
    with locked(proposal.tree_id) as tree:
        proposal.refresh_from_db()
        if proposal.action != Action.ADD:
            raise InvalidInput("Only a proposal for a new card can be given another place.")
        if not proposal.pending:
            raise Conflict(f"{proposal.decided_by} has already {proposal.state} “{proposal.title}”.")
        RowWriter(tree).place(proposal, tier=tier, domain=domain, type=type)
        proposal.save(update_fields=["tier", "domain", "type"])
        return proposal


def new_proposal(tree: Tree, action: str, actor: Actor, reason: str, **more: object) -> Proposal:
    return Proposal(
        tree=tree,
        action=action,
        author=clean(actor.name)[:200],
        author_kind=actor.kind,
        reason=shorten(clean(reason).strip(), MAX_NOTE),
        **more,
    )


def _check_author(tree: Tree, action: str, actor: Actor, batch: Batch | None) -> None:
    if action not in Action.values:
        raise InvalidInput(f'"{action}" is not an action. Choose from {", ".join(Action.values)}.')
    if batch and batch.tree_id != tree.pk:
        raise InvalidInput(f"That batch belongs to another tree. Choose a batch of {tree}.")
    if action == Action.ADD and (actor.kind == AuthorKind.CURATOR or (batch and batch.kind == "refine")):
        raise InvalidInput("REFINE never adds a card: the curator may only edit, relocate or deprecate.")


def _card_and_base(tree: Tree, card: Card | None, base: Revision | None) -> tuple[Card, Revision]:
    if card is None or card.tree_id != tree.pk:
        raise InvalidInput(f"Say which card of {tree} to change.")
    if base and base.card_id != card.pk:
        raise InvalidInput(f"That revision does not belong to card {card.number}.")
    revisions = Revision.objects.select_related("domain")
    return card, revisions.get(pk=base.pk) if base else revisions.get(current_of=card)


def _proposed_draft(action: str, draft: Draft | None, base: Revision | None) -> Draft:
    if base and base.active and action == Action.RESTORE:
        raise InvalidInput(f"Card {base.card.number} is already active.")
    if base and not base.active and action != Action.RESTORE:
        raise InvalidInput(f"Card {base.card.number} is deprecated. Restore it first.")
    if base and action in (Action.DEPRECATE, Action.RESTORE):
        return Draft.today(base)
    if draft is None:
        raise InvalidInput(f"To {action} a card, give its text and place.")
    if base is None:
        return draft.cleaned()
    old = Draft.today(base)
    new = replace(old, tier=draft.tier, domain=draft.domain) if action == Action.RELOCATE else draft.cleaned()
    if new == old:
        raise InvalidInput(f"That would change nothing in card {base.card.number}.")
    return new
