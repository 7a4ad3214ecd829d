"""Multiple choice. An answer is the letter of one option."""

import re
from collections.abc import Sequence

from solver.engine.answers.lettered_options import LETTERS
from solver.engine.answers.lists import (
    MAX_LINE,
    NEGATION,
    REJECTION,
    hedges,
    opening_entry,
    without_confidence,
)
from solver.engine.answers.mathematics.grading import equal_without_algebra
from solver.engine.answers.statements import Answer, Marking, plain, shown_text, statements
from solver.engine.answers.text import comparable
from solver.engine.answers.verdicts import InstantRules, Verdict

_NAMED = r"(?i:(?:the )?(?:option|choice|letter|statement|answer) |选项)"
_ONLY_A_LETTER = re.compile(rf"[*_\"' ]*{_NAMED}?[(\[{{（]? ?([A-Za-z]) ?[)\]}}）]?[*_\"'.:。 ]*")
# "A prime", "B cells" and "C++" open with a capital that is no option's letter.
_OPENING_LETTER = re.compile(
    rf"{_NAMED}?[(\[（]([A-Za-z])[)\]）]|{_NAMED}([A-Z])\b|([a-z])\)"
    r"|([A-Z])(?:\)|(?=[.:,;](?:\s|$)|[.:]\d|[/。，、．?]| [-–—(&/]| (?:because|since|as|which|and|or)\b"
    r"| is (?:the )?(?:correct|right|best|answer)))"
)
_CONCLUSION = re.compile(
    r"(?=\b(?i:option |choice )?\(?[A-Z]\)? is (?:the )?(?:correct|right|best|answer))"
    r"|(?i:\b(?:true|correct|best|right|option|choice|statement|one)\b[^.]{0,60}? (?:is|be):?"
    r"|\b(?:choose|select|pick|go with|matches|corresponds to|which is(?= option| choice| \())) "
)
_AFTER_LETTER = re.compile(r"^[ .:,．]*(?:[-–—] |\(([^()]+)\)(?=\.|$))?")
_NUMBER = re.compile(r"-?[\d.,/]*\d%?")
_MAX_FORMULA = 120
_HEDGE = ""


class ChoiceRules(InstantRules):
    def __init__(self, options: Sequence[str]) -> None:
        self._letters = LETTERS[: len(options)] or LETTERS
        self._options = dict(zip(LETTERS, options, strict=False))
        self._spellings = [(letter, plain(option)) for letter, option in self._options.items()]
        if options:
            # A served problem may end in an instruction, which is then part of its last option.
            self._spellings.append((self._letters[-1], plain(options[-1].partition("\n\n")[0])))
        self._comparable = [(letter, comparable(text)) for letter, text in self._spellings]

    def find(self, reply: str) -> Answer | None:
        text = shown_text(reply)
        stated = list(statements(text))
        for statement in stated:
            lines = _lines(statement.text)[:2]
            if statement.marking is not Marking.ENCLOSED and sum(map(self._opens_with_letter, lines)) > 1:
                continue
            if (letter := self._read(statement.line)) is not None:
                return Answer(letter) if letter else None
        if stated or not text:
            return None
        if letter := self.letter_of(text) if "\n" not in text else self._spelled_by(text):
            return Answer(letter)
        return Answer(letter, guessed=True) if (letter := self._guess(_lines(text))) else None

    def grade(self, answer: str, gold: str) -> Verdict:
        right = self.letter_of(gold)
        return Verdict.of(self.letter_of(answer) == right) if right else Verdict.UNDECIDED

    def letter_of(self, text: str) -> str | None:
        """The one option that a text names by its letter, its words or both."""
        return self._read(text) or None

    def _read(self, text: str) -> str | None:
        """A letter, `_HEDGE` if the text names several options, or None if it names none."""
        text = plain(text[:MAX_LINE])
        if letter := self._named_by(text):
            return letter
        text = without_confidence(text)
        letter, rest = opening_entry(text, self._spelled_by)
        opening = _OPENING_LETTER.match(text)
        # "E. coli" may be an option's text, while the "B" of "B. A" is a letter even if an option is "B".
        if opening and len(text) - len(rest) <= opening.end():
            letter = opening[opening.lastindex or 0].upper()
            return self._confirmed(letter, text[opening.end() :]) if letter in self._letters else None
        if not letter:
            first, _, words = text.partition(" ")
            return first if self._spelled_by(words, preferred=first) == first else self._named_by(text)
        return _HEDGE if hedges(rest, letter, self._offered_by) else letter

    def _confirmed(self, letter: str, rest: str) -> str:
        """The letter, or `_HEDGE` if the text after it points elsewhere."""
        words = _AFTER_LETTER.sub(lambda found: found[1] or "", rest, count=1)
        spelled, after = opening_entry(words, lambda part: self._spelled_by(part, preferred=letter))
        if spelled:
            doubtful = spelled != letter or hedges(after, letter, self._offered_by)
        else:
            doubtful = bool(
                self._contradicts(words, letter)
                or REJECTION.match(words)
                or hedges(words, letter, self._offered_by)
            )
        return _HEDGE if doubtful else letter

    def _named_by(self, text: str) -> str | None:
        only = _ONLY_A_LETTER.fullmatch(text)
        letter = only[1] if only and only[1].upper() in self._letters else ""
        return letter if letter.isupper() else self._spelled_by(text) or letter.upper() or None

    def _offered_by(self, text: str) -> str | None:
        opening = re.match(r"([A-Z])[.:] ", text)
        return opening[1] if opening else self._named_by(text)

    def _spelled_by(self, text: str, preferred: str | None = None) -> str | None:
        """The option with this text. Case tells options apart ("Aa", "AA") before it is set aside."""
        text = plain(text[:MAX_LINE])
        if not text:
            return None
        exact, loose = text.removesuffix("."), comparable(text)
        letters = {letter for letter, option in self._spellings if option.removesuffix(".") == exact}
        letters = letters or {letter for letter, option in self._comparable if option == loose}
        is_formula = len(text) <= _MAX_FORMULA and re.search(r"[\d\\]", text)
        if not letters and is_formula and not _OPENING_LETTER.match(text):
            letters = {
                letter
                for letter, option in self._options.items()
                if len(option) <= _MAX_FORMULA and equal_without_algebra(text, option)
            }
        if preferred in letters:
            return preferred
        return letters.pop() if len(letters) == 1 else None

    def _contradicts(self, words: str, letter: str) -> bool:
        """Whether the words are another number than the option's, or are about another option instead."""
        own, words = comparable(plain(self._options.get(letter, ""))), comparable(words)
        if _NUMBER.fullmatch(words) and _NUMBER.fullmatch(own):
            return True
        is_about_another = any(words.startswith(f"{option} ") for _, option in self._comparable)
        return is_about_another and own not in words and not NEGATION.search(words)

    def _opens_with_letter(self, line: str) -> bool:
        return bool(_OPENING_LETTER.match(plain(line[:40]).lstrip("-* ")))

    def _guess(self, lines: list[str]) -> str | None:
        last = plain(lines[-1][:MAX_LINE])
        if conclusions := list(_CONCLUSION.finditer(last)):
            end = conclusions[-1].end()
            doubted = NEGATION.search(last[:end].rpartition(". ")[2]) or last.endswith("?")
            letters = {self._read(last[conclusion.end() :]) for conclusion in conclusions[-3:]} - {None}
            if letters:
                return None if doubted or len(letters) > 1 else letters.pop()
        if letter := self._named_by(last) if _ONLY_A_LETTER.fullmatch(last) else None:
            return None if len(lines) > 1 and _ONLY_A_LETTER.fullmatch(lines[-2][:40]) else letter
        # Several lettered lines go through the options, and choose none.
        lettered = [line for line in lines if self._opens_with_letter(line) or len(line) == 1]
        if len(lettered) == 1 and lettered[0] in (lines[0], lines[-1]):
            return self.letter_of(lettered[0])
        return None


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
