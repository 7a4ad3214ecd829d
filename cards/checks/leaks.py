"""Whether a card copies a problem, or gives away its answer."""

import re
from collections.abc import Iterable
from functools import cache

from cards.checks.similarity import WORD
from solver.models import Dataset, Problem

COPIED_WORDS = 12
# A copied passage must include prose: a card may state the same formula as its problem.
_PROSE_WORDS = 4
_COMMON_NUMBERS = {"100", "120", "128", "180", "256", "270", "360", "512", "720", "1000", "1024"}
_FORMATTING = re.compile(r"\\(?:left|right|[,!;])|\{,\}|(?<=\d),(?=\d{3}\b)|\$")
_ANSWER_PHRASE = re.compile(
    r"(?:\banswers?\s*(?:is|was|of|=|:|(?:should|must|will) be)|\\boxed\s*\{)[\s:*]*(?:\\\(|\\boxed\{)*", re.I
)


def _plain(text: str) -> str:
    return re.sub(r"\\[dt]frac", r"\\frac", _FORMATTING.sub("", text))


def _ngrams(text: str) -> Iterable[tuple[str, ...]]:
    words = WORD.findall(re.sub(r"\\[a-zA-Z]+", " ", text).casefold())
    return zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False)


def _is_prose(run: tuple[str, ...]) -> bool:
    return sum(word.isalpha() and (len(word) > 2 or not word.isascii()) for word in run) >= _PROSE_WORDS


def _answer(problem: Problem) -> str:
    return re.sub(r"^0+(?=\d)|\.0+$", "", "".join(_plain(problem.answer).split()))


def _pattern(answer: str) -> str:
    """The answer as a whole value, spaced in any way, and not as a part of a longer number."""
    return r"(?<![\w.])0*" + r"\s*".join(map(re.escape, answer)) + r"(?!\w|\.\d)"


def _distinctive(answer: str) -> bool:
    """Whether a mention is suspicious. Small or common numbers, such as 180 or 1/2, often occur anyway."""
    return len(re.findall(r"\d", answer)) >= 3 and answer not in _COMMON_NUMBERS


def _after_answer_phrases(text: str) -> list[str]:
    text = _plain(text)
    return [text[found.end() : found.end() + 200] for found in _ANSWER_PHRASE.finditer(text)]


def _name(problem: Problem) -> str:
    return f"problem {problem.source_id or problem.pk}"


class ProblemIndex:
    """The problems that cards came from, indexed once for any number of cards."""

    def __init__(self, problems: Iterable[Problem], cards: Iterable[str] | None = None) -> None:
        """Given the texts of the `cards`, it keeps only what they may copy or state, so that a whole
        dataset takes little memory."""
        texts = None if cards is None else list(cards)
        runs = {run for text in texts or () for run in _ngrams(text) if _is_prose(run)}
        stated = "\n".join(
            "".join(rest.split()) for text in texts or () for rest in _after_answer_phrases(text)
        )
        is_label = cache(lambda pk: Dataset.objects.filter(pk=pk, answer_kind__name="label").exists())
        self._answers: dict[str, Problem] = {}
        self._ngrams: dict[tuple[str, ...], Problem] = {}
        for problem in problems:
            answer = _answer(problem)
            # A label is no secret: the solver is shown them all, and a card has to name them.
            if answer and (texts is None or answer in stated) and not is_label(problem.dataset_id):
                self._answers[answer] = problem
            if texts is None or runs:
                own = _ngrams(problem.text)
                self._ngrams.update(dict.fromkeys(own if texts is None else runs.intersection(own), problem))

    def copied_text(self, text: str) -> str:
        for run in _ngrams(text) if self._ngrams else ():
            if run in self._ngrams and _is_prose(run):
                return f"It copies the text of {_name(self._ngrams[run])}: “{' '.join(run)} …”."
        return ""

    def stated_answer(self, text: str) -> str:
        for rest in _after_answer_phrases(text):
            opening = "".join(rest.split())
            for answer, problem in self._answers.items():
                if answer in opening and re.match(_pattern(answer), rest):
                    return f"It gives away the answer to {_name(problem)}, {problem.answer}."
        return ""

    def mentioned_answer(self, text: str) -> str:
        text = _plain(text)
        for answer, problem in self._answers.items():
            if _distinctive(answer) and len(answer) <= len(text):
                value = re.compile(_pattern(answer))
                if value.search(text) and not value.search(_plain(problem.text)):
                    return f"It contains {problem.answer}, the answer to {_name(problem)}."
        return ""


def leak(text: str, evidence: ProblemIndex, learned_on: ProblemIndex) -> str:
    """A message about the first leak found, or "".

    Mere mentions are not checked against `learned_on`: in a whole dataset, most numbers are some answer.
    """
    return (
        evidence.copied_text(text)
        or evidence.stated_answer(text)
        or evidence.mentioned_answer(text)
        or learned_on.copied_text(text)
        or learned_on.stated_answer(text)
    )
