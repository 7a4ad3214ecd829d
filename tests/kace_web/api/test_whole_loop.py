import json

import pytest

from tests.endpoint import error
from tests.kace_web.api.loop import prepare, review_until_done, settled

pytestmark = pytest.mark.django_db(transaction=True)


def test_from_an_empty_workspace_to_an_export(api, model, worker):
    made = prepare(api, model.url)
    tree, measuring = made.tree, made.measuring
    assert api.post(f"endpoints/{made.solver}/test/")["ok"]

    model.forget()
    estimate = api.post("rounds/estimate/", **made.learning)
    assert not model.bodies
    job = api.post("rounds/", **made.learning)
    assert api.post("rounds/", **made.learning)["id"] == job["id"]

    job = settled(api, job)
    assert job["state"] == "waiting" and api.get(tree)["card_count"] == 0
    first = api.all(f"{tree}proposals/", state="pending")[0]
    evidence = api.get(f"traces/{first['traces'][0]}/")
    assert evidence["correct"] is False and len(evidence["attempts"]) == evidence["attempt_count"] >= 5
    assert {each["prompt"] for each in api.get(f"traces/{evidence['id']}/prompts/")} <= set(model.prompts())
    round_ = f"rounds/{job['rounds'][0]}/"
    api.post(f"{round_}continue/", 409, phase="review_refine")
    assert review_until_done(api, job, tree)[0] == "review_add"
    job = settled(api, job)
    assert estimate["calls"][0] <= job["calls_paid"] == len(model.bodies) <= estimate["calls"][1]
    flips = api.get(round_)["flips"]
    assert flips["wrong_before"] + flips["right_before"] == 24
    assert "teacher" in {each["role"] for each in api.all(f"{round_}consultations/")}
    before, after = api.get(f"{tree}curve/")
    assert (before["name"], after["name"]) == ("Before round 1", "After round 1")

    diff = api.get(f"{tree}diff/")
    version = api.post(f"{tree}versions/", note="First round", hash=diff["hash"])
    assert version["card_count"] == version["approved_count"] == len(diff["added"]) > 0
    api.put(f"{tree}labels/prod/", version=version["id"])

    pilot = settled(api, api.post("evaluations/pilot/", **measuring, arm="maths@prod"))
    assert api.post("evaluations/estimate/", **measuring, arm="maths@prod")["calls"] == [0, 0]
    evaluation = settled(api, api.post("evaluations/", **measuring, arm="maths@prod"))
    run = f"runs/{evaluation['runs'][0]}/"
    report = api.get(run)["report"]
    assert (report["problems"], report["calls_paid"]) == (12, 0) and pilot["calls_paid"] > 0
    assert api.get(f"{run}traces/", outcome="right")["count"] == round(report["accuracy"] * 12)
    traces = [json.loads(line) for line in api.get(f"{run}export/").splitlines()]
    assert sum(len(trace["attempts"]) for trace in traces) == report["attempts"]
    assert len(api.all("evaluations/", version=version["id"])) == 2

    arms = ["tiered", "maths@1"]
    assert api.post("comparisons/estimate/", **measuring, arms=arms)["calls_stored"] > 0
    comparison = f"comparisons/{settled(api, api.post('comparisons/', **measuring, arms=arms))['id']}/"
    plain, taught = api.get(comparison)["arms"]
    assert taught["difference"]["value"] == pytest.approx(report["accuracy"] - plain["accuracy"])
    assert taught["difference"]["paired_problems"] == 12 and b"| maths@1 |" in api.get(f"{comparison}export/")

    trying = {"solver": made.solver, "card": api.get(f"proposals/{first['id']}/")["card"], "calls": 20}
    assert api.post("trials/estimate/", **trying)["calls"][1] == 20
    (trial,) = settled(api, api.post("trials/", **trying))["trials"]
    sources = api.get(f"trials/{trial}/")["result"]["groups"][0]
    right = api.get(f"runs/{sources['run_with']}/traces/", outcome="right")["count"]
    assert sources["right_with"] == right <= sources["draws"] and sources["draws"] >= 5

    measuring = {"solver": made.solver, "tree": version["tree"], "calls": 32}
    assert api.post("measurements/estimate/", **measuring)["calls"][1] == 32
    (measurement,) = settled(api, api.post("measurements/", **measuring))["measurements"]
    measured = {each["card"]: each for each in api.get(f"measurements/{measurement}/")["effects"]}
    standing = api.get(f"trees/{version['tree']}/effects/")
    assert any(each["pairs"] == 16 for each in standing)
    assert all(each == measured[each["card"]] for each in standing)

    export = api.get(f"versions/{version['id']}/export/")
    copy = api.upload("trees/import/", "tree.json", export, name="copy")
    assert copy["version"]["hash"] == version["hash"] == json.loads(export)["hash"]

    assert api.post(f"{tree}curve/freeze/", run=before["run"])["card_count"] == 0
    assert len(api.post(f"{round_}undo/")["undone"]) == version["card_count"]
    assert api.get(tree)["card_count"] == 0


def test_a_job_stops_at_its_cap_and_goes_on_under_a_higher_one(api, model, worker):
    made = prepare(api, model.url, 20)
    job = settled(api, api.post("evaluations/", **made.measuring, caps={"calls": 3, "tokens": 10**6}))
    assert (job["state"], job["calls_paid"], len(model.bodies)) == ("paused", 3, 3)
    assert api.get(f"runs/{job['runs'][0]}/")["report"]["interval"] is None
    assert api.patch(f"jobs/{job['id']}/caps/", calls=5)["state"] == "paused"
    job = settled(api, api.post(f"jobs/{job['id']}/resume/", caps={"calls": None}))
    assert job["state"] == "done" and job["caps"] == {"calls": None, "tokens": 10**6, "cost": None}
    for action in ("pause", "resume", "cancel"):
        api.post(f"jobs/{job['id']}/{action}/", 409)


def test_failed_traces_are_retried(api, model, worker):
    made = prepare(api, model.url, 20)
    problem = api.all(f"datasets/{made.dataset}/problems/", split="test")[0]
    too_long = error(400, "This model's maximum context length is 10 tokens.", "context_length_exceeded")
    model.script = lambda prompt, body: too_long if problem["text"] in prompt else None
    job = settled(api, api.post("evaluations/", **made.measuring, arm="single"))
    assert [each["state"] for each in api.all(f"problems/{problem['id']}/traces/")] == ["failed"]
    model.script = lambda prompt, body: None
    job = settled(api, api.post(f"jobs/{job['id']}/retry/"))
    assert (job["state"], job["progress"]["failed"]) == ("done", 0)


def test_a_reproduction_is_read_as_a_comparison(api, model, worker):
    wanted = prepare(api, model.url, 10).measuring | {"arms": ["tiered"]}
    assert api.post("reproductions/estimate/", **wanted)["calls"][0] >= 15
    api.post("reproductions/", 400, **wanted, split="train")
    found = api.get(f"comparisons/{settled(api, api.post('reproductions/', **wanted))['id']}/")
    assert {each["arm"]: each["paper_difference"] for each in found["arms"]} == {
        "best-of-5": None,
        "tiered": 0.4,
    }


def test_pausing_and_cancelling_need_no_worker(api, model):
    made = prepare(api, model.url, 10)
    job = f"jobs/{api.post('rounds/pilot/', **made.learning)['id']}/"
    assert api.post(f"{job}pause/")["state"] == api.post(f"{job}pause/")["state"] == "paused"
    api.delete(f"endpoints/{made.solver}/", 409)
    assert api.post(f"{job}cancel/")["state"] == "cancelled"
    assert [api.get("jobs/", state=state)["count"] for state in ("cancelled", "running")] == [1, 0]
    api.delete(f"endpoints/{made.solver}/")
