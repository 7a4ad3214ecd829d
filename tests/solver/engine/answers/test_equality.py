"""Model-labelled pairs. Each line of a table is an answer, two bars, and the gold answer."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver.engine.answers import Verdict, grade

EQUAL = r"""
25 || 025
27 || 27.0
-0 || 0
+7 || $7$
1000 || 1,000
1\,234\,567 || 1{,}234{,}567
12 345 || 12,\!345
\$1,250.50 || 1250.5
-\$5 || -5
−3 || -3
１２ || 12
1000,99 || 1000.99
\frac12 || .5
-\dfrac{3}{4} || \frac{-3}{4}
2\frac12 || 5/2
-2 1/2 || -2.5
1½ || 1.5
{3 \over 4} || 0.75
0.\overline{3} || \frac13
0.1\overline{6} || 1/6
1e3 || 1000
2.88 \times 10^{-19} || 2.88e-19
0.0000001 || 1e-07
0.333333 || \frac13
1.414214 || \sqrt2
0.3 || 0.30000000000000004
2\pi || 6.283185307179586
four || 4
1.5 \text{ million} || 1500000
80 || 080 or 081 (both were accepted)
81 || 080 or 081 (both were accepted)
72 || She sold 48+24 = 72 clips. #### 72
2, 1 || ["$1$", "$2$"]
10\% || 0.1
10 || 10\%
12.5 percent || \frac18
33\frac13\% || \frac13
90^{\circ} || 90
90° || 90 \text{ degrees}
30^\circ || \frac{\pi}{6}
\sin 30^\circ || \frac12
5 \text{ cm} || 5\text{ centimeters}
15\,\mathrm{cm}^2 || 15 \text{ square centimeters}
15 cm || 15
12 apples || 12
164\pi || 164 \pi \mbox{ square feet}
9.8 \mathrm{~m} / \mathrm{s}^{2} || 9.8
101_2 || 101_{2}
52 || 52_8
1A_{16} || \text{1A}_{16}
4:30 || 4:30 \text{ p.m.}
04:30 PM || \text{4:30 p.m.}
3:4 || \frac34
\textbf{(C)} || C
\textbf{(C)}\ 12 || 12
\text{(C) } 12 || C
East || \text{east}
\text{Yes}. || yes
\text{no solution} || \emptyset
October 30 || \text{October 30}
2, 1 || 1,2
1 \text{ or } 2 || \{2, 1\}
x = 1, x = 2 || 2 and 1
200, 100 || 100,200
1000, 2000 || 1,000, 2,000
\pm 3 || 3, -3
\frac{1 \pm \sqrt5}{2} || \frac{1-\sqrt5}{2}, \frac12 + \frac{\sqrt5}{2}
(1, 0.5) || \left( 1, \frac12 \right)
(2,1), (1,2) || (1,2),(2,1)
(\pm 1, 0) || (1,0),(-1,0)
(12,102) || (12, 102)
x = 1, y = 2 || (1, 2)
y = 2, x = 1 || x=1, y=2
(x, y) = (1, 2) || x = 1, y = 2
\langle 1, 2 \rangle || \begin{pmatrix} 1 \\ 2 \end{pmatrix}
\begin{bmatrix}0.5\\[4pt]x\end{bmatrix} || \begin{pmatrix} \frac12 \\ x \\ \end{pmatrix}
\frac12\begin{pmatrix}2\\4\end{pmatrix} || \begin{pmatrix}1\\2\end{pmatrix}
1 < x \le 2 || (1, 2]
x ≥ 3 || [3, +\infty)
x < 1 \text{ or } x > 2 || (2, \infty) \cup (-\infty, 1)
[0,1] \cup [1,2] || [0, 2]
\mathbb{R} || (-\infty, \infty)
2x > 6 || x > 3
x = 5 || 5
m + n = 125 || 125
AB \cdot AC = 468 || 468
3 + 4 = 7 || 7
\sqrt{2} \approx 1.41 || \sqrt2
f(n) = n^2 || f(n) = n \cdot n
y = 2x + 1 || 2x - y + 1 = 0
2x + 1 = y || y = 2x + 1
\sqrt{12} || 2\sqrt3
√12 || 2*sqrt(3)
\sqrt{3+2\sqrt2} || 1+\sqrt2
\sqrt[3]{-8} || -2
\log_2 8 || 3
\log 100 || 2
\ln 4 || 2\ln 2
\binom{5}{2} || 10
5! || 120
\lfloor 7/2 \rfloor || 3
|-3| || 3
2^10 || 1024
4^{1003} || 2^{2006}
(1+i)^2 || 2i
e^{i\pi} || -1
x² − 1 || (x-1)(x+1)
n(n-1) || n^2 - n
xy || yx
0.5x || \frac{x}{2}
\frac{2}{3}x || \frac{2x}{3}
2\frac{\pi}{3} || \frac{2\pi}{3}
\sin^2 x + \cos^2 x || 1
\sin 2x || 2 \sin x \cos x
2^{n+1} || 2 \cdot 2^n
\pi r^2 || r^2 \pi
\sum_{k=1}^{4} k || 10
2(3) || 6
(2)(3)(4) || 24
\binom{5}{2}\binom{4}{2} || 60
5!3! || 720
3\frac14\pi || \frac{13\pi}{4}
\gamma + \gamma || 2\gamma
xy = 1 || y = \frac{1}{x}
\{x \mid x > 2\} || (2, \infty)
12^{\text{th}} || 12
\arctan 1 || \frac{\pi}{4}
"""

DIFFERENT = r"""
1,000 || 1001
-5 || 5
10000000000000000001 || 10000000000000000000
1234567.1 || 1234567.2
0.1234567 || 0.1234568
0.333 || \frac13
3.14 || \pi
0.0000001 || 0.0000004
0.0000001 || 0
1e-20 || 2e-20
100000.0 || \frac{3000001}{30}
\frac{1}{2^{99}} || \frac{1}{2^{98}}
\frac{1}{2004!} || \frac{1}{2006!}
\frac{\pi}{10^{40}} || \frac{\pi}{10^{41}}
\frac{x}{2^{99}} || \frac{x}{2^{98}}
y = \frac{x}{2^{99}} || 2^{98} y = x
e^{-100} || 0
2^{2006} + 1 || 2^{2006}
\sqrt{10^{100}+1} || 10^{50}
(1, 2^{-99}) || (1, 2^{-98})
2 3 || 5
2 3 || 6
2 3 || 23
1,2 || 1.2
1,2 || 12
32, 349 || 32349
2\frac12 || 1
1e3 || 3e
2\sqrt3 || 2
5! || 5
5m || 5
2h || 2
6 m || 6
2i || 2
2\mathrm{i} || 2
2\text{x} || 2
3\pi || 3
2 abc || 2
5 \text{ million} || 5
5 \text{ or more} || 5
\text{not } 5 || 5
\text{at least 5} || 5
3 \text{ fourths} || 3
5 \text{ squared} || 5
5 \text{ cm} || 5 \text{ m}
5 \text{ cm}^2 || 5 \text{ cm}^3
5 \text{ dollars} || 5 \text{ cents}
\$5 || 5 \text{ cents}
30^\circ || 30 \text{ radians}
30 || \frac{\pi}{6}
10\% || 0.1\%
10\% || 1000
101_2 || 101_3
101_2 || 5
1A_{16} || 1B_{16}
4:30 || 2:15
4:30 || \frac{2}{15}
4:30 \text{ a.m.} || 4:30 \text{ p.m.}
3:4 || 4:3
A || a
R + r || 2r
B || \text{(C)}
\text{(B) } 12 || \text{(C) } 12
east || seat
\text{CBAD} || ABCD
no || on
1,1,2 || 1,2
1,1,2 || 1,2,2
1 || 1, 2
1728 || 1331 and 1728
80 || 80 or 81
82 || 080 or 081 (both were accepted)
3 || \pm 3
(1,2) || (2,1)
(1,2,3) || 3,2,1
(1,2) || \{1,2\}
(1,2) || [1,2]
(1,2] || [1,2)
(1,000) || 1000
(1,2),(3,4) || (1,4),(3,2)
1, 2 || 1 < x < 2
x > 1 || x \ge 1
x > 1 || 1
x > 1 || y > 1
x \ne 1 || 1
x > 1 \text{ and } x < 2 || x > 1 \text{ or } x < 2
(0,1) \cup (1,2) || (0,2)
x = 5 || y = 5
x = 1, y = 2 || x = 2, y = 1
2, 1 || x = 1, y = 2
y = 2, x = 1 || (2, 1)
2+2=5 || 5
2x = 10 || 10
x^2 + y^2 = 25 || 25
0 || a + 3z = 0
y = x || y = -x
x^2 = 1 || x = 1
x^2 + y^2 = 1 || x^2 + y^2 = 2
e^x = -1 || e^x = -2
\begin{pmatrix}1&2\end{pmatrix} || \begin{pmatrix}1\\2\end{pmatrix}
\begin{pmatrix}1&2\\3&4\end{pmatrix} || (1,2,3,4)
\sqrt{x^2} || x
|x| || x
\lfloor n/2 \rfloor || n/2
f(2x) || 2f(x)
\infty || -\infty
\frac{1}{0} || \infty
\frac{1}{0} || \frac{2}{0}
2(3) || 5
3(0.5) || 3.5
2\left(\frac13\right) || \frac73
I || i
x + y = \frac{1}{2004!} || x + y = \frac{1}{2006!}
\frac{f(x)}{2004!} || \frac{f(x)}{2006!}
\sum_{k=1}^n k || \sum_{k=1}^n k^2
1 + i || 1 - i
1, 2, \ldots, n || 1, 3, \ldots, n
(\sqrt{3+2\sqrt2}-1-\sqrt2)\pi + 5 || 4
5 \pmod 7 || 5 \pmod 9
"""


def pairs(table):
    return [tuple(line.split(" || ")) for line in table.strip().splitlines()]


@pytest.mark.parametrize(("answer", "gold"), pairs(EQUAL))
def test_other_ways_to_write_an_answer_are_accepted(answer, gold):
    assert grade(answer, gold) is Verdict.EQUAL


@pytest.mark.parametrize(("answer", "gold"), pairs(DIFFERENT))
def test_look_alikes_are_accepted_in_neither_direction(answer, gold):
    assert Verdict.EQUAL not in (grade(answer, gold), grade(gold, answer))


@pytest.mark.parametrize(("answer", "gold"), [(r"2\sqrt3", "2"), ("x+1", "x+2"), ("7", "8"), ("", "")])
def test_a_plain_difference_is_decided(answer, gold):
    assert grade(answer, gold) is Verdict.DIFFERENT


@pytest.mark.parametrize("answer", [r"\frac{1}{", "1" * 5000, r"9^{9^{9^9}}", r"(10^{8})!", "10^{10^{10}}"])
def test_what_cannot_be_worked_out_is_undecided(answer):
    assert grade(answer, "9") is Verdict.UNDECIDED


def spellings(number):
    top, bottom = number.numerator, number.denominator
    forms = [f"{top}/{bottom}", rf"\frac{{{top}}}{{{bottom}}}", rf"$\dfrac{{{3 * top}}}{{{3 * bottom}}}$"]
    return st.sampled_from(forms + ([f"{top:,}", f"{top}.0", rf"{top}\text{{ cm}}"] if bottom == 1 else []))


rationals = st.one_of(st.integers().map(Fraction), st.fractions(max_denominator=10**30))


@given(st.data(), rationals, st.sampled_from([0, 1, Fraction(1, 10**40)]))
def test_rationals_are_equal_exactly_when_their_values_are(data, number, step):
    answer, gold = data.draw(spellings(number)), data.draw(spellings(number + step))
    assert grade(answer, gold) is Verdict.of(step == 0)


@given(st.data(), st.lists(st.integers(-9, 9), min_size=2, max_size=6))
def test_order_counts_in_tuples_and_not_in_lists(data, values):
    shuffled = data.draw(st.permutations(values))
    one, other = (", ".join(map(str, items)) for items in (values, shuffled))
    assert grade(one, other) is Verdict.EQUAL
    assert grade(f"({one})", f"({other})") is Verdict.of(values == shuffled)


TOKENS = [
    *"0123xy(){}[],.=<:^_-/ $%²½٣",
    r"\frac",
    r"\text{",
    r"\pm",
    r"\cup",
    r"\{",
    r"\}",
    r"\\",
    r"\approx",
]
noise = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=12).map("".join).filter(str.strip)


@given(noise, noise)
def test_any_text_gets_a_verdict_and_equals_itself(answer, gold):
    assert grade(answer, gold) in Verdict
    assert grade(answer, answer) is Verdict.EQUAL
