"""Parses filters on levels and other column values, such as "4-5", "2019, 2023" or "hard"."""

import re
from collections.abc import Callable

_NUMBER = r"\d+(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})(?:\s*(?:-|–|\.\.|to)\s*({_NUMBER}))?")
_PREFIX = re.compile(r"^levels?\s*(?=\d)", re.I)


def plain_level(level: str) -> str:
    """Strips a "Level" prefix: MATH has "Level 5" in one edition and 5 in another."""
    return _PREFIX.sub("", level)


def value_matcher(wanted: str) -> Callable[[str], bool]:
    """Returns a predicate that tells whether a value is in the list or range `wanted`."""
    parts = [plain_level(part.strip()).casefold() for part in wanted.split(",")]
    ranges = [
        (float(span[1]), float(span[2] or span[1])) for part in parts if (span := _RANGE.fullmatch(part))
    ]

    def matches(level: str) -> bool:
        level = plain_level(level)
        if re.fullmatch(_NUMBER, level):
            return any(low <= float(level) <= high for low, high in ranges)
        return level.casefold() in (*parts, wanted.strip().casefold())

    return matches
