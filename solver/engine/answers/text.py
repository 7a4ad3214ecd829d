"""Short text. An answer is kept as written, since a judge or webhook may grade it, and compared loosely."""

import json
import re
import unicodedata
from collections.abc import Sequence

from solver.engine.answers.boxes import PLACEHOLDER
from solver.engine.answers.statements import (
    MAX_STATEMENT,
    Answer,
    Marking,
    Statement,
    plain,
    shown_text,
    statements,
    without_latex_text,
)
from solver.engine.answers.verdicts import InstantRules, Verdict

_FENCE = re.compile(r"```(?:[\w+#-]*+[ \t]*+\n)?(?P<code>.*?)(?:(?P<closed>```)|\Z)", re.DOTALL)
_POINTS_TO_CODE = re.compile(
    r"(?i):\W{0,3}$|\b(?:above|below|following|th(?:is|e) (?:sql )?(?:query|code))\b"
)
# The next line belongs to the answer if it is indented, an item, or a clause such as "FROM t".
_ANSWER_END = re.compile(
    r"(?<![,(:\n])\n(?!\n*(?:[ \t]+\S|[A-Z]{2,}(?:\s|$)|\))|(?!because|since)[a-z(]|[-*] |\d+[.)] )"
)
_PROSE_END = re.compile(
    r",? (?:because|since)\b|, (?:which|who|as)\b"
    r"|(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\bProf)(?<!\bvs)\.\**(?= [A-Z])"
)
_REFUSAL = re.compile(
    r"(?i)(?:sorry, |I(?:['’]m| am) (?:sorry|unable|not sure)|I (?:cannot|can['’]t|don['’]t know))"
)
_UNFINISHED = re.compile(r"(?i)<answer>|\\boxed|answer(?: is)?\W{0,2}:\W{0,4}\Z|answer is\Z")
_EMPHASIS = re.compile(r"\*\*([^*]+)\*\*\.?|`([^`]+)`\.?|([^*]+)\*\*\.?")

_SAME_SIGNS = str.maketrans("‘’“”−–—‐‑", "''\"\"-----")
_OPENING = re.compile(r"(?:[\s\"'«„「¿¡,;:…]|\.(?!\w))*+")
# Matched on the reversed text. The "!" of "5!" is an operator.
_CLOSING = re.compile(r"(?:[\s\"'»」.,;:?…。！？]|!(?!\d))*+")
_WRAPPED = re.compile(r"\*+([^*]+)\*+|`([^`]+)`|\$([^$]+)\$|\(([^(),]+)\)")
# Elsewhere an "a" may be a name, as in "hepatitis A virus".
_ARTICLE = re.compile(
    r"(?:(?<!\S)(?:the|an)|(?:^|(?<= of )|(?<= in )|(?<= is ))a) (?!(?:the|and|or)\b)(?=\w)"
)


class TextRules(InstantRules):
    def find(self, reply: str) -> Answer | None:
        text = shown_text(reply)
        fences = list(_FENCE.finditer(text))
        outside_code = _FENCE.sub(lambda fence: "`" * len(fence[0]), text)
        statement = max(statements(text, outside_code), key=lambda found: found.marking, default=None)
        if statement and not (fences and _defers_to_code(statement, fences[-1])):
            answer = Answer(_stated(statement))
        elif fences:
            answer = Answer(_code(fences[-1]))
        else:
            is_answer = not (_REFUSAL.match(text) or _UNFINISHED.search(text))
            answer = Answer(_without_emphasis(text) if is_answer else "", guessed="\n" in text)
        is_missing = PLACEHOLDER.fullmatch(answer.text) and not re.fullmatch(r"[-$*<>_]", answer.text)
        return None if is_missing or len(answer.text) > MAX_STATEMENT else answer

    def grade(self, answer: str, gold: str) -> Verdict:
        return Verdict.of(bool(answer.strip()) and comparable(answer) in map(comparable, aliases_of(gold)))

    async def agree(self, one: str, other: str) -> bool:
        return comparable(one) == comparable(other)


def aliases_of(gold: str) -> list[str]:
    """Every accepted answer. A gold with several is stored as a JSON list of strings."""
    try:
        aliases = json.loads(gold)
    except (ValueError, RecursionError):
        return [gold]
    is_list = aliases and isinstance(aliases, list) and all(isinstance(alias, str) for alias in aliases)
    return aliases if is_list else [gold]


def gold_with_aliases(aliases: Sequence[str]) -> str:
    """The gold to store. Blanks and repeats are left out, and a single answer is stored as itself."""
    kept = list(dict.fromkeys(filter(None, map(str.strip, aliases))))
    if not kept:
        return ""
    return kept[0] if aliases_of(kept[0]) == kept else json.dumps(kept, ensure_ascii=False)


def comparable(text: str) -> str:
    """The text without its case, articles and edge punctuation, unless nothing else is left."""
    text = unicodedata.normalize("NFC", without_latex_text(text).casefold()).translate(_SAME_SIGNS)
    text = " ".join(text.split())
    inner = _without_edges(text)
    if wrapped := _WRAPPED.fullmatch(inner):
        inner = _without_edges(wrapped[wrapped.lastindex or 0])
    return _ARTICLE.sub("", inner) or text


def _without_edges(text: str) -> str:
    return _CLOSING.sub("", _OPENING.sub("", text, count=1)[::-1], count=1)[::-1]


def _defers_to_code(statement: Statement, fence: re.Match[str]) -> bool:
    if statement.marking is Marking.ENCLOSED or statement.text.startswith("```"):
        return False
    introduces_it = statement.marking is Marking.PROSE and statement.start < fence.start()
    return introduces_it or bool(_POINTS_TO_CODE.search(statement.line))


def _stated(statement: Statement) -> str:
    text = statement.text
    if fence := _FENCE.match(text):
        return _code(fence)
    if statement.marking is Marking.ENCLOSED:
        return text if "\\" not in text or re.search(r"\\[a-zA-Z]", text) else plain(text)
    text = _ANSWER_END.split(text, maxsplit=1)[0].strip()
    if statement.marking is Marking.PROSE:
        text = _PROSE_END.split(text, maxsplit=1)[0]
    return "" if "\\boxed" in text else _without_emphasis(text)


def _code(fence: re.Match[str]) -> str:
    """A block that is never closed was cut off."""
    return fence["code"].strip().removeprefix("Answer: ") if fence["closed"] else ""


def _without_emphasis(text: str) -> str:
    emphasised = _EMPHASIS.fullmatch(text)
    return emphasised[emphasised.lastindex or 0].strip() if emphasised else text
