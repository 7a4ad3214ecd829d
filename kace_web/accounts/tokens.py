"""Creates, looks up and revokes API tokens."""

import secrets

from django.utils import timezone

from kace_web.accounts.users import check_active
from kace_web.models import Token, User
from solver.engine.text import clean_name, digest
from solver.errors import NotFound


def create_token(user: User, name: str = "") -> str:
    """Returns the raw token. Only its hash is stored, so it cannot be shown again."""
    check_active(user)
    raw = f"kace_{secrets.token_urlsafe(32)}"
    user.tokens.create(name=clean_name(name, "token") if name.strip() else "", hash=digest(raw))
    return raw


def user_for_token(raw: str) -> User | None:
    return User.objects.filter(is_active=True, tokens__hash=digest(raw), tokens__revoked=None).first()


def revoke_token(user: User, token_id: int) -> None:
    tokens = Token.objects.filter(user=user, pk=token_id)
    if not tokens.exists():
        raise NotFound("You have no token with that id. Your account page lists your tokens.")
    tokens.filter(revoked=None).update(revoked=timezone.now())
