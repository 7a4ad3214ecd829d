"""Separates a value from its suffix: a unit, a label, a percent sign or a number base."""

import re

PERCENT = "percent"
DEGREE = "degree"

_SPELLINGS = (
    "percent percentage pct", "degree deg", "radian rad", "celsius", "fahrenheit",
    "millimeter millimetre mm", "centimeter centimetre cm", "meter metre m", "kilometer kilometre km",
    "inch inches in", "foot feet ft", "yard yd", "mile mi", "acre", "mph", "kph",
    "second sec s", "minute min", "hour hr h", "day", "week", "month", "year yr",
    "milligram mg", "gram g", "kilogram kg", "pound lb", "ounce oz", "ton",
    "milliliter millilitre ml", "liter litre l", "gallon gal", "dollar usd", "cent", "euro", "yuan",
    "am", "pm",
)  # fmt: skip
_UNITS = {
    form: names.split()[0]
    for names in _SPELLINGS
    for name in names.split()
    for form in ((name, name + "s") if len(name) > 1 else (name,))
}
_POWERS = {"square": "2", "sq": "2", "squared": "2", "cubic": "3", "cubed": "3"}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
# A suffix with one of these words changes the value's meaning ("5 or more"), so it is not a unit.
_QUALIFIERS = re.compile(
    r"(?i)\b(?:or|not|no|if|unless|except|least|most|more|less|fewer|than|plus|minus|factorial|pi|mod"
    r"|hal(?:f|ves)|thirds?|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths?)\b"
)
KEPT_WORDS = frozenset({*_UNITS, *_SCALES, *_POWERS, "unit", "units"} - {"in", "am"})

_POWER = r"(?:\^\{-?\d\})?"
_IN_TEXT = rf"(?:\\mu ?)?\\text ?\{{(?:[^{{}}\d]|\^\{{-?\d\}})*\}}{_POWER}"
# A bare letter is a variable, so "5m" is not 5. Bare words count when they are units or plurals.
_BARE = "|".join(sorted(word for word in KEPT_WORDS if len(word) > 1))
_IN_WORDS = (
    rf"(?:(?<= )|(?<=[\d}}])(?=[ck]m|kg|[a-z]{{4}}))(?:{_BARE}|[ap]\.?m\.?|(?<=\d )[a-z]{{3,}}s){_POWER}"
)
_SUFFIX = re.compile(
    rf"(?:{_IN_TEXT}|{_IN_WORDS}|\\%|\^\\circ(?: ?[CF]\b)?|[\u4e00-\u9fff]+)"
    rf"(?: ?(?:/|\\cdot)? ?{_IN_TEXT}| (?:{_BARE}|per|[a-z]{{3,}}s)\b{_POWER}|/[a-z]{{1,4}}{_POWER})*+$",
    re.IGNORECASE,
)
_BASE = re.compile(r"(?:\\text\{)?\(?(-?[\dA-Z.]+)\)?\}?_\{(\d+)\}")


def split_unit(text: str) -> tuple[str, str]:
    """Returns (value, unit). A label such as "apples" gives an empty unit, which matches any unit."""
    if (based := _BASE.fullmatch(text)) and re.search(r"\d", based[1]):
        return based[1], f"base {based[2]}"
    suffix = _SUFFIX.search(text, 1)
    value = text[: suffix.start()].strip() if suffix else ""
    if (
        not suffix
        or not re.search(r"\d|\\pi", value)
        or value[-1] in "+-*/^_=("
        or _QUALIFIERS.search(suffix[0])
    ):
        return text, ""
    if re.search(r"\\(?:sin|cos|tan|cot|sec|csc)|\^\\circ|\\text", value):
        return text, ""
    spelled = suffix[0].replace(r"\%", " percent ").replace(r"^\circ", " degree ").replace(r"\text", "")
    words = re.findall(r"[a-z]+|\d", spelled.lower().replace(".", ""))
    if words == ["squared"] or words == ["cubed"] or re.fullmatch(r"\W*[abknxyz]\W*", spelled):
        return text, ""
    while words and words[0] in _SCALES:
        value = rf"({value})\cdot {_SCALES[words.pop(0)]}"
    # A word of one or two letters is a symbol, such as J or Hz.
    symbols = {word: word for word in words if len(word) <= 2 and word.isalpha() and word not in _POWERS}
    names = [name for word in words if (name := _UNITS.get(word) or symbols.get(word))]
    powers = [_POWERS.get(word, word) for word in words if word in _POWERS or word.isdigit()]
    return value, " ".join(names + powers).replace("mph", "mile hour") if names else ""
