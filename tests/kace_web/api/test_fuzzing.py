"""A small seeded run of schemathesis, on a workspace that has been through a round."""

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from kace_web.accounts import tokens
from tests.kace_web.api import fuzzing
from tests.kace_web.api.caller import schema
from tests.kace_web.api.loop import prepare, review_until_done, settled
from tests.solver.datasets.test_hub import stand_in  # noqa: F401  (a fixture that stands in for the Hub)

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.mark.django_db(transaction=True)
def test_generated_requests_meet_no_server_error_and_no_mismatch(api, users, model, worker):
    made = prepare(api, model.url, 12)
    review_until_done(api, api.post("rounds/", **made.learning), made.tree)
    api.post(f"{made.tree}versions/")
    settled(api, api.post("comparisons/", **made.measuring, arms=["single", "maths@1"]))
    worker.stop()

    described = schemathesis.openapi.from_dict(schema())
    described.app = get_wsgi_application()
    headers = {"Authorization": f"Bearer {tokens.create_token(users['admin'])}", "Host": "localhost"}
    operations = [each.ok() for each in described.get_all_operations()]
    statuses = []

    # Deleting comes last, so that the others have something to work on.
    for operation in sorted(operations, key=lambda each: each.method == "delete"):

        @settings(max_examples=2, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy())
        def try_it(case):
            fuzzing.aim(case)
            fuzzing.pin(case, model.url)
            statuses.append(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

        try_it()
    assert 401 not in statuses and sum(status < 300 for status in statuses) > len(operations)
