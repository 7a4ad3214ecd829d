"""A label from a closed list."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from solver.engine.answers.lists import MAX_LINE, NEGATION, hedges, opening_entry, without_confidence
from solver.engine.answers.statements import Answer, plain, shown_text, statements
from solver.engine.answers.verdicts import InstantRules, Verdict

# Signs and decimal points are kept, so "A-", "C++", "-1" and "1.5" stay apart from "A", "C", "1" and "15".
_PUNCTUATION = re.compile(r"[\s_/\\,;:!\"“”'‘’()\[\]{}*。、「」]|\.(?!\d)|(?<=\w)[-–](?=\w)|(?<= )[-–—](?= )")
_ARTICLE = re.compile(r"(?i)^(?:an?|the) ")
_LABEL_WORD = r"(?<!differential )\b(?:label|class|classification|category|diagnosis|sentiment|intent)\b"
_HEADING = re.compile(rf"(?i){_LABEL_WORD}\*{{0,2}}:(.+)")
_OPENING_VERDICT = re.compile(
    rf"(?i)(?:[^.!?]*, )?the (?:(?:most )?likely |best |correct )?{_LABEL_WORD}[^.!?,]*? is:? "
)
_REVISION = re.compile(r"(?i)\b(?:however|but|actually|instead|least|second thought)\b")
_MAX_LINES = 20
_CONCLUSION = re.compile(r"(?i)(?:\b(?:is|are|be|as|has|have|with|from|suggests?|indicates?)|:) ")


class LabelRules(InstantRules):
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._by_spelling = _by_spelling(tuple(labels))

    def find(self, reply: str) -> Answer | None:
        text = shown_text(reply)
        stated = list(statements(text))
        for statement in stated:
            label, hedged = self._read(statement.line)
            if label:
                return None if hedged or self._goes_on_listing(statement.text, label) else Answer(label)
        if stated or not text:
            return None
        if label := self._spelled_by(text[:MAX_LINE]):
            return Answer(label)
        return Answer(label, guessed=True) if (label := self._guess(text)) else None

    def grade(self, answer: str, gold: str) -> Verdict:
        right = self._spelled_by(gold)
        return Verdict.of(self.label_of(answer) == right) if right else Verdict.UNDECIDED

    def label_of(self, text: str) -> str | None:
        """The one label that a text opens with, as it is listed."""
        label, hedged = self._read(text)
        return None if hedged else label

    def _read(self, text: str) -> tuple[str | None, bool]:
        """The label that the text opens with, and whether it goes on to hedge."""
        if text in self._labels:
            return text, False
        text = plain(text[:MAX_LINE])
        label, rest = opening_entry(text, self._spelled_by)
        if not label:
            label, rest = opening_entry(without_confidence(text), self._spelled_by)
        return label, bool(label and hedges(rest, label, self._spelled_by))

    def _spelled_by(self, text: str) -> str | None:
        if text in self._labels:
            return text
        for spelling in (text, _ARTICLE.sub("", text).removeprefix("- ")):
            if labels := self._by_spelling.get(_spelling(spelling)):
                return labels[0] if len(labels) == 1 else None
        return None

    def _goes_on_listing(self, text: str, label: str) -> bool:
        following = text.partition("\n")[2].partition("\n")[0]
        return self._spelled_by(following[:MAX_LINE]) not in (None, label)

    def _guess(self, text: str) -> str | None:
        """The label that opens the reply, follows a heading or concludes it, unless those differ."""
        first, last = text.partition("\n")[0], plain(text.rpartition("\n")[2][-MAX_LINE:])
        sentence = last.rpartition(". ")[2]
        labels = {self.label_of(first), self._spelled_by(last)}
        labels.add(self._opening_verdict(text))
        if any(labels):
            # Lines that open with different labels go through the list.
            labels.update(map(self.label_of, text.split("\n", _MAX_LINES)[1:_MAX_LINES]))
        labels.update(map(self.label_of, _HEADING.findall(text)[-1:]))
        for verb in list(_CONCLUSION.finditer(sentence))[-4:]:
            label, hedged = self._read(sentence[verb.end() :])
            before = sentence[: verb.end()]
            if label and (hedged or NEGATION.search(before) or self._mentions_another(before, label)):
                return None
            labels.add(label)
        labels.discard(None)
        return labels.pop() if len(labels) == 1 else None

    def _opening_verdict(self, text: str) -> str | None:
        """The label of a first sentence such as "The diagnosis is flu", which reasons may follow."""
        text = plain(" ".join(text[:MAX_LINE].split()))
        opening = _OPENING_VERDICT.match(text)
        if not opening or NEGATION.search(opening[0]) or _REVISION.search(text):
            return None
        return self.label_of(text[opening.end() :])

    def _mentions_another(self, text: str, label: str) -> bool:
        words = f" {_words(text)} "
        return any(f" {_words(other)} " in words for other in self._labels if other != label)


def distinct_labels(golds: Iterable[str]) -> list[str]:
    """One spelling, the first, of each label among the golds."""
    return [spellings[0] for spellings in _by_spelling(tuple(dict.fromkeys(golds))).values()]


@lru_cache(maxsize=32)
def _by_spelling(labels: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        found.setdefault(_spelling(label) or label, []).append(label)
    return found


def _words(text: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", plain(text)).casefold()).split())


def _spelling(text: str) -> str:
    """Spaces count only between digits: "chickenpox" is "chicken pox", but "1-2" is not "12"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", _words(text))
