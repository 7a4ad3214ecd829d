"""Requests every page as every role, on real rows, and checks the exact status."""

from django.test import Client

from kace_web.pages.urls import urlpatterns
from tests.kace_web import access
from tests.kace_web.access import ADMIN, ANONYMOUS, REVIEWER, VIEWER

TO_LOGIN = "redirect to the login"
# For GET and then POST: the lowest role that is allowed, and the status that it and higher roles get.
# A POST has no body, so a form comes back with its errors (200) or is rejected (400, 404).
PAGES = {
    "": ((VIEWER, 200), (REVIEWER, 405)),
    "endpoints/": ((VIEWER, 200), (REVIEWER, 405)),
    "endpoints/new/": ((ADMIN, 200), (ADMIN, 200)),
    "endpoints/<int:pk>/": ((ADMIN, 200), (ADMIN, 200)),
    "endpoints/<int:pk>/delete/": ((ADMIN, 405), (ADMIN, 409)),
    "healthz": ((ANONYMOUS, 200), (ANONYMOUS, 200)),
    "storage/": ((ADMIN, 200), (ADMIN, 200)),
    "jobs/<int:pk>/delete/": ((ADMIN, 200), (ADMIN, 409)),
    "trees/<int:pk>/archive/": ((VIEWER, 405), (REVIEWER, 302)),
    "datasets/<int:pk>/archive/": ((VIEWER, 405), (REVIEWER, 302)),
    "playground/": ((VIEWER, 200), (REVIEWER, 405)),
    "playground/solve/": ((VIEWER, 405), (REVIEWER, 400)),
    "playground/keep/": ((VIEWER, 405), (REVIEWER, 400)),
    "logout/": ((ANONYMOUS, 405), (ANONYMOUS, 302)),
    "welcome/setup/<slug:secret>/": ((ANONYMOUS, 404), (ANONYMOUS, 404)),
    "welcome/password/<slug:secret>/": ((ANONYMOUS, 200), (ANONYMOUS, 200)),
    "welcome/login/<slug:secret>/": ((ANONYMOUS, 302), (ANONYMOUS, 405)),
    "login/": ((ANONYMOUS, 302), (ANONYMOUS, 200)),
    "account/": ((VIEWER, 200), (VIEWER, 200)),
    "account/tokens/": ((VIEWER, 302), (VIEWER, 302)),
    "account/tokens/<int:pk>/revoke/": ((VIEWER, 405), (VIEWER, 302)),
    "users/": ((ADMIN, 200), (ADMIN, 200)),
    "users/<int:pk>/link/": ((ADMIN, 302), (ADMIN, 302)),
    "users/<int:pk>/role/": ((ADMIN, 405), (ADMIN, 400)),
    "users/<int:pk>/deactivate/": ((ADMIN, 405), (ADMIN, 302)),
    "users/<int:pk>/reactivate/": ((ADMIN, 405), (ADMIN, 302)),
    "trees/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/block/": ((VIEWER, 200), (REVIEWER, 405)),
    "versions/<int:pk>/export/": ((VIEWER, 200), (REVIEWER, 405)),
    "export.schema.json": ((ANONYMOUS, 200), (ANONYMOUS, 405)),
    "trees/import/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/import/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/suggest/": ((VIEWER, 405), (REVIEWER, 404)),
    "datasets/<int:pk>/grading/": ((VIEWER, 200), (REVIEWER, 200)),
    "trees/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/settings/": ((VIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/activity/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/undo-round/": ((VIEWER, 405), (REVIEWER, 400)),
    "trees/<int:pk>/domains/new/": ((VIEWER, 405), (REVIEWER, 400)),
    "trees/<int:pk>/domains/merge/": ((VIEWER, 405), (REVIEWER, 404)),
    "trees/<int:pk>/settings/revert/": ((VIEWER, 405), (REVIEWER, 404)),
    "domains/<int:pk>/move/": ((VIEWER, 405), (REVIEWER, 400)),
    "decisions/<int:pk>/undo/": ((VIEWER, 405), (REVIEWER, 302)),
    "proposals/<int:pk>/presence/": ((VIEWER, 405), (REVIEWER, 200)),
    "domains/<int:pk>/rename/": ((VIEWER, 405), (REVIEWER, 400)),
    "trees/<int:pk>/versions/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/versions/new/": ((REVIEWER, 200), (REVIEWER, 302)),
    "trees/<int:pk>/versions/diff/": ((VIEWER, 200), (REVIEWER, 405)),
    "versions/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "versions/<int:pk>/label/": ((VIEWER, 405), (REVIEWER, 200)),
    "versions/<int:pk>/fork/": ((VIEWER, 405), (REVIEWER, 200)),
    "versions/<int:pk>/restore/": ((VIEWER, 405), (REVIEWER, 302)),
    "trees/<int:pk>/cards/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/cards/preview/": ((VIEWER, 405), (REVIEWER, 200)),
    "cards/<int:pk>/edit/": ((REVIEWER, 200), (REVIEWER, 200)),
    "cards/<int:pk>/merge/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/cards/": ((VIEWER, 200), (REVIEWER, 405)),
    "cards/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "cards/<int:pk>/change/": ((VIEWER, 405), (REVIEWER, 400)),
    "cards/<int:pk>/comment/": ((VIEWER, 405), (REVIEWER, 400)),
    "trees/<int:pk>/review/": ((VIEWER, 200), (REVIEWER, 405)),
    "proposals/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "proposals/<int:pk>/decide/": ((VIEWER, 405), (REVIEWER, 400)),
    "proposals/<int:pk>/replaceable/": ((VIEWER, 200), (REVIEWER, 405)),
    "traces/<int:pk>/evidence/": ((VIEWER, 200), (REVIEWER, 405)),
    "attempts/<int:pk>/text/": ((VIEWER, 200), (REVIEWER, 405)),
    "rounds/<int:pk>/method/": ((VIEWER, 405), (REVIEWER, 400)),
    "rounds/<int:pk>/continue/": ((VIEWER, 405), (REVIEWER, 302)),
    "trees/<int:pk>/proposals/": ((VIEWER, 200), (REVIEWER, 400)),
    "datasets/import/": ((REVIEWER, 200), (REVIEWER, 200)),
    "datasets/import/<slug:token>/result/": ((VIEWER, 302), (REVIEWER, 405)),
    "datasets/import/<slug:token>/": ((REVIEWER, 200), (REVIEWER, 200)),
    "datasets/import/<slug:token>/discard/": ((VIEWER, 405), (REVIEWER, 302)),
    "datasets/": ((VIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/": ((VIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/duplicates/": ((VIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/suspected/": ((VIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/sources/": ((VIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/sources/<int:number>/undo/": ((VIEWER, 405), (REVIEWER, 400)),
    "datasets/<int:pk>/split/": ((REVIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/export/": ((VIEWER, 200), (REVIEWER, 200)),
    "datasets/<int:pk>/delete/": ((VIEWER, 405), (REVIEWER, 400)),
    "datasets/skipped/<int:number>/": ((VIEWER, 200), (REVIEWER, 200)),
    "problems/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "problems/<int:pk>/": ((VIEWER, 200), (REVIEWER, 200)),
    "problems/<int:pk>/exclude/": ((VIEWER, 405), (REVIEWER, 302)),
    "rounds/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "evaluations/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "reproductions/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "comparisons/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trials/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/effects/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/effects/new/": ((REVIEWER, 200), (REVIEWER, 200)),
    "jobs/": ((VIEWER, 200), (REVIEWER, 405)),
    "jobs/<int:pk>/": ((VIEWER, 200), (REVIEWER, 302)),
    "jobs/<int:pk>/control/": ((VIEWER, 405), (REVIEWER, 400)),
    "jobs/<int:pk>/progress/": ((VIEWER, 200), (REVIEWER, 405)),
    "jobs/<int:pk>/table/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/rounds/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/rounds/freeze/": ((VIEWER, 405), (REVIEWER, 400)),
    "rounds/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "consultations/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "runs/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "runs/<int:pk>/export/": ((VIEWER, 200), (REVIEWER, 405)),
    "traces/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "traces/<int:pk>/arriving/": ((VIEWER, 200), (REVIEWER, 405)),
    "attempts/<int:pk>/prompt/": ((VIEWER, 200), (REVIEWER, 405)),
    "attempts/<int:pk>/reply/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/labels/<str:name>/": ((VIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/labels/<str:name>/move/": ((REVIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/labels/<str:name>/rollback/": ((VIEWER, 405), (REVIEWER, 302)),
    "trees/<int:pk>/labels/<str:name>/end-candidate/": ((VIEWER, 405), (REVIEWER, 302)),
    "trees/<int:pk>/labels/<str:name>/key/": ((VIEWER, 405), (REVIEWER, 302)),
    "traffic/": ((VIEWER, 200), (REVIEWER, 405)),
    "requests/": ((VIEWER, 200), (REVIEWER, 405)),
    "requests/<int:pk>/": ((VIEWER, 200), (REVIEWER, 405)),
    "requests/<int:pk>/erase/": ((VIEWER, 405), (REVIEWER, 302)),
    "requests/<int:pk>/decide/": ((VIEWER, 405), (REVIEWER, 200)),
    "keys/": ((VIEWER, 200), (REVIEWER, 200)),
    "keys/<int:pk>/": ((REVIEWER, 200), (REVIEWER, 302)),
    "keys/<int:pk>/revoke/": ((VIEWER, 405), (REVIEWER, 302)),
    "trees/<int:pk>/inbox/": ((VIEWER, 200), (REVIEWER, 200)),
    "trees/<int:pk>/inbox/estimate/": ((VIEWER, 200), (REVIEWER, 405)),
    "trees/<int:pk>/inbox/round/": ((VIEWER, 405), (REVIEWER, 409)),
}
QUERIES = {"cards/<int:pk>/merge/": "?with={other_card}", "trials/new/": "?card={cards}"}


def expected_status(role, method, route):
    needed, status = PAGES[route][("GET", "POST").index(method)]
    if (role, route) == (ANONYMOUS, "login/"):
        return 200
    if route == "logout/" and method == "POST":
        return TO_LOGIN
    if access.allows(role, needed):
        return status
    return TO_LOGIN if role == ANONYMOUS else 403


def actual_status(client, method, route, ids):
    if route == "jobs/<int:pk>/table/":
        ids = ids | {"jobs": ids["comparison"]}
    address = "/" + access.fill(route, ids) + QUERIES.get(route, "").format(**ids)
    response = access.send_and_roll_back(client, method, address)
    return TO_LOGIN if response.get("Location", "").startswith("/login/") else response.status_code


def test_every_page_is_listed():
    assert {str(pattern.pattern) for pattern in urlpatterns} == PAGES.keys()


def test_each_role_gets_the_listed_status_from_every_page(users, client_for):
    access.build_workspace()
    actual, expected = {}, {}
    for role in access.ROLES:
        client = Client() if role == ANONYMOUS else client_for(role)
        ids = access.row_ids(users.get(role)) | {"setup": "no-link-once-an-admin-exists"}
        for route in PAGES:
            for method in ("GET", "POST"):
                actual[role, method, route] = actual_status(client, method, route, ids)
                expected[role, method, route] = expected_status(role, method, route)
    assert actual == expected
