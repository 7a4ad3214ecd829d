"""Every change to a card is a proposal, and this package is the only writer of cards."""

from cards.proposals.decisions import accept, accept_many, autopilot, refile_many, reject, reject_many
from cards.proposals.drafts import Draft
from cards.proposals.edits import apply, merge, relocate, revert
from cards.proposals.proposing import ProposalInput, propose, propose_many, refile
from cards.proposals.undoing import last_decision, undo, undo_decision, undo_round

__all__ = [
    "Draft",
    "ProposalInput",
    "accept",
    "accept_many",
    "apply",
    "autopilot",
    "last_decision",
    "merge",
    "propose",
    "propose_many",
    "refile",
    "refile_many",
    "reject",
    "reject_many",
    "relocate",
    "revert",
    "undo",
    "undo_decision",
    "undo_round",
]
