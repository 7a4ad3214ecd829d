"""The voting that the peers' drivers share."""

import re
from collections import Counter

TIERS = (2, 3, 5)
BOXED = re.compile(r"\\boxed\{([^{}]*)\}")


def last_boxed(text):
    found = BOXED.findall(text)
    return found[-1] if found else None


def plurality(answers):
    return next(iter(Counter(filter(None, answers)).most_common(1)), (None, 0))
