"""One-time links that create the first admin, set a password or log a user in."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from kace_web.accounts.users import check_active, create_user, needs_setup, reset_password, set_password
from kace_web.models import Link, Role, User
from solver.engine.text import digest
from solver.errors import NotFound

LINK_DAYS = 7
INVALID_LINK = "This link has been used or replaced, or has expired. Ask an admin for a new one."


def setup_path() -> str | None:
    """The one-time link that creates the first admin, or None once there is one."""
    return _new_link(Link.Purpose.SETUP, None) if needs_setup() else None


def login_path(user: User) -> str:
    """The path of a one-time link that logs the user in."""
    return _new_link(Link.Purpose.LOGIN, user)


@transaction.atomic
def password_path(user: User) -> str:
    """A link at which the user chooses a password. The old one is reset at once."""
    check_active(user)
    reset_password(user, None)
    return _new_link(Link.Purpose.PASSWORD, user)


@transaction.atomic
def invite(name: str, role: str) -> tuple[User, str]:
    user = create_user(name, role)
    return user, password_path(user)


def _new_link(purpose: str, user: User | None) -> str:
    if user:
        check_active(user)
    secret, now = secrets.token_urlsafe(32), timezone.now()
    Link.objects.filter(expires__lt=now).delete()
    Link.objects.create(purpose=purpose, user=user, hash=digest(secret), expires=now + timedelta(LINK_DAYS))
    # The path is hard-coded, because reverse() would import every page into the commands that print a link.
    return f"/welcome/{purpose}/{secret}/"


def find_link(purpose: str, secret: str) -> Link:
    link = Link.objects.filter(purpose=purpose, hash=digest(secret), expires__gt=timezone.now()).first()
    if not link or (purpose == Link.Purpose.SETUP and not needs_setup()):
        raise NotFound(INVALID_LINK)
    return link


def _mark_used(link: Link) -> None:
    deleted, _ = Link.objects.filter(purpose=link.purpose, user=link.user).delete()
    if not deleted:
        raise NotFound(INVALID_LINK)


@transaction.atomic
def use_setup_link(secret: str, name: str, password: str) -> User:
    _mark_used(find_link(Link.Purpose.SETUP, secret))
    return create_user(name, Role.ADMIN, password)


@transaction.atomic
def use_password_link(secret: str, password: str) -> User:
    link = find_link(Link.Purpose.PASSWORD, secret)
    assert link.user
    _mark_used(link)
    set_password(link.user, password)
    return link.user


@transaction.atomic
def use_login_link(secret: str) -> User:
    link = find_link(Link.Purpose.LOGIN, secret)
    assert link.user
    _mark_used(link)
    return link.user
