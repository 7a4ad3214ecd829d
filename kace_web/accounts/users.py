"""Creates users, and changes their passwords, roles and active state."""

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from kace_web.models import Role, User
from solver.engine.text import clean, clean_name
from solver.errors import InvalidInput, NotFound


def stored_name(name: str) -> str:
    """The name as its user spells it, whatever its case. An unknown name comes back in lower case."""
    name = User.normalize_username(clean(name))
    # Compared here, because SQLite ignores case only in ASCII.
    names = list(User.objects.order_by("pk").values_list("username", flat=True))
    alike = (each for each in names if each.casefold() == name.casefold())
    return name if name in names else next(alike, name.casefold())


def find_user(name: str) -> User:
    user = User.objects.filter(username=stored_name(name)).first()
    if not user:
        raise NotFound(f'There is no user "{clean(name)}". Check the spelling.')
    return user


def create_user(name: str, role: str, password: str | None = None) -> User:
    """A user created without a password must first set one through `links.password_path`."""
    name = User.normalize_username(clean_name(name, "user"))
    if not User.username_validator.regex.match(name):  # type: ignore[union-attr]
        raise InvalidInput("A user name may contain only letters, digits and @ . + - _")
    user = User(username=name, role=_checked_role(role))
    _validate_and_set_password(user, password)
    taken = InvalidInput(f'There is already a user "{name}". Choose another name.')
    try:
        with transaction.atomic():
            if User.objects.filter(username=stored_name(name)).exists():
                raise taken
            user.save()
    except IntegrityError as error:
        raise taken from error
    return user


def set_password(user: User, password: str | None) -> None:
    """Also logs out the user's sessions and deletes their unused links. API tokens keep working."""
    _validate_and_set_password(user, password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        user.links.all().delete()


@transaction.atomic
def reset_password(user: User, password: str | None) -> None:
    """Replaces a lost or leaked password. Whoever knew it may have made API tokens, so they end too."""
    if user.has_usable_password():
        _revoke_tokens(user)
    set_password(user, password)


@transaction.atomic
def set_role(user: User, role: str) -> None:
    if _checked_role(role) != Role.ADMIN:
        _check_not_last_admin(user)
    user.role = role
    user.save(update_fields=["role"])


@transaction.atomic
def set_active(user: User, active: bool) -> None:
    """Deactivating blocks login, ends sessions, deletes links and revokes tokens. History is kept."""
    if not active:
        _check_not_last_admin(user)
        user.links.all().delete()
        _revoke_tokens(user)
    if user.is_active != active:
        _end_sessions(user)
    user.is_active = active
    user.save(update_fields=["is_active"])


def _revoke_tokens(user: User) -> None:
    user.tokens.filter(revoked=None).update(revoked=timezone.now())


def _end_sessions(user: User) -> None:
    own = [each.pk for each in Session.objects.all() if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=own).delete()


def needs_setup() -> bool:
    return not _active_admins().exists()


def check_active(user: User) -> None:
    if not user.is_active:
        raise InvalidInput(f"{user.username} is deactivated. Reactivate the account first.")


def _checked_role(role: str) -> str:
    if role not in Role.values:
        raise InvalidInput(f"The role must be one of: {', '.join(Role.values)}.")
    return role


def _validate_and_set_password(user: User, password: str | None) -> None:
    if password is not None:
        if clean(password) != password:
            raise InvalidInput("The password contains a character that cannot be typed. Choose another.")
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise InvalidInput(" ".join(error.messages)) from error
    user.set_password(password)


def _active_admins() -> QuerySet[User]:
    return User.objects.filter(role=Role.ADMIN, is_active=True)


def _check_not_last_admin(user: User) -> None:
    # Locked, so that two admins cannot demote each other at the same moment.
    admins = list(_active_admins().select_for_update().order_by("pk"))
    if user in admins and not any(admin != user and admin.has_usable_password() for admin in admins):
        raise InvalidInput(
            f"{user.username} is the last admin who can log in. Make someone else an admin first."
        )
