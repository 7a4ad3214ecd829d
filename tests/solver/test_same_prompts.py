from cards.exchange import exports
from learner.measuring import evaluations
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver.datasets import store
from solver.standalone import load
from tests.exported_tree import HARD, work_through


def test_an_exported_file_sends_the_bytes_that_an_evaluation_sends(
    transactional_db, version, solver_endpoint, upstream, tmp_path
):
    upstream.reply = lambda prompt: "number theory" if prompt.startswith("Name the domain") else "No idea."
    problem = f"{HARD} Write $\\frac{{π}}{{2}}$ for $x."
    dataset = store.add_problems("d", [store.NewProblem(problem, "24")], actor="ada").dataset
    work_through(
        evaluations.launch(
            Selection.of(dataset), arm_of(None, version), RoleEndpoints(solver_endpoint), "ada"
        )
    )
    from_the_app, upstream.bodies = upstream.bodies, []

    (tmp_path / "tree.json").write_bytes(exports.export_of(version).to_bytes())
    load(tmp_path / "tree.json").connect(base_url=upstream.url, model="m").solve(problem)
    assert sorted(upstream.bodies) == sorted(from_the_app)
    assert (len(from_the_app), len(set(from_the_app))) == (11, 4)
