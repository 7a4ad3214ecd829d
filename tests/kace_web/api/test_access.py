"""Tokens, logins, user management and API keys. test_every_operation.py checks the roles."""

import re

import pytest
from django.test import Client

from kace_web.accounts import tokens
from kace_web.accounts.users import find_user
from tests.kace_web.api.caller import Caller, operations


def statuses(client):
    return {
        (method, path): client.generic(method.upper(), re.sub(r"{\w+}", "99999", path)).status_code
        for method, path, _ in operations()
    }


@pytest.mark.parametrize("header", ["", "Bearer kace_unknown", "Basic YWRtaW46YWRtaW4="])
def test_a_stranger_gets_nothing(db, header):
    client = Client(headers={"Authorization": header})
    assert set(statuses(client).values()) == {401}
    for address in ("/api/", "/api/schema/"):
        assert client.get(address)["WWW-Authenticate"] == "Bearer"
    assert client.get("/api/docs/").url == "/login/?next=/api/docs/"


def test_a_login_works_but_changes_need_its_csrf_token(users, settings):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(users["reviewer"])
    assert browser.get("/api/account/").json()["name"] == "reviewer"
    assert browser.post("/api/trees/", {"name": "a"}, "application/json").status_code == 403
    browser.get("/api/docs/")
    headers = {"X-CSRFToken": browser.cookies[settings.CSRF_COOKIE_NAME].value}
    assert browser.post("/api/trees/", {"name": "a"}, "application/json", headers=headers).status_code == 201


def test_a_token_is_shown_once_and_only_its_owner_revokes_it(caller_for, api):
    viewer = caller_for("viewer")
    issued = viewer.post("tokens/", name="notebook")
    assert Caller(issued["token"]).get("account/")["role"] == "viewer"
    assert issued["token"] not in str(viewer.all("tokens/"))
    api.post(f"tokens/{issued['id']}/revoke/", 404)
    assert viewer.post(f"tokens/{issued['id']}/revoke/")["revoked"]
    Caller(issued["token"]).get("account/", 401)


def test_an_admin_invites_promotes_and_deactivates(api, users, client):
    invited = api.post("users/", name="ada", role="viewer")
    address, ada = (
        f"users/{invited['user']['id']}/",
        Caller(tokens.create_token(find_user("ada"))),
    )
    renewed = api.post(f"{address}link/")
    assert [client.get(each["link"]).status_code for each in (invited, renewed)] == [404, 200]
    ada.post("trees/", 403, name="a")
    api.patch(address, role="reviewer")
    ada.post("trees/", name="a")
    assert api.patch(address, active=False)["state"] == "deactivated"
    ada.get("trees/", 401)
    assert "last admin" in api.patch(f"users/{users['admin'].pk}/", 400, role="viewer")["detail"]


def test_a_key_never_comes_back_and_goes_only_to_its_own_url(api, model):
    settings = {"name": "model", "base_url": model.url, "model": "simulated", "api_key": "sk-secret"}
    assert api.post("endpoints/test/", **settings)["ok"] and not api.all("endpoints/")
    created = api.post("endpoints/", **settings)
    api.post("endpoints/", 409, **settings)
    address = f"endpoints/{created['id']}/"
    changed = api.patch(address, concurrency=2, temperature=None)
    assert (changed["has_key"], changed["temperature"], changed["epoch"]) == (True, None, 1)
    assert "secret" not in str([created, changed, api.post(f"{address}test/"), api.all("endpoints/")])
    assert model.headers[-1]["Authorization"] == "Bearer sk-secret"
    moved = api.patch(address, base_url=f"{model.url}/moved", same_model=True)
    assert (moved["has_key"], moved["epoch"]) == (False, 1)
