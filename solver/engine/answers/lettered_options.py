"""The options of a multiple-choice problem, which are part of its text."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import ascii_uppercase

LETTERS = ascii_uppercase

_LAYOUTS = [
    re.compile(layout, re.MULTILINE)
    for layout in (
        r"\\(?:text|math)[a-z]{0,4} ?\{ ?\(([A-Z])\)[\\ ~]{0,4}\}?",
        r"^[-* \t]{0,6}[(\[]?([A-Z])[.):\]．、]\*{0,2}",
        r"(?<![A-Za-z])\*{0,2}[(（]([A-Z])[)）]\*{0,2}",
        r"(?<![^\s,;])([A-Z])(?:\)|[.:](?=\s)|[．、])",
        r"(?<![^\s,;])\(?([a-z]) ?\)",
        r"^([a-z])\. ",
    )
]
_SPACING = re.compile(r"\\q?quad\b|\\\\(?=\s|$)|\\[ ,;]")


def with_options(question: str, options: Sequence[str]) -> str:
    lines = (f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))
    return f"{question}\n\n" + "\n".join(lines)


def options_in(problem: str) -> list[str]:
    """The options that `with_options` wrote, or those of another usual layout. Empty if there are none."""
    return _written_options(problem) or _options_in_other_layouts(problem)


def _written_options(problem: str) -> list[str]:
    start = problem.rfind("\n\nA. ", 0, max(problem.rfind("\nB. "), 0))
    if start < 0:
        return []
    options, rest = [], problem[start + len("\n\nA. ") :]
    for letter in LETTERS[1:]:
        option, found, following = rest.partition(f"\n{letter}. ")
        if not found:
            break
        options.append(option)
        rest = following
    return [*options, rest]


def _options_in_other_layouts(problem: str) -> list[str]:
    runs = [_longest_run(layout.finditer(problem)) for layout in _LAYOUTS]
    run = max(runs, key=len)
    if len(run) < 2:
        return []
    options = [problem[marker.end() : following.start()] for marker, following in pairwise(run)]
    options.append(problem[run[-1].end() :].strip().partition("\n")[0])
    if run is runs[0]:
        # The dollar signs of this layout enclose the whole row of options.
        options = [re.sub(r"(?<!\\)\$", "", option) for option in options]
    return [_SPACING.sub(" ", option).strip().rstrip(",;").strip() for option in options]


def _longest_run(markers: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    """The markers that go A, B, C and so on. Others may come between, as in "(C) both (A) and (B)"."""
    longest: list[re.Match[str]] = []
    by_length: dict[int, list[re.Match[str]]] = {}
    for marker in markers:
        place = LETTERS.index(marker[1].upper())
        if place == 0 or place in by_length:
            run = by_length[place + 1] = [*by_length.pop(place, []), marker]
            longest = max(run, longest, key=len)
    return longest
