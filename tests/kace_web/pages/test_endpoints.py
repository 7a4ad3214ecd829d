import pytest

from solver import endpoints
from solver.errors import Conflict
from solver.jobs import lifecycle
from solver.jobs.caps import Caps
from solver.models import Endpoint
from tests.endpoint import error
from tests.kace_web.pages.conftest import words
from tests.launching import evaluate, right_sum, sums

KEY = "sk-a-secret-that-no-page-may-hold"


@pytest.fixture
def admin(client_for):
    return client_for("admin")


@pytest.fixture
def fields(model):
    return {"name": "mine", "base_url": model.url, "model": "simulated", "concurrency": 4, "timeout": 60}


def test_only_admins_set_up_endpoints(client_for, fields):
    reviewer, pk = client_for("reviewer"), endpoints.save(Endpoint(**fields)).pk
    assert "mine" in words(reviewer.get("/endpoints/"))
    for address in ("/endpoints/new/", f"/endpoints/{pk}/", f"/endpoints/{pk}/delete/"):
        assert reviewer.get(address).status_code == reviewer.post(address, fields).status_code == 403


def test_the_key_is_sent_to_the_model_and_never_to_a_page(admin, model, fields):
    tested = admin.post("/endpoints/new/", {**fields, "api_key": KEY, "action": "test"})
    assert "Connected." in words(tested) and not Endpoint.objects.exists()
    refused = admin.post("/endpoints/new/", {**fields, "api_key": KEY, "extra_body": '{"n": 2}'})
    assert "may not set n" in words(refused) and model.url in refused.text
    admin.post("/endpoints/new/", {**fields, "api_key": KEY})
    address = f"/endpoints/{Endpoint.objects.get().pk}/"
    model.script = lambda *_: error(401, f"Incorrect API key: {KEY}")
    failed = admin.post(address, {**fields, "action": "test"})
    assert "The call failed." in words(failed)
    assert model.headers[-1]["Authorization"] == f"Bearer {KEY}"
    assert not any(KEY in each.text for each in (tested, refused, failed, admin.get(address)))
    admin.post(address, {**fields, "remove_key": "on"})
    assert not Endpoint.objects.get().has_key


def test_the_environment_is_offered_and_its_key_goes_only_to_its_url(admin, model, fields, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    offered = admin.get("/endpoints/new/")
    assert f'value="{model.url}"' in offered.text and KEY not in offered.text
    admin.post("/endpoints/new/", {**fields, "use_environment": "on"})
    admin.post(
        "/endpoints/new/", {**fields, "use_environment": "on", "name": "b", "base_url": f"{model.url}2"}
    )
    assert [endpoints.connection(each).api_key for each in Endpoint.objects.order_by("pk")] == [KEY, ""]


def test_an_admin_says_whether_the_model_changed(admin, fields):
    address = f"/endpoints/{endpoints.save(Endpoint(**fields)).pk}/"
    for name, identity, epoch in (("b", "same", 1), ("b", "auto", 1), ("b", "changed", 2), ("c", "auto", 3)):
        admin.post(address, {**fields, "model": name, "identity": identity})
        assert Endpoint.objects.get().epoch == epoch


def test_a_move_asks_first_and_same_model_can_be_said_afterwards(admin, worker, model, endpoint, fields):
    model.script, address = right_sum, f"/endpoints/{endpoint.pk}/"
    job = worker.wait(evaluate(sums(5), endpoint, "single", calls=3))
    moved = {**fields, "temperature": 0.7, "base_url": model.url.replace("127.0.0.1", "localhost")}
    assert f"job {job.pk} cannot go on" in words(admin.post(address, {**moved, "identity": "auto"}))
    assert Endpoint.objects.get().base_url == model.url

    endpoint.base_url = moved["base_url"]
    endpoints.save(endpoint)
    with pytest.raises(Conflict, match="same model"):
        lifecycle.resume(job, Caps())
    admin.post(address, {**moved, "identity": "same"})
    lifecycle.resume(job, Caps())
    assert (worker.wait(job).state, len(model.bodies)) == ("done", 5)
    admin.post(address, {**moved, "identity": "changed"})
    admin.post(address, {**moved, "identity": "same"})
    assert Endpoint.objects.get().epoch == 3


def test_an_old_page_keeps_what_a_colleague_has_changed_since(admin, fields):
    endpoint = endpoints.save(Endpoint(**fields, input_price=1))
    shown = {**fields, "input_price": "", "initial-input_price": "", "initial-concurrency": 4}
    admin.post(f"/endpoints/{endpoint.pk}/", {**shown, "concurrency": 9})
    endpoint.refresh_from_db()
    assert (endpoint.concurrency, endpoint.input_price) == (9, 1)

    job = evaluate(sums(1), endpoint, calls=10, cost=5)
    shown = {"initial-max_calls": 10, "max_cost": "", "initial-max_cost": ""}
    admin.post(f"/jobs/{job.pk}/", {**shown, "max_calls": 99})
    job.refresh_from_db()
    assert (job.max_calls, job.max_cost) == (99, 5)
