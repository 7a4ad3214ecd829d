import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver.engine.mathtext import segments


def found(text, kind):
    return [segment.text for segment in segments(text) if segment.kind == kind]


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"$a$, $$b$$, \(c\) and \[d\]", ["a", "b", "c", "d"]),
        ("$a$$b$", ["a", "b"]),
        ("Let $ x $ be $ 3 + 4$ or $2 ab$.", [" x ", " 3 + 4", "2 ab"]),
        ("$5$ and $10$", ["5", "10"]),
        (r"It costs $\$5$, or \$6.", [r"\$5"]),
        (r"$a \text{ if $b$ is odd}$", [r"a \text{ if $b$ is odd}"]),
        (r"So \begin{align*}a\\[2pt]b\end{align*}", [r"\begin{align*}a\\[2pt]b\end{align*}"]),
        ("Pay $5 for each of $n$ pens.", ["n"]),
        (r"Pay $5 if \(n\) is odd, or $6.", ["n"]),
        ("An open $ sign.\n\nThen $x$.", ["x"]),
        ("Pay $10.\n\\begin{cases}a\\end{cases} $b$", [r"\begin{cases}a\end{cases}", "b"]),
        (r"So \boxed{\frac{1}{2}}.", [r"\boxed{\frac{1}{2}}"]),
        (r"Cut off: \[ x = ", []),
    ],
)
def test_formulas_are_found(text, formulas):
    assert found(text, "math") == formulas


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $10",
        "Ann has $ 3. She buys a pen for $ 4.",
        "Between $5-$10, or $2.50/$3.",
        "He pays $2 x 3 = $<<2*3=6>>6 in all.",
        "Tea is 5$ and cake is 10$.",
        "$1,000 ($20 each)",
    ],
)
def test_money_is_prose(text):
    assert found(text, "prose") == [text]


def test_dollar_signs_in_code_are_not_math():
    text = "`$a$` [asy]label('$b$');[/asy]\n```sh\necho $c$\n```\nA ``quoted'' $d$ and ``another''."
    assert found(text, "code") == ["$a$", "label('$b$');", "echo $c$\n"]
    assert found(text, "math") == ["d"]


PIECES = [
    "$",
    "$$",
    "\\",
    "(",
    ")",
    "[",
    "]",
    "`",
    "```",
    "\n",
    " ",
    "5",
    "x",
    "[asy]",
    "[/asy]",
    r"\text{",
    "}",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_the_segments_join_to_the_original_text(text):
    assert "".join(segment.source for segment in segments(text)) == text
