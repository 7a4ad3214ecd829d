import json
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from kace_web.accounts import links, tokens
from kace_web.accounts.users import create_user, find_user, set_active, set_role
from kace_web.models import Link, User
from solver.errors import InvalidInput, NotFound
from tests.conftest import PASSWORD

pytestmark = pytest.mark.django_db
NEW = {"password": "another fine one", "again": "another fine one"}


def logged_in(client):
    return client.get("/account/").status_code == 200


def test_only_the_printed_link_creates_the_first_admin_and_only_once(client):
    assert "link that the server printed" in client.get("/login/").text
    first, second = links.setup_path(), links.setup_path()
    assert client.post("/welcome/setup/guess/", {"username": "eve", **NEW}).status_code == 404
    assert "too short" in client.post(first, {"username": "ada", "password": "x", "again": "x"}).text
    client.post(first, {"username": "ada", **NEW})
    assert logged_in(client)
    assert Client().post(second, {"username": "eve", **NEW}).status_code == 404
    assert list(User.objects.values_list("username", "role")) == [("ada", "admin")]
    assert links.setup_path() is None


def test_an_invitation_works_once(client, client_for):
    admin = client_for("admin")
    link = admin.post("/users/", {"name": "emmy", "role": "reviewer"}, follow=True).context["link"]
    assert link in admin.get("/users/").text
    client.post(link, NEW)
    assert logged_in(client)
    assert find_user("emmy").role == "reviewer"
    assert Client().get(link).status_code == 404
    assert link not in admin.get("/users/").text


def test_one_who_logged_in_by_link_is_not_invited_and_is_told_when_the_login_ends(client, users, settings):
    person, _ = links.invite("emmy", "viewer")
    assert "login has ended" not in client.get("/trees/", follow=True).text
    client.get(links.login_path(person))
    assert find_user("emmy").state == "active"
    del client.cookies[settings.SESSION_COOKIE_NAME]
    assert "login has ended" in client.get("/trees/", follow=True).text


def test_a_reset_replaces_older_links_and_ends_old_logins(client, client_for, users):
    admin, viewer = client_for("admin"), client_for("viewer")
    old, new = (
        admin.post(f"/users/{users['viewer'].pk}/link/", follow=True).context["link"] for _ in range(2)
    )
    assert client.get(old).status_code == 404
    client.post(new, NEW)
    assert logged_in(client)
    assert not logged_in(viewer)


def test_a_login_link_works_once_and_expires(client, users):
    link = links.login_path(users["viewer"])
    client.get(link)
    assert logged_in(client)
    assert Client().get(link).status_code == 404
    link = links.login_path(users["viewer"])
    Link.objects.update(expires=timezone.now() - timedelta(seconds=1))
    assert Client().get(link).status_code == 404


def test_deactivating_closes_every_way_in(client_for, users):
    user, viewer = users["viewer"], client_for("viewer")
    link, token = links.password_path(user), tokens.create_token(user, "ci")
    client_for("admin").post(f"/users/{user.pk}/deactivate/")
    assert not logged_in(viewer)
    assert tokens.user_for_token(token) is None
    assert Client().get(link).status_code == 404
    assert "do not match" in Client().post("/login/", {"username": "viewer", "password": PASSWORD}).text


def test_a_reset_revokes_the_tokens_of_the_old_password(client_for, users):
    people = [users["viewer"], create_user("program", "viewer"), users["reviewer"]]
    raw, admin = [tokens.create_token(each) for each in people], client_for("admin")
    for person in people[:2]:
        admin.post(f"/users/{person.pk}/link/")
    assert client_for("reviewer").post("/account/", {"current": PASSWORD, **NEW}).status_code == 302
    assert [tokens.user_for_token(each) for each in raw] == [None, *people[1:]]


def test_the_last_admin_who_can_log_in_stays(users):
    links.invite("invited", "admin")
    with pytest.raises(InvalidInput, match="last admin"):
        set_role(users["admin"], "viewer")
    with pytest.raises(InvalidInput, match="last admin"):
        set_active(users["admin"], False)
    set_role(users["viewer"], "admin")
    set_role(users["admin"], "viewer")
    assert find_user("admin").role == "viewer"


@pytest.mark.parametrize(
    ("name", "role", "password", "cause"),
    [
        ("Admin", "viewer", None, "already"),
        ("<b>", "viewer", None, "only letters"),
        ("emmy", "owner", None, "role must be"),
        ("emmy", "viewer", "password", "too common"),
        ("emmy", "viewer", "", "too short"),
    ],
)
def test_a_bad_user_is_refused(users, name, role, password, cause):
    with pytest.raises(InvalidInput, match=cause):
        create_user(name, role, password)


def test_a_viewer_changes_their_password(client_for):
    viewer = client_for("viewer")
    assert "not your current password" in viewer.post("/account/", {"current": "wrong", **NEW}).text
    viewer.post("/account/", {"current": PASSWORD, **NEW})
    assert find_user("viewer").check_password(NEW["password"])
    assert logged_in(viewer)


def test_a_token_is_shown_once_and_revoked_by_its_owner_alone(client_for, users):
    viewer = client_for("viewer")
    raw = viewer.post("/account/tokens/", {"name": "ci"}, follow=True).context["new_token"]
    token = users["viewer"].tokens.get()
    assert raw not in viewer.get("/account/").text + token.hash
    with pytest.raises(NotFound):
        tokens.revoke_token(users["reviewer"], token.pk)
    assert tokens.user_for_token(raw) == users["viewer"]
    tokens.create_token(users["viewer"], "another")
    viewer.post(f"/account/tokens/{token.pk}/revoke/")
    assert tokens.user_for_token(raw) is None


@pytest.mark.django_db(transaction=True)
def test_the_user_command(kace, client):
    kace("user", "add", "ada", "--role", "admin", "--password-stdin", stdin=f"{PASSWORD}\n")
    assert tokens.user_for_token(kace("user", "token", "ada").stdout.strip()).username == "ada"
    link = kace("user", "add", "emmy", "--role", "viewer", stdin="").stdout.split()[-1]
    assert "emmy" in client.get(link).text
    listed = json.loads(kace("user", "list", "--json").stdout)
    assert [user["state"] for user in listed] == ["active", "invited"]
