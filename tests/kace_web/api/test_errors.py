import pytest

from tests.kace_web.api.caller import CARD

JSON = "application/json"


def refusal(response):
    assert response["Content-Type"] == JSON and list(response.json()) == ["detail"]
    return response.status_code, response.json()["detail"]


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("nothing/", 404, "nothing at this address"),
        ("nothing", 404, "nothing at this address"),
        ("trees/%00/", 404, "nothing at this address"),
        (f"trees/{'9' * 30}/", 404, "There is no tree"),
        (f"trees/{'9' * 5000}/", 404, "nothing at this address"),
        ("trees/?name=%00", 400, "name: Null characters"),
        ("trees/?nmae=a", 400, "nmae: Unknown field"),
        ("trees/?page=2", 404, "Invalid page"),
        ("trees/?page_size=201", 400, "page_size"),
        ("trees/1/cards/?active=0", 400, "active: This takes true or false"),
        ("jobs/?state=done&state=paused", 400, "only once"),
        (f"runs/?job={2**63}", 400, "job"),
        ("evaluations/pilot/", 405, "not allowed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_names_its_fault(api, address, status, cause):
    found, detail = refusal(api.client.get(f"/api/{address}"))
    assert found == status and cause in detail


@pytest.mark.parametrize(
    ("body", "kind", "status", "cause"),
    [
        (b"{", JSON, 400, "JSON parse error"),
        (b"\xff", JSON, 400, "JSON parse error"),
        (b"null", JSON, 400, "No data"),
        (b"[]", JSON, 400, "Expected a dictionary"),
        (b"", JSON, 400, "name: This field is required"),
        (b"[" * 100_000, JSON, 400, "nested"),
        (b'{"name": "%s"}' % (b"a" * 3_000_000), JSON, 400, "too large"),
        (b'{"name": "a\\u0000"}', JSON, 400, "name: Null characters"),
        (b'{"name": "\\ud800"}', JSON, 400, "name: Surrogate"),
        (b'{"\\ud800": 1}', JSON, 400, "Unknown field"),
        (b'{"name": 7}', JSON, 400, "name: This takes a string"),
        (b'{"name": "a", "budget": true}', JSON, 400, "budget: This takes a number"),
        (b'{"name": "a", "budget": 1e999}', JSON, 400, "budget"),
        (b'{"name": "a", "domains": ["b", ""]}', JSON, 400, "domains.1"),
        (b'{"name": "a@b"}', JSON, 400, 'cannot contain "@"'),
        (b"{}", f"{JSON}; charset=hex", 400, "name: This field is required"),
        (b"name=a", "application/x-www-form-urlencoded", 415, "Send application/json"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_body_names_its_fault_and_changes_nothing(api, body, kind, status, cause):
    found, detail = refusal(api.client.generic("POST", "/api/trees/", body, kind))
    assert found == status and cause in detail
    assert not api.all("trees/")


def test_a_misspelt_cap_launches_nothing(api):
    assert "max_calls" in api.post("evaluations/", 400, dataset=1, solver=1, max_calls=5)["detail"]
    detail = api.post("evaluations/", 400, dataset=10**30, solver=7, caps={"call": 5})["detail"]
    assert all(cause in detail for cause in ("caps.call:", "There is no endpoint 7.", "dataset:"))


def test_a_missing_slash_keeps_the_method_and_body(api):
    response = api.client.post("/api/trees", {"name": "a"}, JSON)
    assert (response.status_code, response.url) == (308, "/api/trees/")


def test_a_fault_of_our_own_has_the_same_shape(api, tree, monkeypatch):
    monkeypatch.setattr("cards.proposals.apply", None)
    api.client.raise_request_exception = False
    assert refusal(api.client.post(f"/api/{tree}cards/", CARD, JSON))[0] == 500
