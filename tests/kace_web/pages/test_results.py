import csv
import io
import json
from html import unescape

from django.db import connection
from django.test.utils import CaptureQueriesContext

from cards import trees, versions
from cards.actors import Actor
from cards.models import Proposal
from learner.measuring import curves
from learner.models import Round
from learner.paper import reproduction
from solver.models import Run, Snapshot
from tests.kace_web.pages.conftest import ROUND, downloaded, words


def rows_of(response):
    return list(csv.DictReader(io.StringIO(downloaded(response))))


def test_traces_are_filtered_exported_and_opened(reviewer, launch, model):
    model.script = lambda *_: "<think>Let me see.</think><b>So</b> \\boxed{@SUM(A1)}"
    run = launch("/evaluations/new/", repeats=2, limit=3).runs.get()
    page = words(reviewer.get(f"/runs/{run.pk}/"))
    assert "Accuracy 0.0%" in page and "on 3 problems × 2 repeats" in page and "1 evaluation has used" in page
    assert f"{run.traces.first().problem.subject} 0 of" in page.partition("Accuracy by subject")[2]
    trace, export = run.traces.order_by("pk").first(), f"/runs/{run.pk}/export/"
    for query, count in (
        ("outcome=wrong&tier=ES", 6),
        ("outcome=right", 0),
        (f"problem={trace.problem_id}", 2),
    ):
        assert len(reviewer.get(f"/runs/{run.pk}/?{query}").context["traces"]) == count
        assert len(rows_of(reviewer.get(f"{export}?format=csv&{query}"))) == count
    assert rows_of(reviewer.get(f"{export}?format=csv"))[0]["answer"] == "'@SUM(A1)"
    line = json.loads(downloaded(reviewer.get(export, {"search": trace.problem.text[:200]})).splitlines()[0])
    assert (line["trace"], line["gold"], len(line["attempts"])) == (trace.pk, trace.problem.answer, 2)
    for query in ("outcome=x", "tier=x", "problem=x", "format=x"):
        assert reviewer.get(f"{export}?{query}").status_code == 400
    assert "Confidently wrong." in words(reviewer.get(f"/traces/{trace.pk}/"))
    reply = reviewer.get(f"/attempts/{trace.attempts.first().pk}/reply/").text
    folded, _, answer = reply.partition("</details>")
    assert "Let me see." in folded and "Let me see." not in answer and "&lt;b&gt;So" in answer


def test_an_unfinished_run_shows_no_accuracy(reviewer, launch, tree):
    launch("/rounds/new/", **ROUND, tree=tree.pk, autopilot="on")
    round_ = Round.objects.get()
    Run.objects.update(total=3000, report=None)
    for address in (f"/runs/{round_.first_pass_id}/", f"/rounds/{round_.pk}/", f"/trees/{tree.pk}/"):
        page = words(reviewer.get(address))
        assert "of 3,000 solved; accuracy is shown when all are done" in page and "%" not in page


def test_a_live_round_keeps_the_review_count_fresh(launch, tree, page_for):
    launch("/rounds/new/", **ROUND, tree=tree.pk)
    page = page_for("reviewer")
    page.visit(f"/rounds/{Round.objects.get().pk}/")
    page.locator("#pending-count").wait_for()
    tree.proposals.update(state=Proposal.State.REJECTED)
    page.evaluate("htmx.trigger(document.body, 'stage')")
    page.locator("#pending-count").wait_for(state="hidden")


def test_a_round_shows_its_passes_consultations_and_curve(reviewer, launch, tree, model):
    launch("/rounds/new/", **ROUND, tree=tree.pk, autopilot="on")
    round_ = Round.objects.get()
    flips, page = curves.flips(round_), words(reviewer.get(f"/rounds/{round_.pk}/"))
    assert f"{flips.now_right} of {flips.wrong_before} wrong became right" in page
    assert f"{flips.now_wrong} of {flips.right_before} right became wrong" in page
    assert f"{Proposal.objects.filter(batch__kind='add').count()} proposal" in page
    asked = round_.consultations.first()
    shown = unescape(reviewer.get(f"/consultations/{asked.pk}/").text)
    assert asked.prompt in shown and asked.reply in shown

    listed = reviewer.get(f"/trees/{tree.pk}/rounds/")
    best = listed.context["best"].run
    assert "Optimistic" in words(listed)
    reviewer.post(f"/trees/{tree.pk}/rounds/freeze/", {"run": best.pk})
    assert tree.versions.get().snapshot_id == best.snapshot_id

    trace = round_.second_pass.traces.exclude(cards={}).first()
    read = Snapshot.load(trace.run.snapshot_id)
    kept = {"name": "olympiad", "description": "", "budget": tree.budget, "trust_labels": False}
    trees.configure(tree, Actor("tests"), **kept, instructions="Edited since.")
    opened = reviewer.get(f"/traces/{trace.pk}/")
    assert f"/cards/new/?trace={trace.pk}" in opened.text
    for numbers in trace.cards.values():
        assert all(card.title in words(opened) for card in read.cards if card.number in numbers)
    for attempt in trace.attempts.all():
        prompt = reviewer.get(f"/attempts/{attempt.pk}/prompt/").context["prompt"]
        assert prompt in model.prompts("solver") and prompt.startswith(read.prompts.instructions)


def test_a_trial_s_result_stays_beside_its_proposal(reviewer, launch, tree, model):
    launch("/rounds/new/", **ROUND, tree=tree.pk, validation="none")
    proposal = Proposal.objects.first()
    assert "Run the trial" in words(reviewer.get(f"/trials/new/?proposal={proposal.pk}"))
    job = launch(f"/trials/new/?proposal={proposal.pk}", calls=20, dataset="")
    group = job.trials.get().result["groups"][0]
    for address in (f"/jobs/{job.pk}/", f"/proposals/{proposal.pk}/"):
        assert f"{group['fixed']} fixed and {group['broken']} broken" in words(reviewer.get(address))
    attempt = job.runs.get(pk=group["run_with"]).traces.first().attempts.get()
    prompt = reviewer.get(f"/attempts/{attempt.pk}/prompt/").context["prompt"]
    assert proposal.body in prompt and prompt in model.prompts("solver")


def test_a_comparison_gives_a_verdict_and_downloads(reviewer, launch, model, demo_dataset, transactional_db):
    tree = trees.create("=a|b", Actor("tests"))
    kept = {"name": tree.name, "description": "", "budget": tree.budget, "trust_labels": False}
    trees.configure(tree, Actor("tests"), **kept, instructions="Be right.")
    answers = dict(demo_dataset.problems.values_list("text", "answer"))
    model.script = lambda prompt, _: (
        "\\boxed{%s}"
        % (answers[prompt.partition("Problem:\n")[2]] if prompt.startswith("Be right.") else "-77")
    )
    job = launch("/comparisons/new/", method_0="single", version_1=versions.freeze(tree, Actor("tests")).pk)
    page = words(reviewer.get(f"/jobs/{job.pk}/"))
    assert "Better +100.0" in page and "20 gained and 0 lost, of 20 problems" in page
    assert "| =a\\|b@1 | 100.0 |" in downloaded(reviewer.get(f"/jobs/{job.pk}/table/?format=md"))
    row = rows_of(reviewer.get(f"/jobs/{job.pk}/table/?format=csv"))[1]
    assert (row["Arm"], row["Difference"], row["Verdict"]) == ("'=a|b@1", "+100.0", "better")
    assert row["95% interval of it"].startswith("[+")


def test_a_reproduction_shows_the_paper_s_differences(reviewer, launch, demo_dataset):
    datasets = {"train": demo_dataset.pk, "test": demo_dataset.pk}
    job = launch("/reproductions/new/", **datasets, rounds=1, limit=3, arms=["tiered"])
    assert job.arguments["arms"] == ["best-of-5", "tiered"]
    for text in (words(reviewer.get(f"/jobs/{job.pk}/")), downloaded(reviewer.get(f"/jobs/{job.pk}/table/"))):
        assert "+0.4" in text and reproduction.CAVEAT in text


def test_queries_do_not_grow_with_rows(reviewer, launch):
    def queries(job):
        counts = []
        for address in ("/", "/jobs/", f"/jobs/{job.pk}/", f"/runs/{job.runs.get().pk}/"):
            reviewer.get(address)
            with CaptureQueriesContext(connection) as asked:
                reviewer.get(address)
            counts.append(len(asked))
        return counts

    assert queries(launch("/evaluations/new/", limit=1)) == queries(launch("/evaluations/new/", limit=12))
