from cards import versions
from cards.actors import Actor
from solver.models import Job
from solver.prices import dollars
from tests.cards.build import ADA, card, run
from tests.endpoint import error
from tests.kace_web.pages.conftest import HTMX, ROUND, words


def test_a_form_names_what_is_missing(reviewer):
    for address in ("/rounds/new/", "/evaluations/new/", "/comparisons/new/"):
        assert "No model is connected yet" in words(reviewer.get(address))
    assert "Next: connect a model." in words(reviewer.get("/"))


def test_a_refused_launch_names_the_cause_and_keeps_what_was_typed(reviewer, endpoint, demo_dataset):
    fields = {"solver": endpoint.pk, "dataset": demo_dataset.pk, "repeats": 7, "method": "kace"}
    refused = reviewer.post("/evaluations/new/", fields)
    assert "needs a version of a tree" in words(refused) and 'name="repeats" value="7"' in refused.text
    assert "needs a version of a tree" in words(reviewer.post("/evaluations/new/", fields, headers=HTMX))
    assert not Job.objects.exists()


def test_a_pilot_leads_back_to_its_form_with_a_smaller_estimate(reviewer, launch, endpoint, demo_dataset):
    fields = {"solver": endpoint.pk, "dataset": demo_dataset.pk, "split": "train", "method": "best-of-3"}
    fields |= {"repeats": 1, "max_calls": 500}
    before = words(reviewer.post("/evaluations/new/", fields, headers=HTMX))
    assert "Calls 90 Tokens" in before and "no history" in before
    pilot = launch("/evaluations/new/", **fields, action="pilot")
    form = reviewer.get(reviewer.get(f"/jobs/{pilot.pk}/").context["full_launch"]).context["form"]
    assert {name: str(form[name].value()) for name in fields} == {name: str(fields[name]) for name in fields}
    assert not form["fresh"].value() and form.options_open()
    after = words(reviewer.post("/evaluations/new/", fields, headers=HTMX))
    assert "Calls 30 Tokens" in after and "60 more calls are stored" in after


def test_a_job_pauses_at_its_cap_and_goes_on_when_it_is_raised(reviewer, launch, worker):
    job = launch("/evaluations/new/", method="single", max_calls=5)
    for address in ("/", f"/jobs/{job.pk}/"):
        assert "Calls paid 5 of 5" in words(reviewer.get(address))
    paused = reviewer.get(f"/jobs/{job.pk}/").context["now"]["stage"]
    assert "HX-Trigger" not in reviewer.get(f"/jobs/{job.pk}/progress/?stage={paused}")
    assert "greater than or equal to 0" in words(reviewer.post(f"/jobs/{job.pk}/", {"max_calls": -1}))
    reviewer.post(f"/jobs/{job.pk}/", {"max_calls": 20})
    assert (worker.wait(job).state, worker.wait(job).calls_paid) == ("done", 20)
    ended = reviewer.get(f"/jobs/{job.pk}/progress/?stage={paused}")
    assert "stage" in ended["HX-Trigger"] and "hx-get" not in ended.text


def test_pause_resume_and_cancel(reviewer, endpoint, demo_dataset, tree):
    fields = {**ROUND, "tree": tree.pk, "dataset": demo_dataset.pk, "solver": endpoint.pk}
    address = reviewer.post("/rounds/new/", fields).url
    assert "already learning" in words(reviewer.post("/rounds/new/", {**fields, "rounds": 2}))
    Job.objects.update(resumed="2020-01-01T00:00Z")
    assert "No worker is running" in words(reviewer.get(address))
    for action, state in (("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")):
        assert state.capitalize() in words(
            reviewer.post(f"{address}control/", {"action": action}, follow=True)
        )
        assert Job.objects.get().state == state


def test_failed_problems_are_shown_as_such_and_retried(reviewer, launch, worker, model, demo_dataset, tree):
    unlucky = demo_dataset.problems.filter(split="test").first().text
    too_long = ("This model's maximum context length is 9 tokens", "context_length_exceeded")
    model.script = lambda prompt, _: error(400, *too_long) if unlucky in prompt else None
    job = launch("/evaluations/new/", method="single", version=versions.freeze(tree, Actor("tests")).pk)
    assert "Retry 1 failed" in words(reviewer.get(f"/jobs/{job.pk}/"))
    right = job.runs.get().traces.filter(correct=True).count()
    for address in ("/jobs/", f"/jobs/{job.pk}/"):
        assert f"{right / 20:.1%} to {(right + 1) / 20:.1%}" in words(reviewer.get(address))
    assert reviewer.get(f"/jobs/{job.pk}/").context["now"]["solved"] == 19
    failed = job.runs.get().traces.get(state="failed")
    assert "neither right nor wrong" in words(reviewer.get(f"/traces/{failed.pk}/"))
    model.script = lambda *_: None
    reviewer.post(f"/jobs/{job.pk}/control/", {"action": "retry"})
    assert worker.wait(job).runs.get().solved == 20


def test_the_dashboard_ticks_export_and_then_suggests_a_round(reviewer, tree, endpoint, demo_dataset):
    card(tree, "Parity")
    version = versions.freeze(tree, ADA, "")
    assert "Export , done" not in words(reviewer.get("/"))
    for _ in range(2):
        reviewer.get(f"/versions/{version.pk}/export/")
    page = words(reviewer.get("/"))
    assert "Export , done" in page and "Next: launch a round." in page
    assert version.events.filter(kind="export").count() == 1
    Job.objects.filter(pk=run().job_id).update(state="waiting", endpoints={})
    assert "Next: review." in words(reviewer.get("/"))


def test_a_colleagues_identical_job_is_offered_and_left_alone(launch, client_for, endpoint, demo_dataset):
    job = launch("/evaluations/new/", method="single", max_calls=5)
    fields = {"solver": endpoint.pk, "dataset": demo_dataset.pk, "repeats": 1, "method": "single"}
    asked = words(client_for("admin").post("/evaluations/new/", fields | {"max_calls": 500}))
    assert f"reviewer has launched the same already, as job {job.pk} (paused)" in asked
    assert list(Job.objects.values_list("state", "max_calls")) == [("paused", 5)]


def test_a_job_shows_what_reuse_saved_and_what_cancelling_it_means(reviewer, launch):
    first, second = (launch("/evaluations/new/", method="single") for _ in range(2))
    assert "Saved by" not in words(reviewer.get(f"/jobs/{first.pk}/"))
    assert f"Saved by reuse {dollars(first.cost_paid)}" in words(reviewer.get(f"/jobs/{second.pk}/"))
    fresh = launch("/evaluations/new/", method="single", fresh="on", max_calls=1)
    page = reviewer.get(f"/jobs/{fresh.pk}/").text
    assert "pays for its attempts again" in page and "reuses them" not in page
