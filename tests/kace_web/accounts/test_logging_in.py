from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from kace_web.accounts import passwords
from kace_web.models import LoginAttempt
from tests.conftest import PASSWORD

pytestmark = pytest.mark.usefixtures("users")


def log_in(client, name="admin", password=PASSWORD, **request):
    return client.post("/login/", {"username": name, "password": password}, **request)


def test_guessing_is_stopped_for_a_few_minutes_and_for_that_name_alone(client):
    assert [log_in(client, password="guess").status_code for _ in range(6)] == [200] * 5 + [429]
    assert log_in(client).status_code == 429
    assert log_in(Client(), "viewer").status_code == 302
    assert log_in(Client(), REMOTE_ADDR="192.0.2.1").status_code == 302
    LoginAttempt.objects.update(created=timezone.now() - timedelta(minutes=6))
    assert log_in(client).status_code == 302


def test_strangers_at_many_addresses_cannot_lock_out_the_owners_browser(client):
    log_in(client)
    client.post("/logout/")
    for number in range(passwords.MAX_TRIES_PER_NAME):
        passwords.check_password("admin", "guess", f"192.0.2.{number}")
    assert log_in(Client()).status_code == 429
    assert log_in(client).status_code == 302


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/users/?page=2", "/users/?page=2"), ("//elsewhere.example", "/"), ("javascript:a", "/"), ("/\n", "/")],
)
def test_a_login_leads_only_to_our_own_pages(client, wanted, reached):
    assert log_in(client, query_params={"next": wanted}).url == reached
