import pytest

from solver.errors import InvalidInput

Q = "How many?"
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": Q}]


@pytest.mark.parametrize(
    "record",
    [
        {"QUESTION": Q, "Final Answer (cm)": 7},
        {"input": Q, "target": "7"},
        {"Problem": "12", "Question": Q, "Answer": 7},
        {"problem": Q, "question": f"{Q} Think.", "answer": 7},
        {"prompt": CHAT, "reward_model": {"ground_truth": "7", "style": "rule"}},
        {"prompt": str(CHAT), "label": "7"},
        {"messages": [*CHAT, {"role": "assistant", "content": "So \\boxed{7}."}]},
        {"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": "The answer is 7."}]},
        {"Body": "How", "Question": "many?", "Answer": 7.0},
        {"question": {"text": Q}, "answer": {"value": 7}},
        {"problem": Q, "solution": "First \\boxed{3}, no: $\\boxed{7}$."},
        {"problem": Q, "solution": "7"},
        {"problem": Q, "answer": "8", "ground_truth": "7"},
        {"problem": Q, "answer": "7", "split": "test", "columns": {"ground_truth": "8"}},
        {"problem": Q, "solution": "7", "correct": True},
        {"context": Q, "target": "7.0"},
        {"content": Q, "answer": 7},
        {"iIndex": 0, "sQuestion": Q, "lSolutions": [7.0]},
        {"input": f'{{"question": "{Q}"}}', "expectedOutput": '{"answer": "7"}'},
    ],
)
def test_columns_are_guessed(pairs, record):
    assert pairs([record]) == [(Q, "7")]


ANSWERS = [
    (27.0, "27"),
    ("27.0", "27"),
    ("025", "25"),
    ("000", "0"),
    (0, "0"),
    ("100", "100"),
    ("0101", "0101"),
    (1e-7, "0.0000001"),
    (10**30 + 1, str(10**30 + 1)),
    ("Add them.\n#### 2,125", "2125"),
    ("100,200", "100,200"),
    ("1,234.5", "1234.5"),
    ("1.234,5", "1234.5"),
    ("−１２", "-12"),
    ("1\xa0234", "1234"),
    (["$\\frac{1}{2}$"], "\\frac{1}{2}"),
    (["$69$,$84$"], "69,84"),
    ([1, 2.0], "[1, 2]"),
    ("1E+12", "1000000000000"),
    ("2.5E-03", "0.0025"),
    ([[1, 2], [3, 4]], "(1, 2), (3, 4)"),
    ("['3', '5']", "3, 5"),
    ("[1, 2]", "[1, 2]"),
    ("\\$5", "\\$5"),
    ("12 (cm)", "12"),
    ("12 [m/s]", "12"),
    ("2 (x)", "2 (x)"),
    ("1/2", "1/2"),
]


def test_only_formatting_is_stripped_from_answers(pairs):
    stored = pairs([{"problem": f"Case {n}?", "answer": given} for n, (given, _) in enumerate(ANSWERS)])
    assert [answer for _, answer in stored] == [expected for _, expected in ANSWERS]


def test_the_other_fields_are_kept(imported):
    worked = "She sells nine eggs at two dollars each.\n#### 18"
    record = {
        "question": "A\x00 b\ud800?",
        "answer": worked,
        "type": "Algebra",
        "level": "Level 5",
        "ID": 3.0,
    }
    problem = imported([{**record, "year": 1999}]).added.dataset.problems.get()
    assert (problem.text, problem.answer, problem.solution) == ("A b\ufffd?", "18", worked)
    assert (problem.subject, problem.level, problem.source_id) == ("Algebra", "5", "3")
    assert (problem.columns, problem.split) == ({"year": "1999"}, "train")


def test_spellings_of_a_subject_become_one(imported):
    subjects = ["ALGEBRA", "Algebra", "Algebra", "algebra."]
    result = imported([{"problem": f"Case {n}?", "answer": n, "subject": s} for n, s in enumerate(subjects)])
    assert set(result.added.dataset.problems.values_list("subject", flat=True)) == {"Algebra"}


def test_files_joined_from_several_may_name_columns_differently(pairs):
    records = [{"problem": "One?", "answer": 1}, {"Question": "Two?", "Answer": 2}]
    assert pairs(records) == [("One?", "1"), ("Two?", "2")]


def test_ambiguous_columns_are_reported_and_one_can_be_chosen(pairs):
    records = [{"problem": "Wie viele?", "question": Q, "answer": 7}]
    with pytest.raises(InvalidInput, match="Both “problem” and “question”"):
        pairs(records)
    with pytest.raises(InvalidInput, match=r"no column “text”.*“question”"):
        pairs(records, columns={"problem": "text"})
    assert pairs(records, columns={"problem": "Question"}) == [(Q, "7")]


def test_a_solution_that_marks_no_answer_is_not_guessed_at(imported):
    prose = "We count the cases one by one, and there turn out to be 7 or so."
    result = imported([{"problem": "One?", "solution": "\\boxed{1}"}, {"problem": Q, "solution": prose}])
    assert [(row.row, "marks none" in row.reason) for row in result.skipped] == [(2, True)]


def test_levels_can_be_chosen(pairs):
    records = [{"problem": f"Case {n}?", "answer": n, "difficulty": float(n)} for n in range(1, 7)]
    assert [answer for _, answer in pairs(records, levels="4–5")] == ["4", "5"]


def test_several_answers_stay_unordered(pairs):
    assert pairs([{"problem": Q, "answers": [5, 4]}]) == [(Q, "5, 4")]


def test_answers_that_a_spreadsheet_changed_are_listed(imported):
    damaged = ["03/04/25", "3.4.25", "#SPILL!", "#WERT!", "Err:502", "1.2346E+15"]
    result = imported([{"problem": f"Case {n}?", "answer": each} for n, each in enumerate([*damaged, "1"])])
    assert [row.row for row in result.skipped] == [1, 2, 3, 4, 5, 6]


def test_columns_that_are_empty_at_first_are_not_lost(imported):
    rows = "".join(f"Case {n}?,{n},,,\n" for n in range(250))
    result = imported(f"problem,answer,subject,year,split\n{rows}Last?,1,Algebra,1999,test\n")
    last = result.added.dataset.problems.order_by("pk").last()
    assert (last.subject, last.columns, last.split) == ("Algebra", {"year": "1999"}, "test")


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (
            {"premise": "Al ran. Bo sat.", "hypothesis": "Al sat."},
            "Premise: Al ran. Bo sat.\n\nHypothesis: Al sat.",
        ),
        ({"schema": "CREATE TABLE pen(a)", "question": Q}, f"CREATE TABLE pen(a)\n\n{Q}"),
    ],
)
def test_a_premise_or_schema_does_not_run_into_the_question(pairs, record, text):
    assert pairs([{**record, "answer": 7}]) == [(text, "7")]
