import asyncio
import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from kace_web.offline.solve import app
from solver.standalone import EndpointError, InvalidInput, load
from tests.conftest import ROOT
from tests.exported_tree import EXPORT, HARD, until


@pytest.fixture
def connected(upstream):
    return load(EXPORT).connect(base_url=upstream.url, model="m", concurrency=3)


def test_a_result_names_the_exit_the_domain_the_cards_and_the_attempts(connected, upstream):
    result = connected.solve(HARD)
    assert (result.answer, result.tier, result.domain, result.calls) == ("24", "MS", "number theory", 6)
    assert [card.number for card in result.cards] == [1, 4]
    assert [attempt.tier for attempt in result.attempts] == ["ES"] * 2 + ["MS"] * 3
    context = load(EXPORT).context("ms", "Number Theory")
    assert (
        "Count divisors" in context and context in json.loads(upstream.bodies[-1])["messages"][0]["content"]
    )


def test_es_has_no_context_and_a_wrong_domain_is_refused():
    assert load(EXPORT).context("ES", "algebra") == ""
    with pytest.raises(InvalidInput, match="Choose from: algebra"):
        load(EXPORT).context("MS", "topology")


def test_sync_and_async_work_inside_a_running_loop_and_share_one_limit(connected, upstream):
    async def notebook():
        first = connected.solve("6 times 7?")
        upstream.holding = True
        others = asyncio.gather(*(connected.asolve(f"Problem {n}") for n in range(5)))
        await asyncio.to_thread(until, lambda: len(upstream.held) >= 3)
        await asyncio.sleep(0.1)
        held, upstream.holding = len(upstream.held), False
        return held, [result.answer for result in (first, *await others)]

    assert asyncio.run(notebook()) == (3, ["42"] * 6)


def test_one_failure_among_many_loses_no_other_result(connected):
    easy, failed, hard = connected.solve_many(["easy", "enormous", HARD])
    assert (easy.answer, hard.answer) == ("42", "24") and isinstance(failed, EndpointError)


def test_a_bad_key_stops_the_rest_from_being_sent(connected, upstream):
    upstream.status = 401
    outcomes = connected.solve_many(f"Problem {n}" for n in range(50))
    assert [type(each) for each in outcomes] == [EndpointError] * 50 and len(upstream.bodies) <= 6


def test_the_environment_s_key_goes_only_to_its_own_url(upstream):
    def key_sent(*options, **environment):
        arguments = ["-3+5?", "--tree", str(EXPORT), "--base-url", upstream.url, "--model", "m", *options]
        assert (
            CliRunner().invoke(app, arguments, env={"OPENAI_API_KEY": "secret", **environment}).exit_code == 0
        )
        return upstream.keys[-1]

    assert key_sent() == "Bearer none"
    assert key_sent(OPENAI_BASE_URL=upstream.url + "/") == "Bearer secret"
    assert key_sent("--api-key-env", "OTHER", OTHER="other") == "Bearer other"


def test_the_command_needs_no_django_and_fails_without_an_answer(upstream, tmp_path):
    program = "import sys; sys.modules['django'] = None; from kace_web.cli import main; main()"
    arguments = [
        "solve",
        "unanswerable",
        "--tree",
        EXPORT,
        "--base-url",
        upstream.url,
        "--model",
        "m",
        "--json",
    ]
    environment = {**os.environ, "KACE_HOME": str(tmp_path / "home")}
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    result = json.loads(done.stdout)
    assert (result["answer"], result["tier"], done.returncode) == (None, "fallback", 1)
    assert done.stderr == "Error: None of the 10 attempts gave an answer.\n"
    assert not (tmp_path / "home").exists()
