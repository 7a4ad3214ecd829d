"""Plans attempts that measure many cards at once. Plain Python, so simulations use it as jobs do.

A problem is attempted under a subset of the cards and under the opposite subset. Each card is on exactly one
side of that pair, so every pair counts for every card, and the problem's difficulty cancels out.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

# With fewer pairs, even a card that breaks every attempt might not be told from chance.
FEWEST_PAIRS = 16
_MOST_PAIRS_OF_A_PROBLEM = 25


@dataclass(frozen=True)
class Subset:
    """Its problems are attempted `repeats` times with the cards that are `on`, and as often with the rest."""

    on: tuple[bool, ...]
    problems: list[int]
    repeats: int


def subset_count(cards: int) -> int:
    """The next power of two. The opposite subsets are as many again."""
    return 1 << (cards - 1).bit_length()


def balanced(cards: int, chance: random.Random) -> list[tuple[bool, ...]]:
    """Rows of a Hadamard matrix: any two cards are on the same side in exactly half of them."""
    count = subset_count(cards)
    columns = [(column, chance.getrandbits(1)) for column in chance.sample(range(count), cards)]
    return [
        tuple(((row & column).bit_count() + flip) % 2 == 0 for column, flip in columns)
        for row in chance.sample(range(count), count)
    ]


def plan(cards: int, problems: Sequence[int], pairs: int, chance: random.Random) -> list[Subset]:
    """Deals at most `pairs` evenly to the subsets. No problem comes twice before all have come once."""
    rows, order = balanced(cards, chance), chance.sample(problems, len(problems))
    repeats, rest = divmod(pairs // len(rows), len(order))
    planned = []
    for row, on in enumerate(rows):
        if repeats:
            planned.append(Subset(on, sorted(order), repeats))
        if rest:
            planned.append(Subset(on, sorted(order[(row * rest + n) % len(order)] for n in range(rest)), 1))
    return planned


def share(pairs: int, sizes: Sequence[tuple[int, int]]) -> dict[int, int]:
    """The pairs for each (cards, problems) of `sizes`, by index. If too few for all, the first get them."""
    given: dict[int, int] = {}
    for index, (cards, _) in enumerate(sizes):
        if (needed := max(subset_count(cards), FEWEST_PAIRS)) <= pairs:
            given[index] = needed
            pairs -= needed

    def most(index: int) -> int:
        cards, problems = sizes[index]
        return problems * max(subset_count(cards), _MOST_PAIRS_OF_A_PROBLEM)

    # Those with the fewest problems first, so that what they cannot use goes to the others.
    for done, index in enumerate(sorted(given, key=most)):
        offered = min(given[index] + pairs // (len(given) - done), most(index))
        taken = offered - offered % subset_count(sizes[index][0])
        pairs -= taken - given[index]
        given[index] = taken
    return given
