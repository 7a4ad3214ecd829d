import pytest

from solver.engine.answers import Verdict
from solver.engine.answers.kinds import AnswerKind
from solver.engine.answers.rules import rules_for

CENTS = rules_for(AnswerKind(name="number", decimals=2), "")
WITHIN = rules_for(AnswerKind(name="number", tolerance=0.3), "")


@pytest.mark.parametrize(
    ("rules", "reply", "gold", "equal"),
    [
        (CENTS, "2.675", "2.68", True),
        (CENTS, "-2.675", "-2.68", True),
        (CENTS, "2.674", "2.68", False),
        (CENTS, "0.20", "0.2", True),
        (CENTS, "$1,250.00", "1250", True),
        (CENTS, "-0.001", "0", True),
        (CENTS, r"\boxed{\$1,234,567.891}", "1234567.89", True),
        (CENTS, "Answer: $1,234,567.80", "1234567.89", False),
        (CENTS, "Answer: -$5.00", "-5", True),
        (CENTS, "Answer: USD 5.00", "$5", True),
        (CENTS, "1E+12", "1,000,000,000,000", True),
        (CENTS, r"\boxed{1.5 \times 10^3}", "1.5E+03", True),
        (CENTS, "The answer is €2.5 million.", "2500000", True),
        (CENTS, r"\boxed{\frac{2}{3}}", "0.67", True),
        (CENTS, r"\boxed{\sqrt{2} \approx 1.414}", "1.41", True),
        (CENTS, r"\boxed{\text{ROI} = 8.00}", "8", True),
        (CENTS, "8.00x", "8", True),
        (CENTS, r"\boxed{5 \text{ cm}}", r"5 \text{ kg}", False),
        (CENTS, "15.00%", "15.0", True),
        (CENTS, "33.33%", "0.33", True),
        (CENTS, "0.15", "15%", True),
        (CENTS, "0.154", "15%", False),
        (CENTS, "0.15%", "15%", False),
        (CENTS, "15", "0.15", False),
        (CENTS, "0.4%", "0", False),
        (WITHIN, "1.3", "1", True),
        (WITHIN, "0.7", "1", True),
        (WITHIN, "1.3000001", "1", False),
        (WITHIN, "1000001", "1000000", False),
        (WITHIN, "40%", "0.2", False),
    ],
)
def test_numbers_are_compared_at_the_stated_precision(rules, reply, gold, equal):
    assert rules.grade(rules.find(reply).text, gold) is Verdict.of(equal)


@pytest.mark.parametrize(
    "reply",
    ["Answer: 3 or 4", r"\boxed{x=1, y=2}", r"\boxed{2\pi}", "Answer: at least 5", r"\boxed{1/0}", "Paris"],
)
def test_what_is_not_one_number_casts_no_vote(reply):
    assert CENTS.find(reply) is None


def test_a_gold_that_is_no_number_is_undecided():
    assert CENTS.grade("5", "five or so") is Verdict.UNDECIDED
