"""Accepting, rejecting and undoing a proposal to read a tree in another way."""

from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from cards import trees
from cards.actors import Actor
from cards.history import clean_note, locked, log
from cards.models import Batch, Proposal, Tree
from learner.measuring import reports
from learner.models import MethodProposal
from solver.engine.policy import method_named
from solver.errors import Conflict
from solver.models import Run
from solver.prepared import prepared

State = Proposal.State


def pending(tree: Tree) -> QuerySet[MethodProposal]:
    """The undecided ones whose evidence still stands."""
    return _pending(tree.pk)


@prepared
def pending_rounds(tree_id: int) -> QuerySet[MethodProposal, int]:
    """The id of each pending one's round."""
    return _pending(tree_id).values_list("round", flat=True)


def _pending(tree_id: int) -> QuerySet[MethodProposal]:
    own = MethodProposal.objects.filter(round__tree=tree_id)
    newer = own.filter(pk__gt=OuterRef("pk"), old_method=OuterRef("old_method"))
    undone = Batch.objects.filter(
        tree=tree_id, round_number=OuterRef("round__number"), undone__gt=OuterRef("run__created")
    )
    found = own.filter(
        ~Exists(newer), ~Exists(undone), state=State.PENDING, old_method=F("round__tree__method")
    )
    return found.select_related("round", "old_run", "run").order_by("pk")


def why_outdated(proposal: MethodProposal) -> str:
    """Why an undecided proposal can no longer be decided. Empty if it can."""
    tree = Tree.objects.get(pk=proposal.round.tree_id)
    if not proposal.pending or pending(tree).filter(pk=proposal.pk).exists():
        return ""
    if tree.method != proposal.old_method:
        return (
            f"This was measured against the method {proposal.old_method}, and the tree now has {tree.method}."
        )
    return "The cards that this was measured with were undone, or a later round has proposed a method."


def figures(run: Run) -> dict[str, Any]:
    """A method's accuracy and cost, from its run."""
    report = reports.report(run)
    return {
        "description": method_named(run.method).description,
        **{name: report[name] for name in ("run", "method", "problems")},
        **{name: report[name] for name in ("accuracy", "accuracy_range", "interval")},
        **report["for_each_problem"],
    }


def evidence(proposal: MethodProposal) -> dict[str, Any]:
    """Worked out from the runs, so that it follows a corrected answer."""
    return {
        "current": figures(proposal.old_run),
        "proposed": figures(proposal.run),
        "difference": reports.difference(proposal.old_run, proposal.run),
    }


def accept(proposal: MethodProposal, actor: Actor) -> None:
    with locked(proposal.round.tree_id) as tree:
        if _still_to_decide(proposal, actor, State.ACCEPTED):
            trees.set_method(tree, proposal.method, actor, f"As round {proposal.round.number} proposed.")
            _decide(proposal, State.ACCEPTED, actor.name)


def reject(proposal: MethodProposal, actor: Actor, reason: str = "") -> None:
    """No later round tries or proposes the method again, unless this is undone."""
    reason = clean_note(reason, "reason")
    with locked(proposal.round.tree_id) as tree:
        if _still_to_decide(proposal, actor, State.REJECTED):
            _decide(proposal, State.REJECTED, actor.name, reason)
            log(tree, actor, "reject", f"rejected the method {proposal.method}{reason and ': '}{reason}")


def undo(proposal: MethodProposal, actor: Actor, *, seen: str | None = None) -> None:
    """Makes it pending again. `seen` is the state that the person saw."""
    with locked(proposal.round.tree_id) as tree:
        proposal.refresh_from_db()
        if proposal.pending or seen not in (None, proposal.state):
            raise Conflict(f"That decision was already undone. The proposal is {proposal.state} now.")
        if proposal.state == State.ACCEPTED and tree.method not in (proposal.method, proposal.old_method):
            raise Conflict(f"The method has changed again since, to {tree.method}, so nothing was undone.")
        if proposal.state == State.ACCEPTED:
            trees.set_method(
                tree, proposal.old_method, actor, f"Round {proposal.round.number}'s change undone."
            )
        log(tree, actor, "undo", f"reopened the {proposal.state} proposal of the method {proposal.method}")
        _decide(proposal, State.PENDING, "")


def _still_to_decide(proposal: MethodProposal, actor: Actor, state: str) -> bool:
    """False if this person has made this decision already. Any other decision is a conflict."""
    proposal.refresh_from_db()
    if not proposal.pending and (proposal.state, proposal.decided_by) != (state, actor.name):
        raise Conflict(f"{proposal.decided_by} has already {proposal.state} the method {proposal.method}.")
    if reason := why_outdated(proposal):
        raise Conflict(f"{reason} Nothing was changed.")
    return proposal.pending


def _decide(proposal: MethodProposal, state: str, name: str, rejection: str = "") -> None:
    proposal.state, proposal.decided_by, proposal.rejection = state, name, rejection
    proposal.decided = timezone.now() if name else None
    proposal.save()
