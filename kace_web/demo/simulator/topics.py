"""The demo's kinds of problem: how each is solved, how it goes wrong, and the card that helps."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb, factorial, gcd, lcm


@dataclass(frozen=True)
class Topic:
    """In the texts, «a» and «b» stand for the two numbers and «x» for the answer."""

    domain: str
    problem: str
    ranges: tuple[range, range]
    answer: Callable[[int, int], int]
    working: str
    mistake: Callable[[int, int], int]
    wrong_working: str
    title: str
    use_when: str
    body: str
    type: str
    false_rule: str
    counterexample: str

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub("«([ab])»", r"(?P<\1>[0-9]{1,4})", re.escape(self.problem)))


def fill(text: str, a: int, b: int, x: int = 0) -> str:
    return text.replace("«a»", str(a)).replace("«b»", str(b)).replace("«x»", str(x))


TOPICS = (
    Topic(
        "algebra",
        "The roots of $x^2 - «a»x + «b» = 0$ are $r$ and $s$. Find $r^2 + s^2$.",
        (range(13, 90), range(2, 40)),
        lambda a, b: a * a - 2 * b,
        "By Vieta, $r+s=«a»$ and $rs=«b»$, so $$r^2+s^2=(r+s)^2-2rs=«a»^2-2\\cdot «b»=«x».$$",
        lambda a, b: a * a - b,
        "By Vieta, $r+s=«a»$ and $rs=«b»$. Removing the cross term, $$r^2+s^2=(r+s)^2-rs=«x».$$",
        "Sums of squares of roots",
        "A symmetric expression in the roots of a quadratic is asked for.",
        "For the roots of $x^2-px+q$, Vieta gives $r+s=p$ and $rs=q$. The cross term counts twice: "
        "$$r^2+s^2=p^2-2q.$$",
        "lemma",
        "For the roots of $x^2-px+q$, the squares add up to $r^2+s^2=p^2-q$.",
        "For $x^2-3x+2$ the squares of the roots add up to $5$, but the card gives $7$.",
    ),
    Topic(
        "algebra",
        "Find the sum of all the integers from $«a»$ to $«b»$, both included.",
        (range(11, 90), range(120, 400)),
        lambda a, b: (b - a + 1) * (a + b) // 2,
        "There are $«b»-«a»+1$ terms, whose mean is $\\frac{«a»+«b»}{2}$. The product is $«x»$.",
        lambda a, b: (b - a) * (a + b) // 2,
        "There are $«b»-«a»$ terms, whose mean is $\\frac{«a»+«b»}{2}$. That makes about $«x»$.",
        "Count both ends of a progression",
        "Terms of an arithmetic progression are counted or added.",
        "From $a$ to $b$ in steps of $d$ there are $n=\\frac{b-a}{d}+1$ terms, with sum $\\frac{n(a+b)}{2}$. "
        "Test the count with $a=b$, which must give one term.",
        "verification",
        "A run of consecutive integers from $a$ to $b$ always has exactly $b-a$ terms.",
        "From $1$ to $3$ there are three integers, but the card gives two.",
    ),
    Topic(
        "number theory",
        "Find the exponent of the largest power of $«a»$ that divides $«b»!$.",
        (range(3, 8, 2), range(60, 990)),
        lambda a, b: sum(b // a**power for power in range(1, 12)),
        "Add up $\\lfloor «b»/«a»^k\\rfloor$ over $k\\ge 1$, which gives $«x»$.",
        lambda a, b: b // a,
        "Each multiple of $«a»$ brings one factor, and there are $\\lfloor «b»/«a»\\rfloor=«x»$ of them.",
        "Legendre's formula",
        "The power of a prime in a factorial is needed.",
        "Multiples of $p^2$, $p^3$, … bring further factors, so "
        "$$v_p(n!)=\\sum_{k\\ge1}\\left\\lfloor \\frac{n}{p^k}\\right\\rfloor.$$",
        "lemma",
        "A prime $p$ divides $n!$ exactly $\\lfloor n/p\\rfloor$ times, once for each of its multiples.",
        "$4!=24$ has three factors of $2$, but the card gives two.",
    ),
    Topic(
        "number theory",
        "How many positive divisors does $2^{«a»}\\cdot 12^{«b»}$ have?",
        (range(3, 60), range(3, 40)),
        lambda a, b: (a + 2 * b + 1) * (b + 1),
        "The number is $2^{«a»+2\\cdot«b»}\\cdot 3^{«b»}$. Add one to each exponent and multiply: $«x»$.",
        lambda a, b: (a + 1) * (b + 1),
        "Add one to each exponent and multiply: $(«a»+1)(«b»+1)=«x»$.",
        "Factor into primes before counting divisors",
        "Divisors of a product of powers are counted.",
        "The formula $\\tau(n)=\\prod (e_i+1)$ holds only for exponents of *distinct primes*. Break "
        "composite bases into primes and collect equal ones first.",
        "decomposition",
        "Whatever the bases, a product $m^a k^b$ has $(a+1)(b+1)$ positive divisors.",
        "$2\\cdot 4=8$ has four divisors, but $4\\cdot 6=24$ has eight, and the card gives four for both.",
    ),
    Topic(
        "combinatorics",
        "In how many ways can $«a»$ identical sweets go to $«b»$ children, if each gets at least one?",
        (range(12, 120), range(3, 8)),
        lambda a, b: comb(max(a - 1, 0), max(b - 1, 0)),
        "Choose $«b»-1$ of the $«a»-1$ gaps between the sweets: $$\\binom{«a»-1}{«b»-1}=«x».$$",
        lambda a, b: comb(a + b, max(b - 1, 0)) * (a + 1) // max(a + b, 1),
        "By stars and bars there are $$\\binom{«a»+«b»-1}{«b»-1}=«x»$$ ways.",
        "Stars and bars with a minimum",
        "Identical objects are shared out and every share has a lower bound.",
        "Hand out each minimum first, then share the remaining $m$ objects freely among $k$ in "
        "$\\binom{m+k-1}{k-1}$ ways. With a minimum of one this is $\\binom{n-1}{k-1}$.",
        "reduction",
        "Sharing $n$ identical objects among $k$ gives $\\binom{n+k-1}{k-1}$ ways, whatever the minimum.",
        "Two sweets go to two children, one each at least, in one way, but the card gives three.",
    ),
    Topic(
        "combinatorics",
        "From $«a»$ people, $«b»$ are chosen and seated at a round table. Rotations count as the same. "
        "How many seatings are there?",
        (range(8, 90), range(3, 7)),
        lambda a, b: comb(a, b) * factorial(max(b - 1, 0)),
        "Choose the people, fix one seat, and order the rest: $\\binom{«a»}{«b»}(«b»-1)!=«x»$.",
        lambda a, b: comb(a, b) * factorial(b),
        "Choose the people and order them: $\\binom{«a»}{«b»}\\,«b»!=«x»$.",
        "Divide out rotations",
        "Arrangements in a circle count as the same when turned.",
        "Each circle of $k$ distinct objects is counted $k$ times as a row, so there are $(k-1)!$ circles. "
        "Halve again only if reflections also count as the same.",
        "invariant",
        "Seating $k$ people round a table is like seating them in a row, so it can be done in $k!$ ways.",
        "Three people sit round a table in two ways, but the card gives six.",
    ),
    Topic(
        "geometry",
        "How many lattice points lie on the segment from $(0,0)$ to $(«a»,«b»)$, ends included?",
        (range(24, 600, 12), range(18, 900, 6)),
        lambda a, b: gcd(a, b) + 1,
        "The segment splits into $\\gcd(«a»,«b»)$ equal steps. One more than that is $«x»$ points.",
        lambda a, b: gcd(a, b),
        "There is a lattice point for each of the $\\gcd(«a»,«b»)$ steps, so $«x»$ in all.",
        "Lattice points on a segment",
        "Lattice points on a segment or on a polygon's boundary are counted.",
        "A segment with differences $(\\Delta x,\\Delta y)$ splits into $g=\\gcd(\\Delta x,\\Delta y)$ "
        "steps. It holds $g+1$ lattice points with its ends, and $g-1$ without.",
        "lemma",
        "With its ends, a segment between lattice points holds $\\gcd(\\Delta x,\\Delta y)$ of them.",
        "From $(0,0)$ to $(1,1)$ there are two lattice points, but the card gives one.",
    ),
    Topic(
        "geometry",
        "A triangle of area $«a»$ is enlarged until its perimeter is $«b»$ times as long. Find the new area.",
        (range(5, 200), range(3, 15)),
        lambda a, b: a * b * b,
        "Lengths grow by $«b»$, so areas grow by $«b»^2$, and the new area is $«x»$.",
        lambda a, b: a * b,
        "Everything grows by a factor of $«b»$, so the new area is $«a»\\cdot«b»=«x»$.",
        "Areas scale with the square",
        "Two figures are similar, and a ratio of lengths is given.",
        "If lengths are in the ratio $k$, then areas are in the ratio $k^2$ and volumes in the ratio $k^3$. "
        "A perimeter is a length.",
        "invariant",
        "Similar figures have their areas in the same ratio as their perimeters.",
        "Doubling a unit square doubles its perimeter but gives area $4$, not $2$.",
    ),
    Topic(
        "other",
        "Two bells ring together at noon, then one every $«a»$ minutes and the other every $«b»$. "
        "After how many minutes do they next ring together?",
        (range(8, 120, 4), range(10, 200, 6)),
        lcm,
        "They meet at the least common multiple, $\\operatorname{lcm}(«a»,«b»)=«x»$.",
        lambda a, b: a * b,
        "They are back in step after $«a»\\cdot«b»=«x»$ minutes.",
        "Cycles meet at the least common multiple",
        "Periodic events start together and must coincide again.",
        "Periods $a$ and $b$ first coincide after $\\operatorname{lcm}(a,b)=\\frac{ab}{\\gcd(a,b)}$. "
        "The product is a later meeting unless they are coprime.",
        "reduction",
        "Two periodic events first coincide after the product of their periods.",
        "Periods $2$ and $4$ coincide after $4$, but the card gives $8$.",
    ),
    Topic(
        "other",
        "A drawer holds socks in $«a»$ colours. How many must be drawn to be sure of $«b»$ alike?",
        (range(3, 40), range(3, 30)),
        lambda a, b: a * (b - 1) + 1,
        "At worst $«b»-1$ of each colour come first. One more settles it: $«x»$.",
        lambda a, b: a * b,
        "With $«b»$ of each of the $«a»$ colours we are safe, so $«x»$ socks are needed.",
        "Build the worst case, then add one",
        "The least number of draws that guarantees something is asked for.",
        "Find the largest selection that still fails and add one. For $m$ alike among $k$ kinds that is "
        "$k(m-1)+1$.",
        "decomposition",
        "To be sure of $m$ alike among $k$ kinds, exactly $km$ draws are needed.",
        "Three socks in two colours always hold a pair, but the card asks for four.",
    ),
)


def recognise(text: str) -> tuple[Topic, int, int] | None:
    for topic in TOPICS:
        if found := topic.pattern.search(text):
            return topic, int(found["a"]), int(found["b"])
    return None


def problems(count: int) -> Iterator[dict[str, str]]:
    """Always the same problems, all different, taking the topics in turn."""
    rng = random.Random(0)
    pools = [
        rng.sample([(a, b) for a in t.ranges[0] for b in t.ranges[1]], count // len(TOPICS) + 1)
        for t in TOPICS
    ]
    for index in range(count):
        turn, place = divmod(index, len(TOPICS))
        topic, (a, b) = TOPICS[place], pools[place][turn]
        answer = topic.answer(a, b)
        texts = {"text": fill(topic.problem, a, b), "solution": fill(topic.working, a, b, answer)}
        yield {**texts, "answer": str(answer), "subject": topic.domain}
