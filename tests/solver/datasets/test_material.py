import pytest

Q = "How many?"
TABLE = "Team | Score\nRed | 10"


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"table": TABLE, "table_title": "Darts"}, f"Darts\n{TABLE}\n\n{Q}"),
        ({"table": [["Team", "Score"], ["Red", 10]], "text": "In tens."}, f"In tens.\n\n{TABLE}\n\n{Q}"),
        ({"table": {"id": "t1", "header": ["Team", "Score"], "rows": [["Red", 10]]}}, f"{TABLE}\n\n{Q}"),
        ({"table": [{"Team": "Red", "Score": 10}]}, f"{TABLE}\n\n{Q}"),
        ({"paragraphs": [{"uid": 1, "text": "One."}, {"uid": 2, "text": "Two."}]}, f"One.\n\nTwo.\n\n{Q}"),
        ({"pre_text": ["Before."], "post_text": ["After."]}, f"Before.\n\nAfter.\n\n{Q}"),
        ({"figure": "[asy] draw(A--B); [/asy]", "image": "NONE"}, f"[asy] draw(A--B); [/asy]\n\n{Q}"),
        ({"text": f"Q: {Q} A: 7"}, Q),
    ],
)
def test_tables_and_passages_come_before_the_question(pairs, fields, text):
    assert pairs([{"question": Q, "answer": 7, **fields}]) == [(text, "7")]


@pytest.mark.parametrize(
    ("record", "text"),
    [
        ({"instruction": "Count.", "input": Q, "output": "7"}, f"Count. {Q}"),
        (
            {"questions": ["Who?", Q], "text": "A tale.", "answer": 7},
            f"A tale. Who?\n\n{Q}\n\nAnswer the last question.",
        ),
        ({"problem_text": Q, "answer_number": "7", "unit": "km"}, f"{Q} Give the answer in km."),
    ],
)
def test_a_problem_in_several_columns_is_joined(pairs, record, text):
    assert pairs([record]) == [(text, "7")]


@pytest.mark.parametrize(
    "fields",
    [
        {"Picture": "images/shaded part.png"},
        {"image": {"bytes": None, "path": "1"}},
        {"question": "See ![the figure](https://example.org/a.png). How many?"},
        {"question": [{"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": Q}]}]},
    ],
)
def test_a_row_that_needs_a_picture_is_listed(imported, fields):
    records = [{"question": "What is $5![x](2)$?", "answer": 1}, {"question": Q, "answer": 7, **fields}]
    assert [(row.row, "needs a picture" in row.reason) for row in imported(records).skipped] == [(2, True)]
    assert not imported(records, into="anyway", columns={"picture": "-"}).skipped
