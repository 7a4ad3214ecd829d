import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver.engine.answers import Answer, extract, last_boxed, split_thinking
from solver.engine.answers.mathematics.extraction import MAX_ANSWER


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"First \boxed{3}. Wait, that is wrong. So \boxed{5}", "5"),
        ("\\boxed{3}\n\n\\boxed{5}", "5"),
        (r"$\boxed{\frac{1}{\sqrt{2}}}$, found in 3 steps", r"\frac{1}{\sqrt{2}}"),
        (r"\boxed {\left\{ 1 \right.}", r"\left\{ 1 \right."),
        (r"\boxed{4}, as asked for in \boxed{}", "4"),
        (r"\boxed{4} and then \boxed{\frac{1", "4"),
        (r"so $\boxed 12$.", "12"),
        (r"\fbox{7}", "7"),
        (r"$\boxed{1}$ and $\boxed{-2}$.", "1, -2"),
        (r"\(x = \boxed{1}\), \(y = \boxed{2}\)", "1, 2"),
        (r"\boxed{5}, \boxed{5}", "5"),
        (r"The answer is 3. No: \boxed{4}", "4"),
        (r"<think>Maybe \boxed{7}.</think> It is \boxed{9}.", "9"),
        (r"Maybe \boxed{7}.</think>The answer is 9.", "9"),
        ("The answer is 3. Checking again, the answer is 4.", "4"),
        ("The answer is 5 because 2 + 3 leaves 0 over.", "5"),
        ("The answer is 3.5.", "3.5"),
        ("The answer is 5!", "5!"),
        ("The answer is **1,000** dollars.", "1,000 dollars"),
        ("The answer is 2 million.", "2 million"),
        ("The answer is 3 or 4.", "3 or 4"),
        ("The answer is 12 (after 3 steps).", "12"),
        ("The answer is 12, since 3 divides it.", "12"),
        ("The answer is -3", "-3"),
        ("The answer is negative 3.", "-3"),
        ("The answer is 1 over 2.", "1/2"),
        ("The answer is at least 5.", "≥5"),
        ("The answer is the square root of 2.", "√2"),
        ("The answer is - 3", "- 3"),
        ("The answer is (C).", "(C)"),
        ("The answer is Evelyn.", "Evelyn"),
        ("The answer is 8. This answer is correct.", "8"),
        (r"The final answer is $2\sqrt{3}$. I hope it is correct.", r"2\sqrt{3}"),
        ("**Final Answer**\n\n\\[\n\\frac{1}{2}\n\\]", r"\frac{1}{2}"),
        ("**Answer:** 4.", "4"),
        ("Final answer: The largest $n$ is 34.", "34"),
        ("<answer>17</answer>", "17"),
        ("所以答案是 42。", "42"),
        ("5 + 6 = 11\n#### 11", "11"),
        ("So\n#### 1/2", "1/2"),
        ("So\n#### 18 dollars", "18 dollars"),
        ("42", "42"),
        ("Die Summe ist klar. Antwort: 12", "12"),
        (r"\boxed{\text{The answer is } \frac{1}{2}}", r"\frac{1}{2}"),
        (r"analysisTry \boxed{6}. No.assistantfinalThe answer is 9.", "9"),
        ("So 24.\n#### 24\n\nQuestion: How many seats?\nAnswer: 36\n#### 36", "24"),
        ("Question: How many rows?\nAnswer: 9\nQuestion: And seats?\nAnswer: 36", "36"),
        (r"2\sqrt{3}", r"2\sqrt{3}"),
        ("$(1, 2)$.", "(1, 2)"),
        ("1331 and 1728", "1331 and 1728"),
        ("odd", "odd"),
        ("xy + 1", "xy + 1"),
        ("2 + ab", "2 + ab"),
    ],
)
def test_a_marked_or_bare_answer_is_no_guess(reply, answer):
    assert extract(reply) == Answer(answer, guessed=False)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("First compute 6*7.\n42", "42"),
        ("There are 12 such sequences for every $n$.", "12"),
        ("So the probability is 2/3. I hope that helps.", "2/3"),
        ("So the probability is 2/3.\n\nLet me know if you need more!", "2/3"),
        (r"The area is therefore \(9\pi\).", r"9\pi"),
        ("She pays $5 for one, so the two cost $10.", "$10"),
        ("Thus\n$$\nx = 4\n$$", "x = 4"),
        ("#### 1. Count\nThere are 9 ways.", "9"),
        ("The total comes to **-14**.", "-14"),
    ],
)
def test_a_value_on_the_last_line_is_a_guess(reply, answer):
    assert extract(reply) == Answer(answer, guessed=True)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        r"<think>It is \boxed{7}",
        r"<think>It is \boxed{7}</think>",
        r"<think>a</think>\boxed{7}<think>or rather",
        "I cannot solve problem 5.",
        "Did you mean 5?",
        "The answer is unknown.",
        "The answer is not 5.",
        "No idea at all.",
        r"\boxed{?}",
        r"So we get 17, and then $x = \frac{3",
        r"The side is 80, so \boxed{8",
        "Adding up gives 17 +",
        r"So we get $3 \cdot 4",
        r"<|channel|>analysis<|message|>Maybe \boxed{5}. Let me check, since",
        "\\boxed{" + "1" * (MAX_ANSWER + 1) + "}",
    ],
)
def test_some_replies_have_no_answer(reply):
    assert extract(reply) is None


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("plain", ("", "plain", True)),
        ("<think>a</think>\nb", ("a", "b", True)),
        ("a</think>b", ("a", "b", True)),
        ("<think>a", ("a", "", False)),
        ("[THINK]a[/THINK]b", ("a", "b", True)),
        (
            "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b<|return|>",
            ("a", "b", True),
        ),
        ("a<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>{}", ("a", "{}", True)),
        ("<|channel|>analysis<|message|>a", ("a", "", False)),
        ("analysisa.assistantfinalb", ("a.", "b", True)),
        ("analysisWe try", ("We try", "", False)),
        ("analysis of variance", ("", "analysis of variance", True)),
    ],
)
def test_thinking_is_split_from_the_visible_text(text, parts):
    assert split_thinking(text) == parts


@pytest.mark.parametrize(
    "unit",
    [
        "\\boxed{",
        "\\boxed{}",
        "\\boxed{1},",
        "{",
        "$",
        "\\[",
        "1 ",
        " ",
        "*",
        "answer is ",
        "<think>",
        "and ",
    ],
)
def test_a_huge_degenerate_reply_gives_a_bounded_answer_or_none(unit):
    answer = extract("So " + unit * (200_000 // len(unit)))
    assert answer is None or len(answer.text) <= MAX_ANSWER


balanced = st.recursive(
    st.text("0123456789x+", min_size=1, max_size=5),
    lambda inner: st.builds(r"\frac{{{}}}{{\{{{}}}".format, inner, inner),
    max_leaves=6,
)
prose = st.lists(st.sampled_from([*"{}$\n. 7", r"\boxed{3}", r"\boxed{", "answer is ", "\\"])).map("".join)


@given(prose, balanced)
def test_the_last_box_wins_whatever_comes_before(before, content):
    reply = rf"{before} Hence \boxed{{{content}}}, in 3 steps."
    assert last_boxed(reply) == content
    assert extract(reply) == Answer(content)


@given(prose, st.one_of(prose, st.text()))
def test_thinking_never_changes_the_answer(thinking, visible):
    assert extract(f"<think>{thinking}</think>{visible}") == extract(visible.strip())
    assert extract(f"<think>{thinking}") is None


def test_a_long_reply_with_no_conclusion_gives_no_guess():
    working = "We expand and collect the terms once more. " * 60
    assert extract(working + "Let $O_1$ be the center of the") is None
    assert extract(working + "Then 476 = 2") is None
    assert (
        extract(working + "Therefore we get 42") == extract(working + "That makes 42.") == Answer("42", True)
    )
