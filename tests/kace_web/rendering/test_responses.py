import re

import pytest
from django.templatetags.static import static
from django.test import Client

pytestmark = pytest.mark.usefixtures("gallery", "db")
HTMX = {"HX-Request": "true"}


def test_viewers_read_reviewers_change_and_admins_manage(client, client_for):
    assert client.get("/gallery/?a=1").url == "/login/?next=/gallery/%3Fa%3D1"
    assert client.get("/api/gallery/").text == "reached"
    statuses = {}
    for role in ("viewer", "reviewer", "admin"):
        user = client_for(role)
        responses = user.get("/gallery/"), user.post("/gallery/count/"), user.get("/users/")
        statuses[role] = [response.status_code for response in responses]
    assert statuses == {"viewer": [200, 403, 403], "reviewer": [200, 204, 403], "admin": [200, 204, 200]}


@pytest.mark.parametrize(("error", "status"), [("InvalidInput", 400), ("NotFound", 404), ("Conflict", 409)])
def test_an_uncaught_refusal_is_explained(client_for, error, status):
    client = client_for("reviewer")
    page, toast = (client.get(f"/gallery/raise/{error}/", headers=headers) for headers in ({}, HTMX))
    assert page.status_code == toast.status_code == status
    assert "Card &lt;b&gt;7&lt;/b&gt; is gone." in page.text
    assert toast["Content-Type"].startswith("text/plain")


def test_a_refused_form_returns_to_its_page_but_never_to_another_site(client_for):
    def post_from(page):
        headers = {"Referer": page, "Host": "testserver"}
        return client_for("reviewer").post("/gallery/raise/InvalidInput/", headers=headers, follow=True)

    response = post_from("http://testserver/gallery/")
    assert response.redirect_chain == [("http://testserver/gallery/", 302)]
    assert "is gone." in response.text
    assert post_from("http://elsewhere.example/").status_code == 400


def test_every_kind_of_page_has_the_policy_and_the_demo_notice(client, client_for, settings):
    settings.KACE_DEMO = True
    viewer = client_for("viewer")
    viewer.raise_request_exception = False
    responses = [
        client.get("/login/"),
        client.get("/login/", headers={"Host": "unknown.example"}),
        Client(enforce_csrf_checks=True).post("/login/"),
        client.get("/nowhere/"),
        viewer.get("/gallery/raise/Bug/"),
    ]
    assert [response.status_code for response in responses] == [200, 400, 403, 404, 500]
    for response in responses:
        assert "The model is simulated, and its scores say nothing about real models." in response.text
        assert "default-src 'none'" in response["Content-Security-Policy"]
        assert "unsafe" not in response["Content-Security-Policy"]


def test_pagination_keeps_the_filters(client_for):
    assert (
        'rel="next" href="?tier=MS&amp;page=3"' in client_for("viewer").get("/gallery/?tier=MS&page=2").text
    )


def test_a_download_takes_any_name(client_for):
    response = client_for("viewer").get("/gallery/download/", {"name": '../代数"\r\n.csv'})
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''-%E4%BB%A3%E6%95%B0-.csv"
    assert b"".join(response.streaming_content).decode() == "aé"


def test_static_files_are_kept_only_under_their_fingerprint(client):
    address = static("kace/base.css")
    assert re.fullmatch(r"/static/kace/base\.css\?v=\w{12}", address)
    assert "immutable" in client.head(address)["Cache-Control"]
    assert client.head("/static/kace/base.css")["Cache-Control"] == "no-cache"
