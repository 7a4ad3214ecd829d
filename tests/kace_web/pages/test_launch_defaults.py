import pytest

from solver.datasets.store import NewProblem, add_problems
from solver.engine.answers.kinds import AnswerKind
from tests.launching import new_tree

pytestmark = pytest.mark.django_db


def test_a_round_starts_with_a_dataset_whose_labels_the_tree_has(client_for, endpoint):
    def labelled(*labels):
        settings = {"answer_kind": AnswerKind(name="label", labels=labels).as_json()}
        problems = [NewProblem(f"Is it {labels[0]}?", labels[0])]
        return add_problems(labels[0], problems, settings=settings, actor="ada").dataset

    fitting, _ = labelled("red", "blue"), labelled("yes", "no")
    tree = new_tree(answer_kind=fitting.kind)
    form = client_for("reviewer").get(f"/rounds/new/?tree={tree.pk}").context["form"]
    assert form.initial["dataset"] == fitting.pk
