"""Each of the guards on what a teacher, a curator or a trial may use, by itself."""

import pytest

from cards import versions
from learner.measuring import trials
from learner.plans import RoleEndpoints
from learner.teaching import evidence
from solver.datasets.splitting import split_at_random
from solver.errors import InvalidInput
from tests.launching import ADA, add_card, evaluate, learn, new_tree
from tests.learner.conftest import puzzles


@pytest.fixture
def run(worker, staged, endpoint):
    return worker.wait(evaluate(puzzles(*[("algebra", "MS")] * 3), endpoint)).runs.get()


def test_a_problem_held_out_at_any_moment_is_neither_listed_nor_shown(run):
    listed, _ = evidence.failures(run)
    run.evaluation.dataset.problems.filter(pk=listed[0].problem_id).update(split="test")
    assert list(evidence.teachable_traces(run)) == listed[1:]
    assert [trace for trace, _ in evidence.shown_failures(listed, 8000)] == listed[1:]


@pytest.mark.parametrize(
    ("flag", "reason"), [("truncated", "truncated"), ("undecided", "could not be compared")]
)
def test_a_doubtful_failure_teaches_nothing(run, flag, reason):
    run.traces.filter(pk=run.traces.first().pk).update(**{flag: True})
    useful, set_aside = evidence.failures(run)
    assert len(useful) == 2
    assert reason in "".join(set_aside)


def test_a_trial_never_borrows_problems_from_an_evaluation_on_held_out_ones(worker, staged, endpoint):
    tree = new_tree()
    card = add_card(tree, "Tried", "MS", "algebra")
    job = worker.wait(
        evaluate(puzzles(("algebra", "MS", "test")), endpoint, version=versions.freeze(tree, ADA))
    )
    assert job.runs.get().traces.get().cards == {"MS": [1]}
    with pytest.raises(InvalidInput, match="No train problem"):
        trials.launch(card, RoleEndpoints(endpoint), "ada")


def test_a_later_split_holds_out_problems_that_no_round_has_seen(worker, staged, endpoint):
    tree, dataset = new_tree(), puzzles(*[("algebra", "ES")] * 10)
    worker.wait(learn(tree, dataset, endpoint, limit=6))
    split_at_random(dataset, test="4")
    assert not dataset.problems.filter(split="test", traces__isnull=False).exists()
