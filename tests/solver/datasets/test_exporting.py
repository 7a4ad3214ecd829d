import csv
import random

import pytest

from solver.datasets.exporting import export_lines
from solver.datasets.store import NewProblem, add_problems
from solver.engine.answers.kinds import AnswerKind
from solver.spreadsheets import csv_lines

FIELDS = ("text", "answer", "solution", "subject", "level", "source_id", "split", "columns")


def test_only_plain_numbers_may_start_like_a_formula():
    cells = ["=1+1", "-x", " @a", "＋1", "\tx", "-5", -0.5, "1e-3", "a=b", None, 'say "hi"\n']
    header, row = csv.reader(csv_lines(["=h"], [cells]))
    assert header == ["'=h"]
    assert row == ["'=1+1", "'-x", "' @a", "'＋1", "'\tx", "-5", "-0.5", "1e-3", "a=b", "", 'say "hi"\n']


PIECES = [
    *("(7)", "025", "27.0", "2-Jan", "#NAME?", "1E+12", "1,234.5", "$x$", "\\boxed{3}", "#### 4", "Level 5"),
    *(
        '["a", "b"]',
        '{"answer": 1}',
        "![a](b.png)",
        "=1+1",
        "'=1",
        "'",
        '"',
        ",",
        ";",
        "\t",
        " ",
        "\n",
        "\r\n",
    ),
    *("\r", "\u2028", "é", "正", "algebra", "Algebra.", "problem", "\n\nA. 1\nB. 2"),
]
KINDS = [
    AnswerKind(),
    AnswerKind(name="text"),
    AnswerKind(name="choice"),
    AnswerKind(name="number", tolerance=0.5),
    AnswerKind(name="label", labels=("unused", "b", "a")),
]


def random_problem(chance, kind):
    def text(least=1):
        made = "".join(chance.choices(PIECES, k=chance.randint(least, 3)))
        return made if made.strip() or not least else text()

    names = chance.sample(
        ["ground_truth", "split", "year", "a.b", "question", "choices"], chance.randint(0, 2)
    )
    answer = chance.choice(kind.labels[1:]) if kind.labels else text()
    split = chance.choice(["train", "validation", "test"])
    return NewProblem(text(), answer, text(0), text(0), text(0), text(0), split, {n: text() for n in names})


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize("seed", range(10))
def test_an_export_imports_as_the_same_problems(imported, format, seed):
    chance, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    problems = [random_problem(chance, kind) for _ in range(chance.choice([1, 2, 40, 60]))]
    original = add_problems(
        "original", problems, settings={"answer_kind": kind.as_json()}, actor="ada"
    ).dataset
    copy = imported("".join(export_lines(original, original.problems.all(), format))).added.dataset
    assert copy.kind == kind
    assert list(copy.problems.order_by("pk").values(*FIELDS)) == list(
        original.problems.order_by("pk").values(*FIELDS)
    )


def test_an_answer_edited_in_an_export_is_read_like_any_other(imported):
    problems = [NewProblem("One?", "(7)"), NewProblem("Two?", "1/2"), NewProblem("Three?", "x")]
    original = add_problems("original", problems, actor="ada").dataset
    text = "".join(export_lines(original, original.problems.all(), "csv"))
    result = imported(text.replace('"1/2"', "2-Jan").replace('"x"', "27.0"))
    assert [row.row for row in result.skipped] == [3]
    assert list(result.added.dataset.problems.order_by("pk").values_list("answer", flat=True)) == [
        "(7)",
        "27",
    ]
