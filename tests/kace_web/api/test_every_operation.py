"""Calls every API operation as every role, on real rows, and checks the exact status."""

from django.test import Client

from solver.models import Endpoint
from tests.kace_web import access
from tests.kace_web.access import ADMIN, ANONYMOUS, REVIEWER, VIEWER
from tests.kace_web.api.caller import operations

# For each method: the lowest role that is allowed, and the status that it and higher roles get.
# A request has no body, so an operation that needs one answers 400.
OPERATIONS = {
    "endpoints/": {"GET": (VIEWER, 200), "POST": (ADMIN, 400)},
    "endpoints/test/": {"POST": (ADMIN, 400)},
    "endpoints/{id}/": {"GET": (VIEWER, 200), "PATCH": (ADMIN, 200), "DELETE": (ADMIN, 409)},
    "endpoints/{id}/test/": {"POST": (ADMIN, 200)},
    "datasets/import/": {"POST": (REVIEWER, 400)},
    "datasets/import/preview/": {"POST": (REVIEWER, 400)},
    "datasets/import/hub/": {"POST": (REVIEWER, 400)},
    "datasets/import/preset/": {"POST": (REVIEWER, 400)},
    "datasets/": {"GET": (VIEWER, 200)},
    "datasets/{id}/": {"GET": (VIEWER, 200), "DELETE": (REVIEWER, 400)},
    "datasets/{id}/sources/": {"GET": (VIEWER, 200)},
    "datasets/{id}/sources/{number}/": {"DELETE": (REVIEWER, 400)},
    "datasets/{id}/grading/": {"GET": (VIEWER, 200), "PATCH": (REVIEWER, 200)},
    "datasets/{id}/regrade/": {"POST": (REVIEWER, 202)},
    "datasets/{id}/suggest/": {"POST": (REVIEWER, 400)},
    "datasets/{id}/split/": {"POST": (REVIEWER, 400)},
    "datasets/{id}/export/": {"GET": (VIEWER, 200)},
    "datasets/{id}/problems/": {"GET": (VIEWER, 200)},
    "datasets/{id}/duplicates/": {"GET": (VIEWER, 200)},
    "datasets/{id}/suspects/": {"GET": (VIEWER, 200)},
    "problems/": {"POST": (REVIEWER, 400)},
    "problems/{id}/": {"GET": (VIEWER, 200), "PATCH": (REVIEWER, 200)},
    "trees/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "trees/{id}/": {"GET": (VIEWER, 200), "PATCH": (REVIEWER, 200)},
    "trees/{id}/domains/": {"POST": (REVIEWER, 400)},
    "domains/{id}/": {"PATCH": (REVIEWER, 400)},
    "domains/{id}/merge/": {"POST": (REVIEWER, 400)},
    "trees/{id}/blocks/": {"GET": (VIEWER, 200)},
    "trees/{id}/block/": {"GET": (VIEWER, 200)},
    "trees/{id}/activity/": {"GET": (VIEWER, 200)},
    "trees/{id}/cards/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "cards/{id}/": {"GET": (VIEWER, 200), "PATCH": (REVIEWER, 400)},
    "cards/{id}/deprecate/": {"POST": (REVIEWER, 400)},
    "cards/{id}/restore/": {"POST": (REVIEWER, 400)},
    "cards/{id}/revert/": {"POST": (REVIEWER, 400)},
    "cards/{id}/merge/": {"POST": (REVIEWER, 400)},
    "cards/{id}/revisions/": {"GET": (VIEWER, 200)},
    "cards/{id}/similar/": {"GET": (VIEWER, 200)},
    "cards/{id}/comments/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "trees/import/": {"POST": (REVIEWER, 400)},
    "trees/{id}/import/": {"POST": (REVIEWER, 400)},
    "batches/{id}/file/": {"POST": (REVIEWER, 400)},
    "rounds/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "rounds/estimate/": {"POST": (REVIEWER, 400)},
    "rounds/pilot/": {"POST": (REVIEWER, 400)},
    "evaluations/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "evaluations/estimate/": {"POST": (REVIEWER, 400)},
    "evaluations/pilot/": {"POST": (REVIEWER, 400)},
    "comparisons/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "comparisons/estimate/": {"POST": (REVIEWER, 400)},
    "trials/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "trials/estimate/": {"POST": (REVIEWER, 400)},
    "reproductions/": {"POST": (REVIEWER, 400)},
    "reproductions/estimate/": {"POST": (REVIEWER, 400)},
    "jobs/": {"GET": (VIEWER, 200)},
    "jobs/{id}/": {"GET": (VIEWER, 200), "DELETE": (ADMIN, 409)},
    "storage/": {"GET": (ADMIN, 200)},
    "storage/clean/": {"POST": (ADMIN, 400)},
    "storage/clean/preview/": {"POST": (ADMIN, 400)},
    "trees/{id}/archive/": {"POST": (REVIEWER, 204), "DELETE": (REVIEWER, 204)},
    "datasets/{id}/archive/": {"POST": (REVIEWER, 204), "DELETE": (REVIEWER, 204)},
    "jobs/{id}/pause/": {"POST": (REVIEWER, 409)},
    "jobs/{id}/resume/": {"POST": (REVIEWER, 200)},
    "jobs/{id}/caps/": {"PATCH": (REVIEWER, 200)},
    "jobs/{id}/cancel/": {"POST": (REVIEWER, 200)},
    "jobs/{id}/retry/": {"POST": (REVIEWER, 200)},
    "rounds/{id}/": {"GET": (VIEWER, 200)},
    "rounds/{id}/continue/": {"POST": (REVIEWER, 200)},
    "rounds/{id}/undo/": {"POST": (REVIEWER, 200)},
    "rounds/{id}/diagnoses/": {"GET": (VIEWER, 200)},
    "rounds/{id}/method/": {"GET": (VIEWER, 200)},
    "rounds/{id}/method/accept/": {"POST": (REVIEWER, 200)},
    "rounds/{id}/method/reject/": {"POST": (REVIEWER, 200)},
    "rounds/{id}/method/undo/": {"POST": (REVIEWER, 409)},
    "rounds/{id}/consultations/": {"GET": (VIEWER, 200)},
    "trees/{id}/curve/": {"GET": (VIEWER, 200)},
    "trees/{id}/curve/freeze/": {"POST": (REVIEWER, 400)},
    "trees/{id}/proposals/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "cards/{id}/proposals/": {"POST": (REVIEWER, 400)},
    "proposals/{id}/": {"GET": (VIEWER, 200)},
    "proposals/{id}/accept/": {"POST": (REVIEWER, 200)},
    "proposals/{id}/reject/": {"POST": (REVIEWER, 200)},
    "trees/{id}/decisions/": {"GET": (VIEWER, 200)},
    "decisions/{id}/undo/": {"POST": (REVIEWER, 200)},
    "trees/{id}/revisions/": {"GET": (VIEWER, 200)},
    "trees/{id}/revert/": {"POST": (REVIEWER, 400)},
    "domains/{id}/move/": {"POST": (REVIEWER, 400)},
    "proposals/{id}/undo/": {"POST": (REVIEWER, 200)},
    "trees/{id}/proposals/accept/": {"POST": (REVIEWER, 400)},
    "trees/{id}/proposals/reject/": {"POST": (REVIEWER, 400)},
    "trees/{id}/proposals/refile/": {"POST": (REVIEWER, 400)},
    "trees/{id}/versions/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 201)},
    "versions/{id}/": {"GET": (VIEWER, 200)},
    "versions/{id}/export/": {"GET": (VIEWER, 200)},
    "versions/{id}/restore/": {"POST": (REVIEWER, 200)},
    "versions/{id}/fork/": {"POST": (REVIEWER, 400)},
    "trees/{id}/labels/": {"GET": (VIEWER, 200)},
    "trees/{id}/labels/{name}/": {
        "GET": (VIEWER, 200),
        "PUT": (REVIEWER, 400),
        "PATCH": (REVIEWER, 200),
        "DELETE": (REVIEWER, 204),
    },
    "trees/{id}/labels/{name}/rollback/": {"POST": (REVIEWER, 200)},
    "trees/{id}/labels/{name}/candidate/": {"PUT": (REVIEWER, 400), "DELETE": (REVIEWER, 204)},
    "trees/{id}/labels/{name}/traffic/": {"GET": (VIEWER, 200)},
    "trees/{id}/labels/{name}/preview/": {"POST": (VIEWER, 400)},
    "keys/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "keys/{id}/": {"GET": (VIEWER, 200), "PATCH": (REVIEWER, 200)},
    "keys/{id}/revoke/": {"POST": (REVIEWER, 200)},
    "traffic/": {"GET": (VIEWER, 200)},
    "requests/": {"GET": (VIEWER, 200)},
    "requests/{id}/": {"GET": (VIEWER, 200)},
    "requests/{id}/erase/": {"POST": (REVIEWER, 200)},
    "requests/{id}/accept/": {"POST": (REVIEWER, 200)},
    "requests/{id}/dismiss/": {"POST": (REVIEWER, 200)},
    "requests/{id}/undo/": {"POST": (REVIEWER, 200)},
    "trees/{id}/inbox/": {"GET": (VIEWER, 200), "PATCH": (REVIEWER, 200)},
    "trees/{id}/inbox/requests/": {"GET": (VIEWER, 200)},
    "trees/{id}/inbox/round/": {"POST": (REVIEWER, 409)},
    "trees/{id}/diff/": {"GET": (VIEWER, 200)},
    "runs/": {"GET": (VIEWER, 200)},
    "runs/{id}/": {"GET": (VIEWER, 200)},
    "runs/{id}/traces/": {"GET": (VIEWER, 200)},
    "runs/{id}/export/": {"GET": (VIEWER, 200)},
    "problems/{id}/traces/": {"GET": (VIEWER, 200)},
    "traces/{id}/": {"GET": (VIEWER, 200)},
    "traces/{id}/prompts/": {"GET": (VIEWER, 200)},
    "comparisons/{id}/": {"GET": (VIEWER, 200)},
    "comparisons/{id}/export/": {"GET": (VIEWER, 200)},
    "measurements/": {"GET": (VIEWER, 200), "POST": (REVIEWER, 400)},
    "measurements/estimate/": {"POST": (REVIEWER, 400)},
    "measurements/{id}/": {"GET": (VIEWER, 200)},
    "trees/{id}/effects/": {"GET": (VIEWER, 200)},
    "trials/{id}/": {"GET": (VIEWER, 200)},
    "account/": {"GET": (VIEWER, 200)},
    "tokens/": {"GET": (VIEWER, 200), "POST": (VIEWER, 201)},
    "tokens/{id}/revoke/": {"POST": (VIEWER, 200)},
    "users/": {"GET": (ADMIN, 200), "POST": (ADMIN, 400)},
    "users/{id}/": {"GET": (ADMIN, 200), "PATCH": (ADMIN, 200)},
    "users/{id}/link/": {"POST": (ADMIN, 200)},
}
QUERIES = {"trees/{id}/block/": "?tier=HS&domain=algebra"}


def test_every_operation_is_listed():
    listed = {
        (method.lower(), f"/api/{route}") for route, methods in OPERATIONS.items() for method in methods
    }
    assert {(method, path) for method, path, _ in operations()} == listed


def test_each_role_gets_the_listed_status_from_every_operation(users, caller_for, model):
    access.build_workspace()
    Endpoint.objects.update(base_url=model.url)
    actual, expected = {}, {}
    for role in access.ROLES:
        client, denied = (Client(), 401) if role == ANONYMOUS else (caller_for(role).client, 403)
        ids = access.row_ids(users.get(role))
        for route, methods in OPERATIONS.items():
            address = "/api/" + access.fill(route, ids) + QUERIES.get(route, "")
            for method, (needed, status) in methods.items():
                actual[role, method, route] = access.send_and_roll_back(client, method, address).status_code
                expected[role, method, route] = status if access.allows(role, needed) else denied
    assert actual == expected
