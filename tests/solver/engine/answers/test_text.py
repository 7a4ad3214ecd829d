import asyncio

import pytest

from solver.engine.answers import Verdict
from solver.engine.answers.kinds import AnswerKind
from solver.engine.answers.rules import rules_for
from solver.engine.answers.text import aliases_of, gold_with_aliases

RULES = rules_for(AnswerKind(name="text"), "")
QUERY = "SELECT a, COUNT(*) -- answer: a count\nFROM t\nWHERE b IN (" + "'x', " * 500 + "'y');"


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Romeo and Juliet", "Romeo and Juliet"),
        ("It is a play.\nAnswer: Romeo and Juliet", "Romeo and Juliet"),
        ("**Answer: St. Louis**\nI hope this helps.", "St. Louis"),
        ("**Final answer:** **Paris**.", "Paris"),
        ("The answer is St. Louis. It has an arch.", "St. Louis"),
        ("The answer is J. K. Rowling, who wrote it.", "J. K. Rowling"),
        ("Answer: It floats. Ice is less dense.\n\nExplanation: none", "It floats. Ice is less dense."),
        ("Answer: He sang that the answer is blowing", "He sang that the answer is blowing"),
        (r"\boxed{\text{New York}}", "New York"),
        ("Answer: unknown", "unknown"),
        ("Answer: -5", "-5"),
        ("Answer: Paris\n#### Sources\nAn atlas", "Paris"),
        ("The answer is a join.\n```sql\nSELECT 1\n```", "SELECT 1"),
        (f"```sql\nSELECT 1\n```\nBetter:\n```sql\n{QUERY}\n```\nIt counts rows.", QUERY),
        (f"Answer:\n```sql\n{QUERY}\n```\nIt gives\n```\n3\n```", QUERY),
        (f"```sql\n{QUERY}\n```\nAnswer: the query above", QUERY),
        (f"<answer>\n{QUERY}\n</answer>", QUERY),
        (f"Answer: {QUERY}\n\nIt counts rows.", QUERY),
        ("```python\nprint(capital)\n```\nAnswer: Paris", "Paris"),
        ("```sql\nSELECT a FR", None),
        ("<answer>SELECT a FR", None),
        ("It is a city.\nAnswer:", None),
        ("I don't know.", None),
        ("Answer: ...", None),
        ("<think>Answer: Paris", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_answer_is_kept_as_written(reply, text):
    answer = RULES.find(reply)
    assert (answer and answer.text) == text


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ('"the Beatles."', "Beatles", True),
        ("An  apple!", "apple", True),
        ("O’Neil", "o'neil", True),
        (r"\text{Paris}", "PARIS", True),
        ("A", "a.", True),
        ("The The", "the the", True),
        ("A", "The", False),
        ("The The", "The", False),
        ("Vitamin A", "Vitamin", False),
        ("Romeo", "Romeo and Juliet", False),
        ("-5", "5", False),
        (".5", "5", False),
        ("1.5", "15", False),
        ("5!", "5", False),
        ("10²", "102", False),
        ("C++", "C", False),
        ("A*", "A", False),
        ("a > b", "a < b", False),
        ("(0, 1)", "[0, 1]", False),
        ("?", "!", False),
    ],
)
def test_only_case_articles_and_edge_punctuation_are_set_aside(one, other, equal):
    assert RULES.grade(one, other) is Verdict.of(equal)
    assert asyncio.run(RULES.agree(other, one)) is equal


@pytest.mark.parametrize("aliases", [["NYC", "New York, N.Y."], ["Zürich"], ['["a"]'], ["[5, 4]"], ["[]"]])
def test_aliases_are_read_back_and_each_is_accepted(aliases):
    gold = gold_with_aliases(aliases)
    assert aliases_of(gold) == aliases
    assert {RULES.grade(alias, gold) for alias in aliases} == {Verdict.EQUAL}
    assert RULES.grade("York", gold) is Verdict.DIFFERENT
