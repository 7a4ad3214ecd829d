import pytest

from solver.datasets.browsing import withheld
from solver.datasets.duplicates import families
from solver.datasets.editing import correct_answer, set_excluded
from solver.datasets.store import NewProblem, add_problems
from solver.datasets.undoing import delete_dataset
from solver.engine.answers.lettered_options import with_options
from solver.models import Problem

TEXT = (
    "A rectangular garden has sides of $\\frac{1}{2}$ and $1000$ metres. A path of width $w \\le 7$ runs "
    "along its edge, and the rest is planted with beans. Find the largest possible area of the path."
)
FIGURE = "[asy] draw((0,0)--(9,0)--(9,4)--cycle); [/asy]"


def add(name, text, answer="42", split="train"):
    return add_problems(name, [NewProblem(text, answer)], split=split, actor="ada").dataset


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (TEXT.replace(" ", "\n ").upper(), "42"),
        (TEXT.replace("\\frac{1}{2}", "\\dfrac12").replace("1000", "1{,}000").replace("\\le", "≤"), "042"),
        (f"{TEXT} Let's think step by step and output the final answer within \\boxed{{}}.", "42.0"),
        (f"Solve the following math problem. Put your result on a line of its own.\n\n{TEXT}", "42"),
        (f"Problem 13. {TEXT}", "42"),
        (f"{TEXT} {FIGURE}", "42"),
        (TEXT.replace("Find the largest", "What is the greatest").replace("runs along", "follows"), "42"),
        ("Find the largest possible area of the path. " + TEXT.rpartition(" Find")[0], "42"),
        (TEXT, "41"),
    ],
)
def test_a_duplicate_of_a_test_problem_is_not_teachable(db, text, answer):
    add("train", text, answer)
    assert Problem.objects.teachable().count() == 1
    add("test", TEXT, split="test")
    assert not Problem.objects.teachable().exists()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ((TEXT, "42"), (TEXT.replace("1000", "2000"), "84")),
        ((TEXT, "42"), (TEXT.replace("1000", "2000"), "42")),
        ((TEXT, "42"), (TEXT.replace("largest", "smallest"), "0")),
        (("What is 17 + 1?", "18"), ("What is 17 - 1?", "16")),
        (("What is 1.5 + 1?", "2.5"), ("What is 15 + 1?", "16")),
        (("What is 2 + 2?", "4"), ("What is 2 * 2?", "4")),
        ((f"{TEXT} {FIGURE}", "42"), (f"{TEXT} {FIGURE.replace('9', '8')}", "40")),
        (("Find the final answer: x + x, for x one.", "2"), ("Find the final answer: x x, for x one.", "1")),
        (
            ("Give the final answer for a cube. How many faces?", "6"),
            ("Give the final answer for a prism. How many faces?", "5"),
        ),
    ],
)
def test_different_problems_stay_apart(db, one, other):
    add("train", *one)
    add("test", *other, split="test")
    assert Problem.objects.teachable().count() == 1


def test_a_new_problem_can_merge_two_families(db):
    add("train", f"{TEXT} {FIGURE}", "41")
    add("test", TEXT, split="test")
    assert Problem.objects.teachable().count() == 1
    add("bridge", f"{TEXT} {FIGURE}")
    assert not Problem.objects.teachable().exists()


def test_a_duplicate_is_found_among_templated_problems_with_few_comparisons(db, monkeypatch):
    def template(n):
        return (
            f"A bag holds {n} red marbles and {n + 3} blue marbles. Is the number of marbles in the bag odd?"
        )

    compared = []
    same_problem = families.same_problem
    monkeypatch.setattr(families, "same_problem", lambda *pair: compared.append(1) or same_problem(*pair))
    add_problems("train", [NewProblem(template(n), "yes") for n in range(3000)], actor="ada")
    add("test", template(1717).replace("holds", "contains"), "yes", split="test")
    assert [problem.text for problem in Problem.objects.held_out().filter(split="train")] == [template(1717)]
    assert len(compared) < 3000


def test_a_test_problem_withholds_its_duplicates_until_its_dataset_is_deleted(db):
    add("train", TEXT)
    test = add("test", TEXT, split="test")
    set_excluded(test.problems.get(), True, actor="ada")
    assert not Problem.objects.teachable().exists()
    delete_dataset(test)
    add("more", TEXT)
    assert Problem.objects.teachable().count() == 2


@pytest.mark.parametrize("corrected_first", [True, False])
def test_a_corrected_answer_is_matched_again(db, corrected_first):
    problem = add("train", TEXT.replace("Find the largest", "What is the greatest"), "24").problems.get()
    if corrected_first:
        correct_answer(problem, "42", actor="ada")
    test = add("test", TEXT, split="test")
    if not corrected_first:
        assert Problem.objects.teachable().exists()
        correct_answer(problem, "42", actor="ada")
    assert list(withheld(test)) == list(withheld(problem.dataset)) == [problem]


def test_a_shared_instruction_makes_no_duplicates(db):
    def instructed(*questions):
        before = "Work through the problem below with care. Your last line must have this form: Answer X.\n"
        after = "\nDo not forget to give the result alone on the last line."
        return [NewProblem(before + question + after, "6") for question in questions]

    asked = ["How many sides has a hexagon?", "How many faces has a cube?", "How many legs has an ant?"]
    add_problems("test", instructed(*asked), split="test", actor="ada")
    train = instructed("How many eggs are in half a dozen?", "How many sides has the hexagon?")
    dataset = add_problems("train", train, actor="ada").dataset
    assert [problem.text for problem in withheld(dataset)] == [train[1].text]


def test_options_count_but_their_order_does_not(db):
    add("test", with_options(TEXT, ["red", "green", "blue"]), "A", split="test")
    add("other options", with_options(TEXT, ["oak", "elm", "ash"]), "A")
    add("shuffled", with_options(TEXT, ["blue", "red", "green"]), "B")
    assert [problem.dataset.name for problem in Problem.objects.teachable()] == ["other options"]
