"""Walks every page's URL, so that a new page cannot be left open by accident."""

import re

from kace_web.pages.urls import urlpatterns

PUBLIC = re.compile(r"/(login/|logout/|welcome/|healthz|export.schema.json|api/|v1/)")
ADMINS_ONLY = re.compile(r"/users/")
ADDRESSES = [
    address
    for pattern in urlpatterns
    if not PUBLIC.match(address := "/" + re.sub(r"<[^>]*>", "1", str(pattern.pattern)))
]


def test_a_stranger_is_sent_to_the_login(client, db):
    assert "/account/" in ADDRESSES
    for address in ADDRESSES:
        for response in (client.get(address), client.post(address)):
            assert response.get("Location", "").startswith("/login/"), address


def test_a_viewer_changes_nothing_but_their_own_account(client_for):
    viewer = client_for("viewer")
    allowed = [address for address in ADDRESSES if viewer.post(address).status_code != 403]
    assert [address for address in allowed if not address.startswith("/account/")] == []


def test_a_reviewer_opens_every_page_without_an_error_except_those_of_admins(client_for):
    reviewer = client_for("reviewer")
    for address in ADDRESSES:
        expected = {403} if ADMINS_ONLY.match(address) else {200, 302, 400, 403, 404, 405}
        assert reviewer.get(address).status_code in expected, address
