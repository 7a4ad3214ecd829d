from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from kace_web.accounts import passwords
from kace_web.accounts import users as accounts
from kace_web.models import LoginAttempt
from solver.errors import InvalidInput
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


def test_a_name_ignores_case_and_its_spellings_share_one_limit(client):
    accounts.create_user("Émile", "viewer", PASSWORD)
    assert log_in(Client(), "éMILE").status_code == 302
    with pytest.raises(InvalidInput, match="already"):
        accounts.create_user("émile", "viewer")
    tries = [log_in(client, name, "guess").status_code for name in ["ADMIN", "Admin"] * 3]
    assert tries == [200] * 5 + [429]


@pytest.mark.parametrize("actions", [["deactivate", "reactivate"], ["link"]])
def test_old_sessions_end_for_good(client, client_for, actions):
    admin, viewer = client_for("admin"), accounts.find_user("viewer")
    log_in(client, "viewer")
    assert client.get("/account/").status_code == 200
    for action in actions:
        admin.post(f"/users/{viewer.pk}/{action}/")
    assert client.get("/account/").status_code == 302
    assert log_in(Client(), "viewer").status_code == (200 if actions == ["link"] else 302)


def test_an_admin_who_resets_their_own_password_sees_the_link(client_for):
    page = client_for("admin").post(f"/users/{accounts.find_user('admin').pk}/link/", follow=True)
    assert "/welcome/password/" in page.text


def test_a_printed_link_leads_to_the_address_that_is_served(settings, tmp_path, capsys):
    settings.KACE_HOME = tmp_path
    (tmp_path / "address").write_text("http://127.0.0.1:8123")
    call_command("user", "add", "grace", "--role", "viewer")
    assert "http://127.0.0.1:8123/welcome/password/" in capsys.readouterr().out
