"""Checks passwords with a rate limit. Attempts are counted in the database, which all processes share."""

from datetime import timedelta

from django.contrib.auth import authenticate
from django.utils import timezone

from kace_web.accounts.users import stored_name
from kace_web.models import LoginAttempt, User
from solver.engine.text import clean, digest
from solver.errors import InvalidInput

WINDOW_MINUTES = 5
MAX_TRIES_PER_CLIENT = 5
MAX_TRIES_PER_NAME = 25


class TooManyTries(InvalidInput):
    pass


def check_password(name: str, password: str, client: str, *, trusted: bool = False) -> User | None:
    """`client` is an IP address or, if `trusted`, the id of a browser that has logged in as this user.

    Each user name has its own limit. A trusted browser has a separate one, so others cannot lock it out.
    """
    name = stored_name(name)
    LoginAttempt.objects.filter(created__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    # Insert before counting, so that concurrent attempts count each other.
    attempt = LoginAttempt.objects.create(
        name_key=digest([name, client if trusted else None]), source_key=digest(client)
    )
    for_name = LoginAttempt.objects.filter(name_key=attempt.name_key)
    from_client = for_name.filter(source_key=attempt.source_key)
    if from_client.count() > MAX_TRIES_PER_CLIENT or for_name.count() > MAX_TRIES_PER_NAME:
        attempt.delete()
        raise TooManyTries(f"Too many wrong passwords. Try again in {WINDOW_MINUTES} minutes.")
    user = authenticate(username=name, password=clean(password))
    if user:
        from_client.delete()
    return user
