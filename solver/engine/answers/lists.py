"""Reads which entry of a closed list a statement names. Choices and labels share this."""

import re
from collections.abc import Callable
from itertools import islice

Lookup = Callable[[str], str | None]
"""Gives the entry that a whole text spells, if any."""

MAX_LINE = 2000
_MAX_CLAUSES = 12
_CLAUSE_END = re.compile(
    r"[.,;:!](?=[\s*\"”]|$)|[。，；（]| (?:[-–—] |\(|(?:because|since|as|which|given)\b)"
)
_REASON = re.compile(r"(?i)\b(?:because|since|as|which|given|not|rather|while|whereas|unlike)\b")
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!](?:\s|$)|。")
_DOUBT = re.compile(
    r"(?i)^\W*(?:or|and/or|maybe|perhaps|possibly|alternatively)\b|^\s*\?|^, however\b"
    r"|\bwait[,.!]|\bactually,? no\b|\bis (?:correct|possible|true|right) too\b"
    r"|\b(?:could|might|may) (?:also|equally) be\b|\bis also (?:correct|possible|true|right)\b"
)
_BETWEEN_ENTRIES = re.compile(
    r"(?i)[,;/&()、或和]|\b(?:and|or|also|maybe|perhaps|possibly|(?:could|might) be)\b"
)
_CONFIDENCE = re.compile(r"(?i)^(?:(?:most |very )?likely|probably|clearly|therefore|thus|indeed),? ")
REJECTION = re.compile(r"(?i)\b(?:is|are) (?:not|incorrect|wrong|false)\b|\bisn['’]t\b")
NEGATION = re.compile(
    r"(?i)\b(?:not|no|never|neither|nor|cannot|unlikely|incorrect|wrong|false|rules? out|ruled out"
    r"|eliminate\w*|exclud\w*|either|if|whether|check|try|test|consider)\b|n['’]t\b"
)


def without_confidence(text: str) -> str:
    return _CONFIDENCE.sub("", text)


def opening_entry(text: str, lookup: Lookup) -> tuple[str | None, str]:
    """The entry that the text's first clauses spell, the longest if several do, and the text after it."""
    ends = [end.start() for end in islice(_CLAUSE_END.finditer(text), _MAX_CLAUSES)]
    for end in (len(text), *reversed(ends)):
        if entry := lookup(text[:end]):
            return entry, text[end:]
    return None, text


def hedges(rest: str, entry: str, lookup: Lookup) -> bool:
    """Whether the text after an entry doubts it, or offers another."""
    sentence = _SENTENCE_END.split(rest, maxsplit=1)[0]
    offered = "" if REJECTION.search(sentence) else _REASON.split(sentence, maxsplit=1)[0]
    others = _BETWEEN_ENTRIES.split(offered)[:_MAX_CLAUSES]
    return bool(_DOUBT.search(rest)) or any(lookup(other.strip()) not in (None, entry) for other in others)
