import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver.engine.answers import Verdict
from solver.engine.answers.kinds import AnswerKind
from solver.engine.answers.lettered_options import options_in, with_options
from solver.engine.answers.rules import rules_for

CITIES = ["Paris", "St. Louis", "Rome", "Both A and C"]
NUMBERS = ["3", "-3", r"$\frac{1}{2}$", "1,000"]
LOOK_LIKE_LETTERS = ["E. coli", "A", "B cells", "O", "A virus"]


def rules(options):
    return rules_for(AnswerKind(name="choice"), with_options("Which?", options))


@pytest.mark.parametrize(
    ("options", "reply", "letter"),
    [
        ([], "B", "B"),
        ([], "(b)", "B"),
        ([], "The answer is (G) 144.", "G"),
        ([], r"\boxed{\text{C. } 12}", "C"),
        ([], r"$\boxed{\textbf{(D)}\ 7}$", "D"),
        ([], "The true statement is F. 6 > -9.", "F"),
        ([], "The answer is option C.", "C"),
        ([], "One is odd.\nThe correct option is **D**.", "D"),
        ([], "We need $\\boxed{v \\ll c}$.\n\n**Answer: B**", "B"),
        ([], "和为 11。\n【答案】C <eoa>", "C"),
        ([], "Nur eine ist prim.\nAntwort: D", "D"),
        ([], "Réponse : A", "A"),
        ([], '{"answer": "C"}', "C"),
        ([], "<answer>\nB\n</answer>", "B"),
        ([], "### Final Answer\n\n**C**", "C"),
        ([], "Answer: A\nWait, that fails. The correct answer is C.", "C"),
        ([], "\\boxed{B}\nIf x were negative, the answer would be C.", "B"),
        ([], "The answer is B. This answer is consistent with the data.", "B"),
        ([], "The answer is B, since A, C, and D fail.", "B"),
        ([], "The answer is B, not A.", "B"),
        ([], "A is too small.\nSo option C is correct.", "C"),
        ([], "Answer: B\n\nQuestion: Which is red?\nAnswer: D", "B"),
        (CITIES, r"\boxed{\text{rome}}", "C"),
        (CITIES, "The answer is St. Louis, because of the arch.", "B"),
        (CITIES, "Answer: B. St. Louis", "B"),
        (CITIES, "Answer: Rome (C)", "C"),
        (CITIES, r"\boxed{C Rome}", "C"),
        (CITIES, "The answer is C. The most common wrong answer is A.", "C"),
        (CITIES, "Answer: C (Rome)", "C"),
        (CITIES, "Answer: D. Both A and C", "D"),
        (CITIES, "Answer: both A and C", "D"),
        (CITIES, "C. Rome\n\nIt lies on the Tiber.", "C"),
        (NUMBERS, r"\boxed{0.5}", "C"),
        (NUMBERS, r"\boxed{1000}", "D"),
        (NUMBERS, "Answer: (B) -3", "B"),
        (NUMBERS, "Answer: A - 3", "A"),
        (LOOK_LIKE_LETTERS, "The answer is E. coli.", "A"),
        (LOOK_LIKE_LETTERS, "The answer is B cells.", "C"),
        (LOOK_LIKE_LETTERS, "Answer: A virus", "E"),
        (LOOK_LIKE_LETTERS, "Answer: B. A", "B"),
        (LOOK_LIKE_LETTERS, r"\boxed{A}", "A"),
        (LOOK_LIKE_LETTERS, r"\boxed{O}", "D"),
        (["Aa", "AA", "aa"], r"\boxed{AA}", "B"),
        (["red", "blue\n\nGive the letter."], "Answer: blue", "B"),
    ],
)
def test_a_letter_is_found_from_the_letter_the_text_or_both(options, reply, letter):
    assert rules(options).find(reply).text == letter


@pytest.mark.parametrize(
    ("options", "reply"),
    [
        ([], ""),
        ([], r"<think>\boxed{A}"),
        ([], "The answer is A or B."),
        ([], "Answer: (A) and (C)"),
        ([], "Answer: A/B"),
        ([], "Answer: AB"),
        ([], r"\boxed{A} or \boxed{B}"),
        ([], "Answer: B, but it could also be C."),
        ([], "Answer: B. Or maybe C."),
        ([], "The answer is not A."),
        ([], "The answer is A prime number."),
        ([], "I cannot tell."),
        ([], "The one to rule out is A."),
        ([], "Let us see.\nA. Too small.\nB. Too large."),
        ([], "Answer:\nA. Too small.\nB. Too large."),
        (CITIES, "Answer: A. Rome"),
        (CITIES, "Answer: A. Rome is the capital."),
        (CITIES, "The answer is A. Wait, no, it is B."),
        (CITIES, "Answer: Rome (A)"),
        (CITIES, "Answer: Paris or Rome"),
        (CITIES, "Answer: Paris, Rome"),
        (CITIES, "Answer: (A) Paris or (C) Rome"),
        (CITIES, "Answer: A. Paris, C. Rome"),
        (CITIES, "Answer: A. Paris or Rome"),
        (CITIES, r"\boxed{F}"),
        (CITIES, r"The answer is A. No, \boxed{Oslo}"),
        (NUMBERS, "Answer: (A) -3"),
        (NUMBERS, "Answer: (A) 17"),
        (NUMBERS, "The answer is 3.5."),
    ],
)
def test_a_hedge_a_contradiction_or_no_option_casts_no_vote(options, reply):
    assert rules(options).find(reply) is None


def test_an_answer_that_another_kind_found_is_graded():
    verdicts = [rules(CITIES).grade(answer, "C") for answer in ("C", r"\text{(C)}", "Rome.", "A", "A, C", "")]
    assert verdicts == [Verdict.EQUAL] * 3 + [Verdict.DIFFERENT] * 3
    assert rules(CITIES).grade("Oslo", "Oslo") is Verdict.UNDECIDED


pieces = st.lists(st.sampled_from(["x", " ", "A. ", "B. y", "(C)", "\nz", "\n\nz", "$"])).map("".join)


@given(
    st.sampled_from(["Which?", "Given\n\nA. p\nB. q\nC. r\nwhich?"]),
    st.lists(pieces, min_size=2, max_size=26),
)
def test_written_options_are_read_back_exactly(question, options):
    assert options_in(with_options(question, options)) == options


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ("Find P(A). (A) 3 (B) 4 (C) both (A) and (B) (D) 5", ["3", "4", "both (A) and (B)", "5"]),
        ("Which?\nA) red\nB) blue\n\nGive the letter.", ["red", "blue"]),
        ("Which?\nA. vitamin B. Or not\nB. iron", ["vitamin B. Or not", "iron"]),
        ("Which? A)21, B)22, C)23", ["21", "22", "23"]),
        ("Which? a ) 1 , b ) 2", ["1", "2"]),
        (
            r"Sum? $\textbf{(A)}\ 3 \qquad\textbf{(B) } \frac{1}{2} \qquad \textbf{(C)}\ 5$",
            ["3", r"\frac{1}{2}", "5"],
        ),
        ("Points A and B. Find f(a) + f(b).", []),
    ],
)
def test_options_are_read_from_the_usual_layouts(problem, options):
    assert options_in(problem) == options
