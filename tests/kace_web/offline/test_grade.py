import json
import os

import pytest
from typer.testing import CliRunner

from kace_web.offline.grade import app
from solver.errors import InvalidInput
from tests.conftest import run_kace


@pytest.fixture
def graded(tmp_path):
    def run(content, *flags):
        (tmp_path / "rows").write_bytes(content)
        result = CliRunner().invoke(app, [str(tmp_path / "rows"), *flags], catch_exceptions=False)
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_rows_come_back_with_a_verdict_and_no_workspace_is_made(tmp_path):
    rows = [{"id": 1, "pred": r"So \boxed{25}.", "gold": "025"}, {"pred": "3", "gold": "4", "correct": True}]
    environment = {**os.environ, "KACE_HOME": str(tmp_path / "home")}
    result = run_kace("grade", "-", env=environment, stdin="\n".join(map(json.dumps, rows)))
    assert result.returncode == 0
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {**rows[0], "correct": True},
        {**rows[1], "correct": False},
    ]
    assert "1 of 2 correct" in result.stderr
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("pred", "gold", "correct"),
    [
        (27, 27.0, True),
        (0, "0", True),
        ("0.0000001", 1e-7, True),
        ("2, 1", ["1", "2"], True),
        ("1, 2", [1, 2], True),
        ("2, 1", [1, 2], False),
        (r"\boxed{[5, 4, 0.5]}", [5, 4, 0.5], True),
        ([5, 4, 1], [5, 4, 1], True),
        ("[1, 4, 5]", [5, 4, 1], False),
        ("October 30", r"\text{October 30}", True),
        ("two lines", r"\text{two lines}", True),
        (None, "0", False),
        (None, "None", False),
        (float("nan"), "nan", False),
        ("<think>7", "7", False),
    ],
)
def test_values_are_read_as_tables_write_them(graded, pred, gold, correct):
    [row] = graded(json.dumps({"pred": pred, "gold": gold}).encode())
    assert row["correct"] is correct


@pytest.mark.parametrize(
    ("flags", "right", "wrong"),
    [
        ("choice", {"pred": "Answer: (B) 7", "gold": "B"}, {"pred": "Answer: B or C", "gold": "B"}),
        (
            "choice",
            {"pred": "blue", "gold": "B", "choices": ["red", "blue"]},
            {"pred": "Answer: A", "gold": "blue", "choices": {"A": "red", "B": "blue"}},
        ),
        ("label", {"pred": "Answer: Ham.", "gold": "ham"}, {"pred": "Answer: spam, ham", "gold": "spam"}),
        ("label --label a --label b", {"pred": "A", "gold": "a"}, {"pred": "b", "gold": "a"}),
        ("text", {"pred": "the US", "gold": ["USA", "US"]}, {"pred": None, "gold": "US"}),
        ("number --decimals 1", {"pred": "$2.25", "gold": 2.3}, {"pred": 2.24, "gold": 2.3}),
        ("number --tolerance 0", {"pred": "1E+22", "gold": 1e22}, {"pred": 2.24, "gold": 2.25}),
    ],
)
def test_each_kind_of_answer_is_graded(graded, flags, right, wrong):
    rows = graded(f"{json.dumps(right)}\n{json.dumps(wrong)}".encode(), "--grader", *flags.split())
    assert rows == [right | {"correct": True}, wrong | {"correct": False}]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("judge", "Choose from math, choice, label, text, number"),
        ("number", "needs --tolerance or --decimals"),
        ("label", "Name each allowed answer with --label"),
        ("text --decimals 2", "Only the number kind"),
    ],
)
def test_a_kind_without_its_settings_is_refused(graded, flags, message):
    with pytest.raises(InvalidInput, match=message):
        graded(b'{"pred": 1, "gold": 1}', "--grader", *flags.split())


def test_an_undecided_row_says_so(graded):
    [row] = graded(json.dumps({"pred": r"\boxed{9^{9^{9^9}}}", "gold": 9}).encode())
    assert (row["correct"], row["undecided"]) == (False, True)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("utf-8", "\r")])
def test_encodings_line_ends_and_blank_lines_make_no_difference(graded, encoding, newline):
    text = newline.join(['{"pred": "a\u2028 −3", "gold": -3}', "", '{"pred": "90°", "gold": 90}', ""])
    assert [row["gold"] for row in graded(text.encode(encoding))] == [-3, 90]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"pred": 1, "gold": 1}\n\n{"pred": 1}', 'line 3: "gold" is missing'),
        (b'{"pred": 1, "gold": null}', 'line 1: "gold" is empty'),
        (b'{"pred": {"a": 1}, "gold": 1}', '"pred" must be text'),
        (b"pred,gold", "line 1: not JSON"),
        (b"[1]\n" * 12, "and 2 more"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"pred": "\xe9", "gold": 1}', "Save it as uncompressed UTF-8"),
        (b"", "has no rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(graded, content, message):
    with pytest.raises(InvalidInput, match=message):
        graded(content)
