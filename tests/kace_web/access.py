"""Shared by the tests that request every page and API route as every role."""

import re
from copy import deepcopy

from django.db import transaction

from benchmarks.workspace import reads
from benchmarks.workspace.building import build
from benchmarks.workspace.sizes import Size
from kace_web.accounts import tokens

# From the least access to the most. An anonymous caller has no login or token.
ROLES = ANONYMOUS, VIEWER, REVIEWER, ADMIN = "anonymous", "viewer", "reviewer", "admin"


def build_workspace():
    build(Size(cards=12, versions=2, rounds=2, problems=200))


def allows(role, needed):
    return ROLES.index(role) >= ROLES.index(needed)


def row_ids(user):
    """Maps the word before each argument of a route to a real row. The token is the user's own."""
    ids = reads.samples()
    if user:
        tokens.create_token(user)
        ids["tokens"] = user.tokens.latest("pk").pk
    return ids


def fill(route, ids):
    """Turns "trees/<int:pk>/" or "trees/{id}/" into "trees/7/"."""
    return re.sub(r"([\w-]+)/[<{][^/]+", lambda match: f"{match[1]}/{ids[match[1]]}", route)


def send_and_roll_back(client, method, address):
    """Sends a request with no body, then restores the database and the client's cookies."""
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        response = client.generic(method, address)
        transaction.set_rollback(True)
    client.cookies = cookies
    return response
