"""The commands, each in a real process."""

import json
import os
import re
import sqlite3
import urllib.request
from contextlib import closing
from http.cookiejar import CookieJar

from solver import endpoints
from solver.models import Endpoint
from tests.conftest import run_kace, until
from tests.endpoint import error
from tests.launching import add_card, new_tree


def result(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_learn_stops_for_review_and_goes_on_when_told(kace, endpoint, demo_dataset):
    tree = new_tree()
    command = ["learn", "tree", "--dataset", "demo", "--solver", "model", "--no-validation", "--json"]
    waiting = kace(*command)
    first = result(waiting, 3)
    assert (first["state"], first["rounds"][0]["add"]["pending"]) == ("waiting", tree.proposals.count())
    assert "Estimate:" in waiting.stderr
    assert re.search(r"http://\S+\?round=1", waiting.stderr)
    assert result(kace(*command), 3)["calls_paid"] == first["calls_paid"]
    resumed = kace("job", "resume", first["job"])
    assert (resumed.returncode, "Second pass" in resumed.stdout, "stay pending" in resumed.stderr) == (
        0,
        True,
        True,
    )


def test_eval_and_compare_report_in_json(kace, model, endpoint, demo_dataset):
    command = ["eval", "demo", "--solver", "model", "--json"]
    capped = result(kace(*command, "--max-calls", 50), 1)
    assert (capped["state"], capped["accuracy"], capped["traces"] > 0) == ("paused", None, True)
    found = result(kace(*command, "--max-calls", 1000))
    assert found["interval"][0] < found["accuracy"] < found["interval"][1]
    assert (found["problems"], found["failed"], list(found["exits"])) == (
        20,
        0,
        ["ES", "MS", "HS", "fallback"],
    )
    assert [row["traces"] for row in found["by_subject"].values()] == [4] * 5
    assert found["calls_used"] == found["calls_paid"] == len(model.bodies) < found["output_tokens"]
    compared = result(kace("compare", "demo", "--solver", "model", "single", "tiered", "--json"))
    assert (compared["calls_paid"], compared["arms"][1]["accuracy"]) == (0, found["accuracy"])


def test_effects_measures_the_cards_and_shows_them_again(kace, endpoint, demo_dataset):
    add_card(new_tree(method="playbook"), "Idle", "MS", "any")
    command = ["effects", "tree", "--solver", "model", "--dataset", "demo", "--calls", "32", "--json"]
    (found,) = result(kace(*command))["effects"]
    assert (found["card_number"], found["pairs"]) == (1, 16)
    assert re.search(r"Card 1 +Idle +cannot tell", kace("effects", "tree").stdout)


def test_a_command_whose_problems_failed_exits_non_zero(kace, model, endpoint, demo_dataset):
    model.script = lambda prompt, body: error(400, "maximum context length") if "socks" in prompt else None
    done = kace("eval", "demo", "--solver", "model", "--json")
    assert result(done, 1)["failed"] == 2
    assert "too long" in done.stderr


def test_the_environments_key_is_stored_only_for_its_own_url(shared_environment):
    environment = {
        **shared_environment,
        "OPENAI_API_KEY": "sk-mine",
        "OPENAI_BASE_URL": "http://127.0.0.1:1/v1",
    }
    for name, port in (("own", 1), ("other", 2)):
        run_kace(
            "endpoint",
            "add",
            name,
            "--base-url",
            f"http://127.0.0.1:{port}/v1",
            "--model",
            "m",
            env=environment,
        )
    assert {each.name: endpoints.connection(each).api_key for each in Endpoint.objects.all()} == {
        "own": "sk-mine",
        "other": "",
    }


def test_a_mistake_gets_one_line_that_names_it(kace, endpoint, demo_dataset):
    for arguments, status, says in [
        (["eval", "demo", "--solver", "typo"], 1, 'no endpoint "typo". There are: model.'),
        (["evaluate"], 1, 'no command "evaluate"'),
        (["eval", "demo", "--solver", "model", "--max-cost", "$5"], 2, "--max-cost"),
    ]:
        done = kace(*arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
        assert says in done.stderr


def test_the_demo_keeps_to_its_own_folder_and_says_that_it_is_simulated(spawn, tmp_path):
    environment = {
        **os.environ,
        "KACE_HOME": str(tmp_path / "home"),
        "DATABASE_URL": "postgres://127.0.0.1:1/none",
    }
    demo = spawn("demo", "--port", 0, env=environment)
    link = until(lambda: re.search(r"^http://\S+", demo.output(), re.MULTILINE))[0]
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(CookieJar()))
    assert b"The model is simulated" in browser.open(link).read()
    assert [path.name for path in (tmp_path / "home").iterdir()] == ["demo"]
    with closing(sqlite3.connect(tmp_path / "home/demo/kace.sqlite3")) as database:
        until(lambda: database.execute("SELECT state FROM solver_job").fetchone() == ("waiting",))
        faults = [faults for (faults,) in database.execute("SELECT faults FROM cards_proposal")]
    assert "{}" in faults
    assert any("counterexample" in found for found in faults)
