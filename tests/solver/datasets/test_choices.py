import pytest

from solver.engine.answers.lettered_options import options_in
from solver.errors import InvalidInput

Q, OPTIONS = "Which is prime?", ["21", "27", "31", "33"]
TEXT = f"{Q}\n\nA. 21\nB. 27\nC. 31\nD. 33"
LABELLED = [{"label": label, "text": text} for label, text in zip("ABCD", OPTIONS, strict=True)]
FORMS = {
    "list": [{"question": Q, "choices": OPTIONS, "answer": "C"}],
    "the option's text": [{"question": Q, "choices": [21, 27, 31, 33], "answer": 31.0}],
    "letter and text": [{"question": Q, "choices": OPTIONS, "answer": "(C) 31"}],
    "lettered list": [
        {"question": Q, "options": ["A)21", "B)27", "C)31", "D)33"], "correct": "C", "cot": "So"}
    ],
    "object": [
        {"question": Q, "options": dict(zip("ABCD", OPTIONS, strict=True)), "label": "C", "answer": None}
    ],
    "text": [{"question": Q, "options": "a ) 21 , b ) 27 , c ) 31 , d ) 33", "correct": "c"}],
    "nested": [{"question": {"stem": Q, "choices": LABELLED}, "answerKey": "C"}],
    "numbered": [{"question": Q, "choices": {"text": OPTIONS, "label": list("1234")}, "answerKey": "3"}],
    "in the problem": [{"question": TEXT, "answer": "(C)"}],
    "in the problem and a column": [{"question": TEXT, "choices": OPTIONS, "answer": "C"}],
    "letter columns": f"question,A,B,C,D,E,answer\n{Q},21,27,31,33,,C\n",
    "named columns": f"question,Option 1,Option 2,Option 3,Option 4,answer\n{Q},21,27,31,33,option3\n",
    "no header": f"{Q},21,27,31,33,C\n",
    "numpy's list": f"question,choices,answer\n{Q},['21' '27' '31' '33'],C\n",
    "bars": f"question,choices,answer\n{Q},21 | 27 | 31 | 33,C\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_options_in_every_form_follow_the_question(imported, form):
    dataset = imported(FORMS[form]).added.dataset
    assert dataset.kind.name == "choice"
    assert list(dataset.problems.values_list("text", "answer")) == [(TEXT, "C")]


def indexed(*answers, options=OPTIONS):
    return [{"question": f"Case {n}?", "choices": options, "answer": each} for n, each in enumerate(answers)]


@pytest.mark.parametrize(
    ("records", "form", "letters"),
    [(indexed(2, 0), "", "CA"), (indexed(2, 4), "", "BD"), (indexed(2, 1), "index-from-1", "BA")],
)
def test_an_index_counts_as_the_file_or_the_user_says(pairs, records, form, letters):
    assert "".join(answer for _, answer in pairs(records, answer_form=form)) == letters


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (indexed(2, 1), "“2” in row 1.*“index-from-0” or “index-from-1”"),
        (indexed(0, 2, options=["2", "1", "0"]), "“text” or “index-from-0”"),
    ],
)
def test_an_index_that_the_file_does_not_settle_is_asked_about(imported, records, cause):
    with pytest.raises(InvalidInput, match=cause):
        imported(records)


def test_right_and_wrong_columns_get_the_same_shuffle_in_any_order(pairs):
    rows = [f"Case {n}?,right,one,two,three\n" for n in range(40)]
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n"
    stored = pairs(header + "".join(rows))
    assert {options_in(text)["ABCD".index(letter)] for text, letter in stored} == {"right"}
    assert {letter for _, letter in stored} == set("ABCD")
    assert pairs(header + "".join(reversed(rows)), into="other") == stored[::-1]


def test_a_row_whose_options_or_answer_are_broken_is_listed(imported):
    records = [
        *indexed(*"ABCDABCD", "E", "A, B"),
        *indexed("A", options=["1", "", "3"]),
        *indexed("A", options=[]),
    ]
    causes = ["does not name one of its 4", "does not name one", "option B is empty", "no options"]
    for row, cause in zip(imported(records).skipped, causes, strict=True):
        assert cause in row.reason


def test_a_spreadsheets_dates_and_totals_are_listed(imported):
    result = imported("question,A,B,answer\nHalf?,2-Jan,3,A\nWhen?,2-Jan,3-Jan,A\nTotal,4,6,B\n")
    date, total = result.skipped
    assert "option “2-Jan” is a date" in date.reason and "row of totals" in total.reason


def test_under_another_kind_the_answer_is_the_text_of_the_option(pairs):
    assert pairs(FORMS["list"], grader="math") == [(f"{Q}\n\nOptions:\n- 21\n- 27\n- 31\n- 33", "31")]


def test_columns_of_operands_are_not_options(pairs):
    assert pairs("question,a,b,answer\nThe larger of 3 and 4?,3,4,4\n") == [("The larger of 3 and 4?", "4")]
