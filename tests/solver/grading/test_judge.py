import pytest

from cards.models import Proposal
from learner import estimates
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver.datasets.store import NewProblem, add_problems
from solver.engine.answers.kinds import AnswerKind
from solver.engine.answers.lettered_options import with_options
from solver.engine.answers.rules import rules_for
from solver.grading.estimates import voting_reply
from solver.models import Attempt, Trace
from tests.endpoint import completion, error
from tests.kace_web.pages.conftest import words
from tests.launching import evaluate, learn, new_tree, report_of, sums
from tests.solver.grading.graded import add_judge, answering, grade_by, marks, verdict

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def judged(api, model):
    dataset = sums(3)
    grade_by(api, dataset, judge=add_judge(model).pk)
    return dataset


def estimated_calls(dataset, endpoint):
    selection = Selection.of(dataset, None, None, 1)
    return estimates.of_arms(selection, [arm_of("single", None)], RoleEndpoints(endpoint)).as_json()["calls"]


def test_the_judge_decides_and_each_answer_is_judged_once(api, judged, model, endpoint, worker):
    model.script = answering(99, verdict("correct", "It means the same."))
    job = worker.wait(evaluate(judged, endpoint, repeats=2))
    assert marks() == [True] * 6
    assert (len(model.prompts("judge")), job.calls_paid) == (3, 15)
    assert set(Attempt.objects.values_list("reason", flat=True)) == {"It means the same."}
    worker.wait(evaluate(judged, endpoint, fresh=True))
    assert len(model.prompts("judge")) == 3
    assert "judges the dataset" in api.delete(f"endpoints/{job.endpoints['judge']['id']}/", 409)["detail"]


def test_the_judge_is_estimated_and_capped(api, model, endpoint, worker):
    dataset, model.script = sums(3), answering(1)
    assert estimated_calls(dataset, endpoint) == [3, 3]
    grade_by(api, dataset, judge=add_judge(model).pk)
    assert estimated_calls(dataset, endpoint) == [6, 6]
    job = worker.wait(evaluate(dataset, endpoint, "single", calls=4))
    assert (job.state, len(model.bodies)) == ("paused", 4)
    assert estimated_calls(dataset, endpoint)[1] >= 2
    assert worker.wait(evaluate(dataset, endpoint, "single", calls=6)).state == "done"
    assert (marks(), estimated_calls(dataset, endpoint)) == ([True, False, False], [0, 0])


def test_a_cap_on_money_stops_before_any_call_if_the_judge_has_no_prices(judged, model, endpoint, worker):
    job = worker.wait(evaluate(judged, endpoint, cost=1))
    assert (job.state, model.bodies) == ("paused", [])
    assert 'the judge "judge" has none' in job.notice


@pytest.mark.parametrize(
    "kind",
    [
        AnswerKind(),
        AnswerKind(name="choice"),
        AnswerKind(name="label", labels=("a {b", "c")),
        AnswerKind(name="text"),
        AnswerKind(name="number", decimals=2),
    ],
    ids=str,
)
def test_a_dry_runs_reply_casts_a_vote(kind):
    assert rules_for(kind, with_options("Which?", ["red", "blue"])).find(voting_reply(kind))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (error(400, "The maximum context length is 10 tokens.", "context_length_exceeded"), "context"),
        ("It is hard to say.", "held none"),
        (verdict("correct") + verdict("incorrect"), "held none"),
        (completion("", verdict("correct"), "length"), "were cut off"),
    ],
    ids=["error", "no verdict", "both verdicts", "cut off"],
)
def test_a_judge_without_a_verdict_leaves_the_trace_unscored(
    api, client_for, model, endpoint, worker, reply, cause
):
    dataset, model.script = sums(1), answering(1, reply)
    grade_by(api, dataset, judge=add_judge(model).pk)
    report = report_of(worker.wait(evaluate(dataset, endpoint)))
    assert (marks(), report["failed"], report["accuracy"]) == ([None], 1, None)
    trace = Trace.objects.get()
    shown = words(client_for("viewer").get(f"/traces/{trace.pk}/"))
    assert "Grading failed" in shown and cause in trace.error
    assert shown.count("Unscored") >= 2 and "Confidently wrong" not in shown


def test_the_reason_reaches_the_teacher_and_the_reviewer(
    api, client_for, model, endpoint, demo_dataset, worker
):
    def judge(prompt, body):
        return verdict("incorrect", "The <b>units</b> differ.") if prompt.startswith("You judge") else None

    model.script, tree = judge, new_tree()
    grade_by(api, demo_dataset, judge=add_judge(model).pk)
    assert worker.wait(learn(tree, demo_dataset, endpoint, limit=6)).state == "waiting"
    assert any("units" in prompt for prompt in model.prompts("diagnosis"))
    page = client_for("reviewer").get(f"/proposals/{Proposal.objects.earliest('pk').pk}/")
    assert "Grader: The &lt;b&gt;units&lt;/b&gt; differ." in page.text
    trial = {"solver": endpoint.pk, "proposal": Proposal.objects.earliest("pk").pk, "calls": 20}
    assert api.post("trials/estimate/", **trial)["calls"] == [5, 40]


def test_a_judge_grades_text_that_the_kind_would_refuse(api, model, endpoint, worker):
    dataset = add_problems("set", [NewProblem("Who wrote Emma?", "Jane Austen")], actor="ada").dataset
    grade_by(api, dataset, answer_kind={"name": "text"}, judge=add_judge(model).pk)
    model.script = answering("Miss Austen", "Verdict: **correct**")
    worker.wait(evaluate(dataset, endpoint, "single"))
    assert marks() == [True]
    assert "<reference>\nJane Austen\n</reference>\n<answer>\nMiss Austen\n" in model.prompts("judge")[0]


def test_a_report_gives_the_judges_cost_apart(api, client_for, model, endpoint, worker):
    dataset, model.script = sums(3), answering(1, verdict("correct"))
    grade_by(api, dataset, judge=add_judge(model, input_price=100, output_price=200).pk)
    job = worker.wait(evaluate(dataset, endpoint, repeats=2))
    report = report_of(job)
    assert report["judge"] == {"calls": 3, "cost": pytest.approx(job.cost_paid - (report["cost"] or 0))}
    assert report["judge"]["cost"] > 0
    assert "for 3 calls in all" in words(client_for("viewer").get(f"/runs/{report['run']}/"))
