import pytest

from cards import proposals, versions
from cards.proposals import Draft
from kace_web.demo.simulator.topics import TOPICS
from learner.measuring import comparisons, effects, trials
from learner.measuring.arms import arm_named
from learner.paper import reproduction
from learner.plans import LearningPlan, RoleEndpoints, Selection
from solver.datasets import editing
from solver.errors import InvalidInput
from solver.jobs import lifecycle
from solver.jobs.caps import Caps
from solver.models import Snapshot
from tests.endpoint import error, role_of
from tests.launching import ADA, add_card, flags_of, learn, new_tree, right_sum, sums
from tests.learner.conftest import card_reply

LEGENDRE = TOPICS[2]


def test_a_comparison_pairs_problems_and_shows_flips_beside_their_cards(worker, model, endpoint):
    counter = iter(range(1000, 9000))

    def helped_by_the_card(prompt, body):
        if "Sum 0:" in prompt and "Magic" in prompt:
            return error(400, "maximum context length")
        return right_sum(prompt) if "Magic" in prompt else f"\\boxed{{{next(counter)}}}"

    model.script, tree, dataset = helped_by_the_card, new_tree(), sums(12)
    add_card(tree, "Magic", "MS", "any")
    versions.freeze(tree, ADA)
    arms = [arm_named(name) for name in ("tiered", "tree@1", "best-of-5", "lean:tree@1")]
    job = worker.wait(comparisons.launch(Selection.of(dataset), arms, RoleEndpoints(endpoint), "ada"))
    base, cards, plain, lean = (row["difference"] for row in comparisons.result(job))
    assert (base, cards["verdict"], plain["verdict"], lean["value"]) == (None, "better", "cannot tell", 1)
    assert (cards["paired_problems"], cards["dropped_pairs"], cards["gained_count"]) == (11, 1, 11)
    assert (cards["cards"], cards["gained"][0]["cards"]) == (
        [{"number": 1, "base_number": None, "title": "Magic", "change": "added", "read": True}],
        [1],
    )

    editing.set_excluded(dataset.problems.last(), True, actor="ada")
    assert comparisons.result(job)[1]["difference"]["paired_problems"] == 10


def test_a_method_that_reads_cards_needs_a_version(db):
    with pytest.raises(InvalidInput, match="NAME@VERSION"):
        arm_named("kace")


def test_a_trial_finds_a_harmful_card_and_draws_afresh_each_time(worker, model, endpoint, demo_dataset):
    tree = new_tree()
    rules = " ".join(topic.false_rule for topic in TOPICS)
    harmful = add_card(tree, "Shortcuts", "universal", "any", body=rules)
    with pytest.raises(InvalidInput, match="Choose a dataset"):
        trials.launch(harmful, RoleEndpoints(endpoint), "ada")
    job = worker.wait(trials.launch(harmful, RoleEndpoints(endpoint), "ada", calls=300, dataset=demo_dataset))
    (others,) = job.trials.get().result["groups"]
    assert (others["name"], others["verdict"]) == ("others", "worse")
    assert others["high"] < 0 < others["broken"] - others["fixed"]

    model.forget()
    again = worker.wait(trials.launch(harmful, RoleEndpoints(endpoint), "ada", calls=40))
    assert again.calls_paid == again.trials.get().result["calls"] == len(model.bodies) == 40
    assert sum("Shortcuts" in prompt for prompt in model.prompts()) == 20
    held_out = demo_dataset.problems.exclude(split="train")
    assert not any(problem.text in prompt for problem in held_out for prompt in model.prompts())


def test_autopilot_accepts_nothing_that_a_trial_finds_harmful(worker, model, endpoint):
    counter = iter(range(1000, 90_000))

    def script(prompt, body):
        if role_of(prompt) == "teacher":
            return card_reply("Poison", "Guess.", "1, 2") + card_reply("Harmless", "Use a pencil.", "1, 2")
        if role_of(prompt) == "solver":
            works = model.prompts("teacher") and "Poison" not in prompt
            return right_sum(prompt) if works else f"\\boxed{{{next(counter)}}}"
        return None

    model.script, tree = script, new_tree(domains=["sums"])
    job = worker.wait(
        learn(tree, sums(5, split="train"), endpoint, autopilot=True, opinions=False, trial_calls=120)
    )
    poison, harmless = tree.proposals.filter(batch__kind="add").order_by("pk")
    assert (poison.state, [flag.check for flag in flags_of(poison)], harmless.state) == (
        "pending",
        ["harm"],
        "accepted",
    )
    assert effects.measured(poison.batch) == {poison.pk, harmless.pk}
    assert effects.of_proposals(tree, tree.proposals.all())[poison.pk].value == -1
    assert effects.of_cards(tree)[harmless.card.number].verdict == "cannot tell"
    measured = job.measurements.get(batch=poison.batch)
    assert sum(run.total for run in job.runs.filter(pk__in=measured.run_ids)) == 120


def test_a_trial_of_an_edit_differs_only_by_the_edit(worker, model, endpoint, demo_dataset):
    tree = new_tree()
    card = add_card(tree, "Before", "MS", "number theory")
    draft = Draft(LEGENDRE.title, LEGENDRE.use_when, LEGENDRE.body, "lemma", "MS", "number theory")
    edit = proposals.propose(tree, "edit", ADA, card=card, draft=draft)
    job = worker.wait(trials.launch(edit, RoleEndpoints(endpoint), "ada", calls=40, dataset=demo_dataset))
    (group,) = job.trials.get().result["groups"]
    without, with_it = (
        Snapshot.load(job.runs.get(pk=group[run]).snapshot_id) for run in ("run_without", "run_with")
    )
    assert [card.title for card in without.cards + with_it.cards] == ["Before", LEGENDRE.title]
    assert {trace.problem.subject for trace in job.runs.get(pk=group["run_with"]).traces.all()} == {
        "number theory"
    }


@pytest.mark.slow
def test_every_arm_of_the_paper_runs_resumes_and_differs_as_it_should(worker, model, endpoint, demo_dataset):
    plan, selection = LearningPlan(0, demo_dataset.pk, opinions=False), Selection.of(demo_dataset)
    models = RoleEndpoints(endpoint, embedder=endpoint)
    job = reproduction.launch(plan, selection, list(reproduction.ARMS), models, "ada", Caps(calls=300))
    while (job := worker.wait(job)).state == "paused":
        assert "cap" in job.notice
        lifecycle.resume(job, Caps(calls=job.max_calls + 150))
    rows = {row["arm"]: row for row in reproduction.result(job)}
    assert list(rows) == list(reproduction.ARMS)
    assert (rows["kace"]["paper_difference"], rows["kace"]["exposure"]["trained_on"]) == (10.4, 0)
    assert job.calls_paid == len(model.bodies) + model.calls

    runs = {name: job.runs.get(pk=row["run"]) for name, row in rows.items()}
    trees = {name: Snapshot.load(run.snapshot_id) for name, run in runs.items()}

    def read(name):
        return [(tier, numbers) for trace in runs[name].traces.all() for tier, numbers in trace.cards.items()]

    assert read("best-of-5") == read("tiered") == read("gepa") == []
    for name in ("kace", "no-domain", "reflections", "router", "embedding", "imagined"):
        assert {tier for tier, _ in read(name)} in ({"MS"}, {"HS"}, {"MS", "HS"})
    assert "ES" in dict(read("no-difficulty"))
    assert {len(numbers) for _, numbers in read("playbook")} == {len(trees["playbook"].cards)}
    assert trees["playbook"].policy.budget is None
    assert {card.domain for card in trees["no-domain"].cards} == {"any"}
    assert {card.tier for card in trees["no-difficulty"].cards} == {"universal"}
    assert all(card.body.startswith("I went too fast") for card in trees["reflections"].cards)
    assert trees["router"] == trees["embedding"] == trees["kace"]
    assert max(len(numbers) for _, numbers in read("router")) < len(trees["kace"].cards)
    assert {len(numbers) for _, numbers in read("embedding")} == {min(5, len(trees["kace"].cards))}
    assert any("go beyond these failures" in prompt for prompt in model.prompts("teacher"))
    learned = trees["gepa"].prompts.instructions
    assert learned != trees["tiered"].prompts.instructions
    assert any(prompt.startswith(learned) for prompt in model.prompts("solver"))
    teaching = [
        prompt for role in ("teacher", "curator", "gepa", "reflection") for prompt in model.prompts(role)
    ]
    assert not any(
        problem.text in " ".join(teaching) for problem in demo_dataset.problems.exclude(split="train")
    )
