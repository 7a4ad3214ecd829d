"""Checks passwords, a few tries at a time. The count is in the database, so it holds across processes."""

from datetime import timedelta

from django.contrib.auth import authenticate
from django.utils import timezone

from kace_web.models import LoginAttempt, User
from solver.engine.text import clean, digest
from solver.errors import InvalidInput

WINDOW_MINUTES = 5
TRIES_FROM_ONE_SOURCE = 5
TRIES_FROM_ALL_STRANGERS = 25


class TooManyTries(InvalidInput):
    pass


def check_password(name: str, password: str, source: str, *, trusted: bool = False) -> User | None:
    """`source` is a network address or, if `trusted`, a browser that has logged in as this user before.

    Each name has its own count, and a trusted browser has one apart, which no stranger can use up.
    """
    name = User.normalize_username(clean(name))
    LoginAttempt.objects.filter(created__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    # Recorded before it is counted, so that tries sent at the same moment see each other.
    attempt = LoginAttempt.objects.create(
        name_key=digest([name, source if trusted else None]), source_key=digest(source)
    )
    for_name = LoginAttempt.objects.filter(name_key=attempt.name_key)
    from_source = for_name.filter(source_key=attempt.source_key)
    if from_source.count() > TRIES_FROM_ONE_SOURCE or for_name.count() > TRIES_FROM_ALL_STRANGERS:
        attempt.delete()
        raise TooManyTries(f"Too many wrong passwords. Try again in {WINDOW_MINUTES} minutes.")
    user = authenticate(username=name, password=clean(password))
    if user:
        from_source.delete()
    return user
