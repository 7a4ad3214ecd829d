"""Reads the closing sentence of a word problem, whose last number need not be its answer."""

import re

from solver.engine.answers.mathematics.notation import ORDINAL
from solver.engine.answers.mathematics.numbers import THOUSANDS

_COUNT = re.compile(rf"{ORDINAL}(?: [a-z]+)?|\d[\d,.]*(?: [a-z]+){{0,2}}")
_QUALIFYING = re.compile(
    r"(?<!result )(?<!results )(?<!resulting )"
    r"\b(?:(?:in|after|for|over|during|within|per|every|across|among|on)(?: the| all| those| these)?"
    r"(?: his| her| its| their)?(?: first| next| last| entire| whole)?"
    r"|(?<=[a-z] )to (?!get\b|be\b|equal\b)[a-z]+(?: and [a-z]+)?)\Z"
)
# In "So 3 workers finish in 4 days", the first number is the subject and the second is the news.
_BEFORE_SUBJECT = re.compile(
    r"(?i)(?:\A|[,:]|\b(?:so|thus|therefore|hence|then|that|means|if|with))\W*(?:(?:the|all) )*\Z"
)
_CALCULATING_WORDS = frozenset({"of", "times", "by", "plus", "minus"})
_OPENING_OPERATOR = re.compile(r"(?:[+*/×÷] ?|[-x] )\$?\d")
_UNSOLVED = re.compile(r"(?<![a-zA-Z])(?!x \$?\d)[a-zA-Z](?![a-zA-Z])|[<>!\\]")
_RESTATED = re.compile(r"([\d\s$.,+*/x×÷()%-]+(?: [a-z]{2,})?), or (\$?\d[\d,.]*%?(?: [a-z]+)?)")
# The "a" of "gets a $10 - $6 = $4 refund", and the slash that "230 miles/train" leaves behind.
_ARTICLE_OR_RATE = re.compile(r"\Aa (?=\$?\d[^a-z=]*=)|(?<=[a-z]{3})/\Z")
_ARITHMETIC = re.compile(r"[\d)%] ?[-+*x×÷] ?[\d$(]|\d / \$?\d")


def is_qualifier(sentence: list[str], earlier: int, place: int) -> bool:
    """Whether a number only qualifies an earlier one, as the 4 of "she collects 96 eggs in 4 days"."""
    count = sentence[place].strip(" ,;*")
    between = "".join(sentence[earlier:place])
    opening = "".join(sentence[max(0, earlier - 8) : earlier])
    if not _COUNT.fullmatch(count) or re.search(r"[,;:](?!\d)", between) or _BEFORE_SUBJECT.search(opening):
        return False
    has_noun = count[-1].isalpha() or (place + 1 < len(sentence) and sentence[place].endswith(" "))
    return has_noun and bool(_QUALIFYING.search(between) or re.fullmatch(ORDINAL, count))


def calculated(value: str, word_before: str) -> str:
    """The value as a calculation that can be checked, or its result if words came between its terms."""
    if word_before:
        value = _ARTICLE_OR_RATE.sub("", value)
    is_partial = word_before in _CALCULATING_WORDS or (word_before and _OPENING_OPERATOR.match(value))
    restated = _RESTATED.fullmatch(", or ".join(value.split(", or ")[-2:]))
    if restated and (is_partial or _ARITHMETIC.search(restated[1])):
        value = f"{restated[1]} = {restated[2]}"
    if "=" in value and _ARITHMETIC.search(value) and "$" in value:
        # Amounts of money are never the items of a tuple, though a calculation may have brackets.
        value = THOUSANDS.sub(lambda amount: amount[0].replace(",", ""), value)
    left, equals, right = value.partition("=")
    return right.strip() if equals and is_partial and not _UNSOLVED.search(left) else value
