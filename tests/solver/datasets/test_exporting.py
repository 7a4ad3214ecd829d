import csv

import pytest

from solver.datasets.exporting import export_lines
from solver.datasets.store import NewProblem, add_problems
from solver.spreadsheets import csv_lines

FIELDS = ("text", "answer", "solution", "subject", "level", "source_id", "split", "columns")


def test_only_plain_numbers_may_start_like_a_formula():
    cells = ["=1+1", "-x", " @a", "＋1", "\tx", "-5", -0.5, "1e-3", "a=b", None, 'say "hi"\n']
    header, row = csv.reader(csv_lines(["=h"], [cells]))
    assert header == ["'=h"]
    assert row == ["'=1+1", "'-x", "' @a", "'＋1", "'\tx", "-5", "-0.5", "1e-3", "a=b", "", 'say "hi"\n']


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_imports_as_the_same_problems(imported, format):
    problems = [
        NewProblem(
            '=SUM("é")\u2028,\nnext', "-\\frac{1}{2}", "So.", "Algebra", "5", "a", "test", {"year": 1}
        ),
        NewProblem("Two?", "-2"),
    ]
    original = add_problems("original", problems, actor="ada").dataset
    copy = imported("".join(export_lines(original, original.problems.all(), format))).added.dataset
    assert list(copy.problems.order_by("pk").values(*FIELDS)) == list(
        original.problems.order_by("pk").values(*FIELDS)
    )
