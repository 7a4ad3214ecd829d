import json

import pytest

from solver.datasets.editing import correct_answers
from solver.grading import regrading
from solver.models import Dataset, Job, Run
from tests.kace_web.pages.conftest import words
from tests.launching import evaluate, report_of, sums
from tests.solver.grading.graded import add_judge, answering, grade_by, marks, verdict

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def evaluated(model, endpoint, worker):
    """Three problems, with the answers 1, 2 and 3, were each answered with 1."""
    dataset, model.script = sums(3), answering(1, verdict("correct"))
    worker.wait(evaluate(dataset, endpoint, "single"))
    assert marks() == [True, False, False]
    model.forget()
    return dataset


def save(client, dataset, **fields):
    page = f"/datasets/{dataset.pk}/grading/"
    return client.post(
        page, {"seen": client.get(page).context["form"]["seen"].value(), **fields}, follow=True
    )


def test_a_new_kind_regrades_in_a_job_without_a_call(client_for, evaluated, model, worker):
    client, evaluation = client_for("reviewer"), Job.objects.get()
    assert report_of(evaluation)["accuracy"] == pytest.approx(1 / 3)
    job = worker.wait(save(client, evaluated, kind="number", tolerance=1).context["job"])
    assert (marks(), model.bodies) == ([True, True, False], [])
    assert report_of(evaluation)["accuracy"] == pytest.approx(2 / 3)
    assert "1 trace changed its verdict" in words(client.get(f"/jobs/{job.pk}/"))


def test_a_refused_change_leaves_the_grading_as_it_was(client_for, evaluated, model, endpoint, worker):
    client, judge = client_for("reviewer"), add_judge(model)
    for fields, cause in [
        ({"kind": "label", "labels": "1\n2"}, "has the answer “3”"),
        ({"grader": "judge", "judge": judge.pk, "max_cost": 1}, "needs prices"),
        ({"kind": "text", "seen": "earlier"}, "Reload the page"),
    ]:
        shown = words(save(client, evaluated, **fields))
        assert cause in shown and "Now: math." in shown
    worker.wait(evaluate(evaluated, endpoint, fresh=True, calls=0))
    assert "still uses this dataset" in words(save(client, evaluated, kind="text"))
    assert (Dataset.objects.get().answer_kind, Dataset.objects.get().grader) == ({}, "")


def test_an_unfinished_regrading_is_shown_until_another_ends(api, client_for, evaluated, model, worker):
    client, warning = client_for("reviewer"), "may still have their old verdicts"
    assert client.get(f"/datasets/{evaluated.pk}/grading/?count").text == "3 distinct answers"
    job = worker.wait(grade_by(api, evaluated, judge=add_judge(model).pk, caps={"calls": 1})["job"])
    assert (job.state, len(model.bodies)) == ("paused", 1)
    api.post(f"jobs/{job.pk}/cancel/")
    assert warning in words(client.get(f"/datasets/{evaluated.pk}/grading/"))
    job = worker.wait(api.post(f"datasets/{evaluated.pk}/regrade/")["id"])
    assert (marks(), len(model.bodies)) == ([True] * 3, 3)
    assert api.get(f"jobs/{job.pk}/")["output"] == {"changed": 2}
    assert warning not in words(client.get(f"/datasets/{evaluated.pk}/grading/"))


def test_a_corrected_answer_goes_to_the_webhook_and_a_failure_unscores(api, evaluated, webhook, worker):
    worker.wait(grade_by(api, evaluated, webhook_url=webhook.url)["job"])
    webhook.received.clear()
    api.patch(f"problems/{evaluated.problems.latest('pk').pk}/", answer="1")
    worker.wait(Job.objects.latest("pk"))
    assert (marks(), len(webhook.received)) == ([True, False, True], 1)
    assert b'"reply": "\\\\boxed{1}"' in webhook.received[0][1]

    webhook.script = lambda body: (500, b"")
    worker.wait(api.post(f"datasets/{evaluated.pk}/regrade/")["id"])
    assert (marks(), Run.objects.get().failed) == ([None] * 3, 3)
    worker.wait(grade_by(api, evaluated, webhook_url="")["job"])
    assert (marks(), Run.objects.get().solved) == ([True, False, True], 3)


def test_the_command_follows_its_job_and_goes_on_under_a_higher_cap(kace, evaluated, model, worker):
    worker.stop()
    add_judge(model)
    capped = kace("grading", "sums", "--judge", "judge", "--max-calls", 1)
    assert capped.returncode == 1 and "with a higher cap" in capped.stderr

    def unsure_of_one(prompt, body):
        return "Hmm." if len(model.bodies) > 2 else verdict("correct")

    model.script = unsure_of_one
    ended = kace("grading", "sums", "--judge", "judge", "--max-calls", 9)
    assert Job.objects.get(kind="regrading").state == "done"
    assert ended.returncode == 1 and "The judge gave no verdict" in ended.stdout
    assert set(marks()) == {True, None}


def test_an_import_and_its_undo_follow_their_regrading(api, kace, evaluated, webhook, worker, saved):
    worker.wait(grade_by(api, evaluated, webhook_url=webhook.url)["job"])
    worker.stop()
    file = saved([{"problem": "Sum 2: what is 2 + 1?", "answer": "1"}], "corrected.jsonl")
    done = kace("dataset", "import", file, "--name", "sums", "--split", "test", "--update-answers", "--json")
    assert done.returncode == 0 and json.loads(done.stdout) and "verdict changed: 1" in done.stderr
    assert marks() == [True, False, True]
    assert (kace("dataset", "undo", "sums").returncode, marks()) == (0, [True, False, False])


def test_corrections_cap_the_judge_and_many_wait_for_a_person(
    api, client_for, evaluated, model, worker, monkeypatch
):
    monkeypatch.setattr(regrading, "_JUDGED_WITHOUT_ASKING", 1)
    worker.wait(grade_by(api, evaluated, judge=add_judge(model).pk)["job"])
    first, *others = evaluated.problems.order_by("pk").values_list("pk", flat=True)
    model.forget()
    model.script = answering(1, verdict("incorrect"))
    correct_answers({first: "8"}, actor="ada")
    job = worker.wait(Job.objects.latest("pk"))
    assert (job.state, job.max_calls, marks()) == ("done", 3, [False, True, True])

    correct_answers(dict.fromkeys([first, *others], "8"), actor="ada")
    job = worker.wait(Job.objects.latest("pk"))
    assert (job.state, job.max_calls, len(model.bodies)) == ("paused", 6, 1)
    for page in (f"/datasets/{evaluated.pk}/", f"/problems/{first}/"):
        assert "needs about 2 calls to the judge" in words(client_for("viewer").get(page))
    api.post(f"jobs/{job.pk}/resume/")
    assert (worker.wait(job).state, marks()) == ("done", [False] * 3)
