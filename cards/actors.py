from dataclasses import dataclass

from cards.models import AuthorKind


@dataclass(frozen=True)
class Actor:
    """Who makes a change: a user's name, or a model's name with its role."""

    name: str
    kind: AuthorKind = AuthorKind.PERSON


AUTOPILOT = Actor("autopilot", AuthorKind.AUTOPILOT)
