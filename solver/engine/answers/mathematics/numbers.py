"""Parses integers, decimals and fractions to exact values."""

import re
from fractions import Fraction

ROUNDED_PLACES = 6
_ROUNDED_DIGITS = 5
# A 64-bit float has about this many accurate digits. Later ones are rounding noise.
_FLOAT_DIGITS = 15

THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)"
_SIGNED = rf"[+-]?{_DECIMAL}"
_SCIENTIFIC = re.compile(rf"({_DECIMAL})(?:[eE]([+-]?\d{{1,3}})|(?:\\cdot|\*)10\^\{{([+-]?\d{{1,3}})\}})?")
_FRACTION = re.compile(rf"(\d+)?\\frac\{{({_SIGNED})\}}\{{({_SIGNED})\}}|(?:(\d+) )?({_DECIMAL})/({_SIGNED})")
_REPEATING = re.compile(r"(\d*)\.(\d*)\\(?:overline|bar|dot)\{?(\d+)\}?")


def exact(text: str) -> Fraction | None:
    sign = -1 if text.startswith("-") else 1
    text = text[1:] if text.startswith(("-", "+")) else text
    if found := _SCIENTIFIC.fullmatch(text):
        return sign * Fraction(found[1]) * Fraction(10) ** int(found[2] or found[3] or 0)
    if found := _FRACTION.fullmatch(text):
        whole, numerator, denominator = found.groups()[:3] if found[2] else found.groups()[3:]
        if Fraction(denominator):
            part = Fraction(numerator) / Fraction(denominator)
            if not whole or (0 < part < 1 and "." not in text):
                return sign * (int(whole or 0) + part)
    if found := _REPEATING.fullmatch(text):
        whole, head, period = found.groups()
        repeated = Fraction(int(period), (10 ** len(period) - 1) * 10 ** len(head))
        return sign * (Fraction(f"0{whole}.{head}0") + repeated)
    return None


def tolerance(text: str, other: str) -> Fraction:
    """The allowed difference from `other`. It is zero unless `text` is a decimal rounded to many places."""
    found = re.fullmatch(r"[+-]?(\d*)\.(\d+)", text)
    if not found:
        return Fraction(0)
    places, digits = len(found[2]), len((found[1] + found[2]).lstrip("0"))
    if places < ROUNDED_PLACES or digits < _ROUNDED_DIGITS:
        return Fraction(0)
    if _FLOAT_DIGITS < digits <= _FLOAT_DIGITS + 2:
        return abs(Fraction(text)) / 10**_FLOAT_DIGITS
    return Fraction(0) if re.fullmatch(_SIGNED, other) else Fraction(1, 2 * 10**places)
