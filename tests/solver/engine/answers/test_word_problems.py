import os
import subprocess
import sys

import pytest

from solver.engine.answers import Verdict, extract, grade


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("His change is $80 - $25 = $55.", "55", "25"),
        ("They need $200 - $174 = $26 more.", "26", "174"),
        ("The cost is $1,100 + (9 x $250) = $3,350", "3350", "250"),
        ("So she has 6 x 12 = 72 beads.", "72", "12"),
        ("She has 3 boxes x 4 = 12 pens.", "12", "4"),
        ("He receives a $10 - $6 = $4 refund.", "4", "6"),
        ("The average is 230 miles/train.", "230", "1"),
        ("So 3/5 of 50 = 30.", "30", "50"),
        ("So the baker sells 90 rolls in 3 days.", "90", "3"),
        ("Then the plant is 40 cm tall after 5 weeks.", "40", "5"),
        ("He needs 5 pounds of beef to make 80 meatballs.", "5", "80"),
        ("He earns $50 on the 3rd day.", "50", "3"),
        ("Adding 3 to it results in 12 apples.", "12", "3"),
        ("So 3 workers finish in 4 days.", "4", "3"),
        ("After buying 3 books, she will finish in 4 days.", "4", "3"),
        ("That is 20 plus 15, or 35.", "35", "15"),
        ("That is 8 hours, or 8 x 60 minutes, or 480 minutes.", "480", "8"),
        ("The price is 80% of $400, or $320.", "320", "400"),
        ("The roots are 1/2, or 3/2.", "1/2, 3/2", "3/2"),
        ("He ends on the 21st floor.", "21", "1"),
        ("The answer is 12 square meters.", "12", r"12\text{ m}"),
        (r"\boxed{\text{Tom has 9 coins}}", "9", r"\text{Ann has 9 coins}"),
        (r"\boxed{0 < a+b \le 9}", "(0, 9]", "[0, 9]"),
        (r"\boxed{5, 4, 1}", "[5, 4, 1]", "[1, 4, 5]"),
        (r"\boxed{(5, 4, 1)}", "[5, 4, 1]", "[1, 4, 5]"),
    ],
)
def test_a_closing_line_gives_its_result_and_no_other_number(reply, right, wrong):
    answer = extract(reply).text
    assert grade(answer, right) is Verdict.EQUAL
    assert grade(answer, wrong) is not Verdict.EQUAL


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("5 x 3 = 16", "16"),
        ("3x2 + 5 = 17", "17"),
        (r"\text{Tom has 9 million}", "9"),
        (r"\text{Tom has 9 or more}", "9"),
        (r"\text{Tom has 2 times as many}", "2"),
        (r"\text{Nobody has 9 coins}", "9"),
        (r"0 \le 2x \le 9", "[0, 9]"),
        ("1, 2", "[1, 2]"),
    ],
)
def test_a_near_miss_is_not_accepted(answer, gold):
    assert grade(answer, gold) is not Verdict.EQUAL


def test_no_pattern_depends_on_the_hash_seed():
    script = """
import re
compile, patterns = re.compile, []
re.compile = lambda pattern, flags=0: patterns.append(pattern) or compile(pattern, flags)
import solver.engine.answers.rules
print(ascii(patterns))
"""
    one, other = (
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "17"
    )
    assert b"centimeter" in one
    assert one == other
