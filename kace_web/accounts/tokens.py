"""Creates, looks up and revokes API tokens."""

import secrets

from django.db.models import QuerySet
from django.utils import timezone

from kace_web.accounts.users import check_active
from kace_web.models import Token, User
from solver.engine.text import clean_name, digest
from solver.errors import NotFound
from solver.prepared import prepared


def create_token(user: User, name: str = "") -> str:
    """Returns the raw token. Only its hash is stored, so it cannot be shown again."""
    check_active(user)
    raw = f"kace_{secrets.token_urlsafe(32)}"
    user.tokens.create(name=clean_name(name, "token") if name.strip() else "", hash=digest(raw))
    return raw


def user_for_token(raw: str) -> User | None:
    return next(iter(_users_with_hash(digest(raw))), None)


@prepared
def _users_with_hash(hashed: str) -> QuerySet[User]:
    return User.objects.filter(is_active=True, tokens__hash=hashed, tokens__revoked=None)


def revoke_token(user: User, token_id: int) -> None:
    tokens = Token.objects.filter(user=user, pk=token_id)
    if not tokens.exists():
        raise NotFound("You have no token with that id. Your account page lists your tokens.")
    tokens.filter(revoked=None).update(revoked=timezone.now())
