from cards import proposals, versions
from cards.proposals import Draft
from kace_web.demo.simulator.server import completion
from learner import estimates
from learner.measuring import evaluations
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver import endpoints
from solver.datasets import editing
from solver.jobs import runs
from solver.models import Trace
from tests.launching import ADA, add_card, evaluate, new_tree, report_of, right_sum, sums


def test_the_same_evaluation_is_free_the_second_time(worker, model, endpoint, demo_dataset):
    first = report_of(worker.wait(evaluate(demo_dataset, endpoint, repeats=2)))
    second = report_of(worker.wait(evaluate(demo_dataset, endpoint, repeats=2)))
    assert first["calls_paid"] == first["calls_used"] == len(model.bodies) == second["calls_used"]
    assert second["calls_paid"] == 0
    assert (second["accuracy"], second["exits"]) == (first["accuracy"], first["exits"])
    assert first["traces"] == sum(first["exits"].values()) == 40


def test_methods_share_attempts_but_repeats_and_fresh_runs_do_not(worker, model, endpoint):
    model.script, dataset = right_sum, sums(4)

    def paid(method, **options):
        return worker.wait(evaluate(dataset, endpoint, method, **options)).calls_paid

    assert [paid("single"), paid("tiered"), paid("best-of-5"), paid("lean")] == [4, 4, 12, 0]
    assert [paid("single", repeats=3), paid("single", fresh=True), paid("single", fresh=True)] == [8, 4, 4]


def test_replies_are_kept_only_while_the_model_and_its_sampling_stay(worker, model, endpoint):
    model.script, dataset = right_sum, sums(2)

    def paid_after(options=None, **changes):
        vars(endpoint).update(changes)
        endpoints.save(endpoint, **options or {})
        return worker.wait(evaluate(dataset, endpoint, "single")).calls_paid

    assert paid_after() == 2
    assert paid_after(concurrency=3, input_price=9, name="renamed") == 0
    assert paid_after({"same_model": True}, base_url=model.url.replace("127.0.0.1", "localhost")) == 0
    assert paid_after(base_url=model.url) == 2
    assert paid_after(model="another") == 2
    assert paid_after({"model_changed": True}) == 2
    assert paid_after(temperature=1.0) == 2


def test_after_an_edit_only_that_block_is_paid_again(worker, model, endpoint, demo_dataset):
    tree = new_tree()
    edited, _ = add_card(tree, "Old", "MS", "algebra"), add_card(tree, "Other", "MS", "geometry")
    worker.wait(evaluate(demo_dataset, endpoint, version=versions.freeze(tree, ADA), repeats=3))
    assert len(model.prompts("classifier")) == len(set(model.prompts("classifier")))
    draft = Draft("New", "Always.", "Something else.", "lemma", "MS", "algebra")
    proposals.accept(proposals.propose(tree, "edit", ADA, card=edited, draft=draft), ADA)
    model.forget()
    job = worker.wait(evaluate(demo_dataset, endpoint, version=versions.freeze(tree, ADA), repeats=3))
    reached = job.runs.get().traces.filter(domain="algebra").count()
    assert sum("### New" in prompt for prompt in model.prompts()) == 3 * reached > 0
    assert not any("### Other" in prompt for prompt in model.prompts())
    assert not model.prompts("classifier")


def test_jobs_that_run_together_join_their_calls(worker, model, endpoint):
    model.script, model.latency, dataset = right_sum, 0.1, sums(10)
    jobs = [evaluate(dataset, endpoint, method) for method in ("best-of-5", "tiered", "best-of-3")]
    assert sum(worker.wait(job).calls_paid for job in jobs) == len(model.bodies) == 50


def test_a_full_run_reuses_its_pilot_and_the_estimate_knows(worker, model, endpoint):
    model.script, models = right_sum, RoleEndpoints(endpoint)
    selection, arm = Selection.of(sums(60), limit=35), arm_of("tiered")
    blind = estimates.of_arms(selection, [arm], models).as_json()
    assert (blind["calls"], blind["from_history"]) == ([70, 350], False)
    assert worker.wait(evaluations.launch_pilot(selection, arm, models, "ada")).calls_paid == 40
    informed = estimates.of_arms(selection, [arm], models).as_json()
    job = worker.wait(evaluations.launch(selection, arm, models, "ada"))
    assert (job.calls_paid, informed["calls_stored"]) == (30, 40)
    for name, paid in (("calls", job.calls_paid), ("tokens", job.tokens_paid), ("cost", job.cost_paid)):
        assert informed[name][0] <= paid <= informed[name][1] < blind[name][1] / 2
    assert estimates.of_arms(selection, [arm], models).as_json()["calls"] == [0, 0]


def test_a_limit_is_a_seeded_sample_and_batches_move_on(db):
    problems = sums(30).problems.all()
    first, second = (runs.sample(problems, 10, batch) for batch in (0, 1))
    assert first == runs.sample(problems, 10) != runs.sample(problems, None)[:10]
    assert len({*first, *second}) == 20


def test_correcting_an_answer_regrades_without_a_call(worker, model, endpoint):
    model.script, dataset = right_sum, sums(4)
    job = worker.wait(evaluate(dataset, endpoint))
    assert report_of(job)["accuracy"] == 1
    editing.correct_answer(dataset.problems.first(), "99", actor="ada")
    assert (report_of(job)["accuracy"], report_of(job)["by_tier"]["ES"]["correct"]) == (0.75, 3)
    assert (Trace.objects.filter(correct=False).get().answer, len(model.bodies)) == ("1", 8)


def test_an_estimate_is_not_misled_by_easy_problems(worker, model, endpoint):
    wrong = iter(range(1000, 9000))

    def longer_when_hard(prompt, body):
        hard = int(prompt.split()[-3]) >= 16
        reply = completion(prompt, f"\\boxed{{{next(wrong)}}}" if hard else right_sum(prompt))
        return {**reply, "usage": {"prompt_tokens": 50, "completion_tokens": 9000 if hard else 20}}

    model.script, models = longer_when_hard, RoleEndpoints(endpoint)
    worker.wait(evaluate(sums(4, "smoke test"), endpoint))
    dataset = sums(20)
    for method, informed in (("best-of-2", False), ("tiered", True)):
        expected = estimates.of_arms(Selection.of(dataset), [arm_of(method)], models)
        job = worker.wait(evaluate(dataset, endpoint, method))
        assert expected.from_history is informed
        assert expected.tokens.low <= job.tokens_paid <= expected.tokens.high
