"""The way through the product, by the API alone."""

import json
from types import SimpleNamespace

from kace_web.demo.simulator import topics
from tests.conftest import until


def settled(api, job):
    return until(lambda: (now := api.get(f"jobs/{job['id']}/"))["state"] != "running" and now)


def prepare(api, url, problems=40):
    prices = {"input_price": 1, "output_price": 4}
    endpoint = api.post("endpoints/", name="model", base_url=url, model="simulated", concurrency=32, **prices)
    rows = ({"problem": each["text"], "answer": each["answer"]} for each in topics.problems(problems))
    lines = "\n".join(map(json.dumps, rows)).encode()
    dataset = api.upload("datasets/import/", "problems.jsonl", lines, name="problems")["dataset"]
    api.post(f"datasets/{dataset['id']}/split/", test="30%", validation="10%")
    tree = api.post("trees/", name="maths")
    ids = {"dataset": dataset["id"], "solver": endpoint["id"]}
    return SimpleNamespace(
        **ids, measuring=ids, learning=ids | {"tree": tree["id"]}, tree=f"trees/{tree['id']}/"
    )


def review_until_done(api, job, tree):
    """Accepts everything, and gives the phases in which the round waited."""
    phases = []
    while (job := settled(api, job))["state"] == "waiting":
        waiting = api.get(f"rounds/{job['rounds'][-1]}/")
        pending = [
            each["id"] for each in api.all(f"{tree}proposals/", state="pending", round=waiting["number"])
        ]
        api.post(f"{tree}proposals/accept/", ids=pending)
        api.post(f"rounds/{waiting['id']}/continue/", phase=waiting["phase"])
        phases.append(waiting["phase"])
    assert job["state"] == "done", job["notice"]
    return phases
