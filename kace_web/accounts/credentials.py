"""Users, their one-time links and their API tokens."""

import secrets
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from kace_web.models import Link, Role, Token, User
from solver.engine.text import clean, clean_name, digest
from solver.errors import InvalidInput, NotFound

LINK_DAYS = 7
SPENT_LINK = "This link has been used, replaced or left too long. Ask for a new one."


def find_user(name: str) -> User:
    user = User.objects.filter(username=User.normalize_username(clean(name))).first()
    if not user:
        raise NotFound(f'There is no user "{clean(name)}".')
    return user


def create_user(name: str, role: str, password: str | None = None) -> User:
    """Without a password, the user cannot log in before following a `password_path`."""
    name = User.normalize_username(clean_name(name, "user"))
    if not User.username_validator.regex.match(name):  # type: ignore[union-attr]
        raise InvalidInput("A user name may hold only letters, digits and @ . + - _")
    user = User(username=name, role=_checked_role(role))
    _give_password(user, password)
    taken = InvalidInput(f'There is already a user "{name}".')
    try:
        with transaction.atomic():
            if User.objects.filter(username__iexact=name).exists():
                raise taken
            user.save()
    except IntegrityError as error:
        raise taken from error
    return user


def set_password(user: User, password: str) -> None:
    """Ends the user's logins and unused links. API tokens stay."""
    _give_password(user, password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        user.links.all().delete()


@transaction.atomic
def set_role(user: User, role: str) -> None:
    if _checked_role(role) != Role.ADMIN:
        _keep_an_admin_besides(user)
    user.role = role
    user.save(update_fields=["role"])


@transaction.atomic
def set_active(user: User, active: bool) -> None:
    """A deactivated user keeps their place in the history, but no way in."""
    if not active:
        _keep_an_admin_besides(user)
        user.links.all().delete()
        user.tokens.filter(revoked=None).update(revoked=timezone.now())
    user.is_active = active
    user.save(update_fields=["is_active"])


def _checked_role(role: str) -> str:
    if role not in Role.values:
        raise InvalidInput(f"The role must be one of: {', '.join(Role.values)}.")
    return role


def _give_password(user: User, password: str | None) -> None:
    if password is not None:
        if clean(password) != password:
            raise InvalidInput("The password holds a character that cannot be typed.")
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise InvalidInput(" ".join(error.messages)) from error
    user.set_password(password)


def _check_active(user: User) -> None:
    if not user.is_active:
        raise InvalidInput(f"{user.username} is deactivated. Reactivate the account first.")


def _admins() -> QuerySet[User]:
    return User.objects.filter(role=Role.ADMIN, is_active=True)


def _keep_an_admin_besides(user: User) -> None:
    # Locked, so that two admins cannot demote each other at the same moment.
    admins = list(_admins().select_for_update().order_by("pk"))
    if user in admins and not any(admin != user and admin.has_usable_password() for admin in admins):
        raise InvalidInput(
            f"{user.username} is the last admin who can log in. Make someone else an admin first."
        )


def needs_setup() -> bool:
    return not _admins().exists()


def setup_path() -> str | None:
    """The one-time link that creates the first admin, or None once there is one."""
    return _new_link(Link.Purpose.SETUP, None) if needs_setup() else None


def login_path(user: User) -> str:
    """A link that logs the user in, once."""
    return _new_link(Link.Purpose.LOGIN, user)


@transaction.atomic
def password_path(user: User) -> str:
    """A link at which the user chooses a password. It replaces any earlier one."""
    user.links.filter(purpose=Link.Purpose.PASSWORD).delete()
    return _new_link(Link.Purpose.PASSWORD, user)


@transaction.atomic
def invite(name: str, role: str) -> tuple[User, str]:
    user = create_user(name, role)
    return user, password_path(user)


def _new_link(purpose: str, user: User | None) -> str:
    if user:
        _check_active(user)
    secret, now = secrets.token_urlsafe(32), timezone.now()
    Link.objects.filter(expires__lt=now).delete()
    Link.objects.create(purpose=purpose, user=user, hash=digest(secret), expires=now + timedelta(LINK_DAYS))
    # Written out, because reverse() would import every page into the commands that print a link.
    return f"/welcome/{purpose}/{secret}/"


def find_link(purpose: str, secret: str) -> Link:
    link = Link.objects.filter(purpose=purpose, hash=digest(secret), expires__gt=timezone.now()).first()
    if not link or (purpose == Link.Purpose.SETUP and not needs_setup()):
        raise NotFound(SPENT_LINK)
    return link


def _spend(link: Link) -> None:
    deleted, _ = Link.objects.filter(purpose=link.purpose, user=link.user).delete()
    if not deleted:
        raise NotFound(SPENT_LINK)


@transaction.atomic
def use_setup_link(secret: str, name: str, password: str) -> User:
    _spend(find_link(Link.Purpose.SETUP, secret))
    return create_user(name, Role.ADMIN, password)


@transaction.atomic
def use_password_link(secret: str, password: str) -> User:
    link = find_link(Link.Purpose.PASSWORD, secret)
    assert link.user
    _spend(link)
    set_password(link.user, password)
    return link.user


@transaction.atomic
def use_login_link(secret: str) -> User:
    link = find_link(Link.Purpose.LOGIN, secret)
    assert link.user
    _spend(link)
    return link.user


def create_token(user: User, name: str = "") -> str:
    """Returns the token itself, which nothing can show again."""
    _check_active(user)
    raw = f"kace_{secrets.token_urlsafe(32)}"
    user.tokens.create(name=clean_name(name, "token") if name.strip() else "", hash=digest(raw))
    return raw


def user_for_token(raw: str) -> User | None:
    return User.objects.filter(is_active=True, tokens__hash=digest(raw), tokens__revoked=None).first()


def revoke_token(user: User, token_id: int) -> None:
    tokens = Token.objects.filter(user=user, pk=token_id)
    if not tokens.exists():
        raise NotFound("You have no such token.")
    tokens.filter(revoked=None).update(revoked=timezone.now())
