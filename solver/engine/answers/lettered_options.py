"""The options of a multiple-choice problem, which are part of its text."""

from collections.abc import Sequence
from string import ascii_uppercase

LETTERS = ascii_uppercase


def with_options(question: str, options: Sequence[str]) -> str:
    lines = (f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))
    return f"{question}\n\n" + "\n".join(lines)
