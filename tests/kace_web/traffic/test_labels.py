import json
import subprocess

import openai
import pytest
from django.core.management import call_command

from cards import deployments, trees, versions
from cards.deployments import Choice
from cards.models import TreeRun
from kace_web.accounts import keys
from kace_web.traffic import snippets
from learner.measuring import comparisons, moves
from learner.measuring.arms import arm_named
from learner.plans import RoleEndpoints, Selection
from solver import endpoints
from solver.datasets.store import NewProblem, add_problems
from solver.errors import Conflict
from solver.jobs import lifecycle
from solver.models import Endpoint, Run
from tests.conftest import needs
from tests.exported_tree import ADA, HARD, work_through


@pytest.fixture
def big(label, upstream):
    return endpoints.save(Endpoint(name="org/big", base_url=upstream.url, model="big", input_price=100))


def models_asked(upstream):
    asked = [json.loads(body)["model"] for body in upstream.bodies]
    upstream.bodies.clear()
    return asked


def learn_with(version, **roles):
    job = lifecycle.launch("learning", "Round", {}, endpoints=roles, actor="ada")
    run = Run.objects.create(job=job, snapshot=version.snapshot, total=0)
    TreeRun.objects.create(run=run, tree=version.tree, training=True)
    lifecycle.finish(job)


def test_only_a_person_changes_what_a_label_serves(program, version, big, solver_endpoint, upstream, api):
    learn_with(version, solver=big, classifier=solver_endpoint)
    api.patch(f"trees/{version.tree_id}/", name="olympiad")
    assert (program.ask().model, set(models_asked(upstream))) == ("olympiad@1", {"m"})
    with pytest.raises(Conflict, match="former name"):
        trees.create("contest", ADA)
    assert "olympiad@prod" in api.delete(f"endpoints/{solver_endpoint.pk}/", 409)["detail"]

    call_command("tree", "label", "olympiad@1", "next", "--method", "lean")
    assert program.ask(model="olympiad@next").kace["calls"] == 5
    assert models_asked(upstream) == ["big", "big", "m", "big", "big"]
    moved = versions.set_label(versions.freeze(trees.find("olympiad"), ADA), "next", ADA)
    assert str(moved.deployment) == "olympiad@2 (solver org/big, classifier local, method lean)"


def test_a_label_set_before_any_endpoint_waits_for_a_person_to_choose(version, program_with, upstream):
    label = versions.set_label(version, "prod", ADA)
    program = program_with(keys.create("shop", "ada")[1])
    endpoints.save(Endpoint(name="first", base_url=upstream.url, model="m"))
    with pytest.raises(openai.BadRequestError, match="Give contest@prod a solver"):
        program.ask("easy")
    assert not deployments.find_label(label.tree, "prod").deployment.solver
    versions.set_label(version, "prod", ADA)
    with pytest.raises(Conflict, match="served nothing before"):
        deployments.roll_back(label, ADA)
    assert program.ask("easy").kace["endpoint"] == "first"


def test_context_reaches_the_model_unless_the_label_drops_it(program, label, upstream, api):
    for passed in (True, False):
        program.ask("easy", before=[{"role": "system", "content": "Table orders(id)"}])
        assert (b"Table orders" in upstream.bodies[-1]) == passed
        api.patch(f"trees/{label.tree_id}/labels/prod/", pass_context=False)


def test_a_candidate_gets_its_share_and_rollbacks_go_back_one_move_each(
    program, label, big, api, monkeypatch
):
    address, first = f"trees/{label.tree_id}/labels/prod/", label.deployment_id
    second = {"version": versions.freeze(label.tree, ADA).pk, "solver": big.pk}
    candidate = api.put(f"{address}candidate/", share=25, **second)["candidate"]["id"]
    draws = iter((0, 24, 25))
    monkeypatch.setattr("kace_web.v1.targets.random.randrange", lambda _: next(draws))
    replies = [program.ask("easy") for _ in range(3)]
    assert [reply.model for reply in replies] == ["contest@2", "contest@2", "contest@1"]
    program.tell(replies[0], correct=False)
    sides = api.get(f"{address}traffic/")
    assert [(sides[side]["requests"], sides[side]["wrong"]) for side in ("deployment", "candidate")] == [
        (1, 0),
        (2, 1),
    ]

    promoted = api.put(address, **second)
    assert (promoted["deployment"]["id"], promoted["candidate"]) == (candidate, None)
    api.put(address, 409, version=label.version_id, deployment=first)
    third = api.put(address, method="lean", **second)["deployment"]["id"]
    assert api.post(f"{address}rollback/", deployment=third)["deployment"]["id"] == candidate
    api.post(f"{address}rollback/", 409, deployment=third)
    assert api.post(f"{address}rollback/")["version"] == label.version_id
    api.post(f"{address}rollback/", 409)
    assert program.ask("easy").kace["endpoint"] == "local"


def test_a_rollback_to_a_deleted_endpoint_is_refused(label, big, solver_endpoint):
    versions.set_label(label.version, "prod", ADA, Choice(big))
    endpoints.delete(solver_endpoint)
    with pytest.raises(Conflict, match="has been deleted"):
        deployments.roll_back(label, ADA)


def test_arms_with_their_own_solvers_measure_a_move(label, big, upstream, capsys):
    dataset = add_problems("set", [NewProblem(HARD, "24", split="test")], actor="ada").dataset
    label = deployments.find_label(label.tree, "prod")
    new = deployments.planned(label.version, label, Choice(big))
    assert moves.measured(label.deployment, new) is None
    arms = [arm_named("contest@prod"), arm_named("contest@1/org/big")]
    work_through(
        job := comparisons.launch(Selection.of(dataset), arms, RoleEndpoints(label.deployment.solver), "ada")
    )
    assert models_asked(upstream) == ["m"] * 6 + ["big"] * 6
    rows = comparisons.result(job)
    assert [(row["arm"], round(row["cost"], 6)) for row in rows] == [
        ("contest@1", 0.006),
        ("contest@1/org/big", 0.54),
    ]

    call_command("tree", "label", "contest@1", "prod", "--solver", "org/big")
    assert "on 1 problems of set (test): +0.0 points" in capsys.readouterr().err
    endpoints.save(big, model_changed=True)
    assert moves.measured(label.deployment, new) is None


def test_the_snippets_work_when_pasted_whatever_the_tree_is_called(label, server, api, monkeypatch, capsys):
    api.patch(f"trees/{label.tree_id}/", name='Ada\'s "$HOME" \\ é')
    label.tree.refresh_from_db()
    secret = keys.create("shop", "ada")[1]
    monkeypatch.setenv(snippets.VARIABLE, secret)
    needs("curl")
    for given in (secret, None):
        code = snippets.snippets(label, f"{server}/v1", given)
        exec(code["Python"].replace("# client.post", "client.post") + "client.close()", {})
        assert capsys.readouterr().out == "42\n"
        assert json.loads(subprocess.check_output(code["curl"], shell=True))["kace"]["answer"] == "42"
