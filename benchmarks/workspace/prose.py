"""Generates problems, cards and replies, with word frequencies like those of natural language."""

import random
from itertools import accumulate, product

from cards.proposals import Draft
from solver.datasets.store import NewProblem
from solver.engine.tree import DOMAIN_PRESETS, MATH_CARD_TYPES

DOMAINS = DOMAIN_PRESETS["default"]
_SYLLABLES = [consonant + vowel for consonant in "bdklmnrt" for vowel in "ao"]
WORDS = ["".join(parts) for parts in product(_SYLLABLES, repeat=3)]
COMMON_WORD, RARE_WORD = WORDS[0], WORDS[-1]
_WEIGHTS = list(accumulate(1 / rank for rank in range(3, len(WORDS) + 3)))


class Prose(random.Random):
    def words(self, count):
        return " ".join(self.choices(WORDS, cum_weights=_WEIGHTS, k=count))

    def formula(self):
        return f"$\\frac{{x^{self.randrange(2, 9)} + {self.randrange(999)}}}{{y}}$"

    def card(self):
        body = f"{self.words(25)} {self.formula()} {self.words(20)}."
        place = self.choice(MATH_CARD_TYPES), self.choice(["MS", "HS"]), self.choice(DOMAINS)
        return Draft(self.words(5), self.words(18), body, *place)

    def reply(self):
        """About 12,000 characters, as a reasoning model writes on a hard problem."""
        return "\n\n".join(f"{self.words(20)} {self.formula()} {self.words(10)}." for _ in range(50))

    def problems(self, count):
        """One in fifty repeats another. A quarter are test problems, and a twentieth for validation."""
        made = []
        for number in range(count):
            text, answer = f"{self.words(25)} {self.formula()} {self.words(10)}?", str(self.randrange(1000))
            if number % 50 == 49:
                twin = self.choice(made)
                text, answer = twin.text, twin.answer
            split = "test" if number % 4 == 0 else "validation" if number % 20 == 1 else "train"
            labels = self.choice(DOMAINS), str(self.randrange(1, 6)), f"p{number}"
            made.append(
                NewProblem(text, answer, self.words(40), *labels, split, {"year": 2000 + number % 25})
            )
        return made
