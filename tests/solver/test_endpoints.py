import pytest

from solver import endpoints
from solver.errors import Conflict, InvalidInput
from solver.models import Endpoint, Job
from tests.endpoint import error
from tests.launching import evaluate, sums

KEY = "sk-very-secret"


def test_a_key_is_encrypted_and_goes_only_to_its_own_url(worker, model, endpoint):
    endpoints.save(endpoint, api_key=KEY)
    model.script = lambda prompt, body: error(401, f"Incorrect API key: {KEY}")
    job = worker.wait(evaluate(sums(1), endpoint, "single"))
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "valid key" in job.notice
    assert KEY not in str([*Endpoint.objects.values(), *Job.objects.values()])

    endpoint.base_url = model.url.replace("127.0.0.1", "localhost")
    endpoints.probe(endpoint)
    assert KEY not in model.headers[-1]["Authorization"]
    assert not endpoints.save(endpoint, same_model=True).has_key


def test_a_key_stored_under_another_secret_is_asked_for_again(worker, endpoint, settings):
    endpoints.save(endpoint, api_key=KEY)
    settings.SECRET_KEY = "another"
    assert "Enter it again" in worker.wait(evaluate(sums(1), endpoint)).notice


def test_a_failed_connection_test_lists_the_models_on_offer(model, endpoint):
    assert endpoints.probe(endpoint).ok
    model.script = lambda prompt, body: error(404, "model 'x' not found")
    probe = endpoints.probe(endpoint)
    assert (probe.ok, probe.models) == (False, ["simulated"])


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"base_url": "localhost:11434"}, "http://"),
        ({"base_url": "http://me:key@localhost/v1"}, "not in the URL"),
        ({"model": " "}, "Model"),
        ({"concurrency": 0}, "Concurrency"),
        ({"temperature": float("nan")}, "numbers"),
        ({"extra_body": {"seed": 1}}, "seed"),
        ({"extra_body": [1]}, "JSON object"),
        ({"extra_body": {"a": float("inf")}}, "cannot be stored"),
    ],
)
def test_a_bad_setting_is_refused(db, change, says):
    with pytest.raises(InvalidInput, match=says):
        endpoints.save(Endpoint(**{"name": "e", "base_url": "http://localhost/v1", "model": "m", **change}))


def test_an_endpoint_in_use_cannot_be_deleted(endpoint):
    evaluate(sums(1), endpoint)
    with pytest.raises(Conflict, match="still uses"):
        endpoints.delete(endpoint)
