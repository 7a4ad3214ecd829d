"""Finds the places where a reply states its answer: a box, <answer> tags, "Answer:" or "the answer is"."""

import json
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from solver.engine.answers.boxes import PLACEHOLDER, final_box
from solver.engine.answers.thinking import split_thinking

MAX_STATEMENT = 20_000
_MAX_MARKERS = 8

# "Answer" in the languages of the multilingual benchmarks.
ANSWER_WORDS = (
    "answer|antwort|antwoord|réponse|respuesta|resposta|risposta|odpowiedź|jawaban|jibu|cevap|đáp án|ответ"
    "|الإجابة|الجواب|उत्तर|উত্তর|答え|解答|回答|정답|답변|답"
)
_HEADING = (
    rf"(?:\b(?:{ANSWER_WORDS})(?: finale?| correcta)?|\b(?:correct|best|final) (?:option|choice))"
    r"[*_\" ]{0,4}[:：]|【答案】|答案[*_ ]{0,4}[:：]|^[#* ]{0,8}(?:final )?answer[* ]{0,4}$"
    r"|^####(?= ?(?:[A-Z]|-?\d\S{0,40})\Z)"
)
_PROSE = (
    r"\b(?:answer|(?:correct|best|right) (?:option|choice))[* ]{1,4}(?:(?:to|for) [\w ]{1,30}? )?"
    r"(?:is|would be|should be|will be|must be)\b[* ]{0,4}:?|(?:答案[是为]|故选)[:：]?"
)
_MARKER = re.compile(rf"(?P<heading>{_HEADING})|{_PROSE}", re.IGNORECASE | re.MULTILINE)
_OPENING_MARKER = re.compile(rf"(?i)[*\s]{{0,4}}(?:the )?(?:final |correct )?(?:{_HEADING}|{_PROSE})")
_JSON_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/nt]|\\u(?![dD][89a-fA-F]|0000)[0-9a-fA-F]{4})*+"')
_REMARK = re.compile(
    r"(?i)\W{0,4}(?:(?:in)?correct|right|wrong|verified|consistent|based|supported|found|as follows)\b[ .,]"
)
_DISOWNED = re.compile(r"(?i)\b(?:wrong|incorrect|tempting|naive|previous|other) \Z")
_CONDITION = re.compile(r"(?i)\b(?:if|unless|whether|suppose|assuming|otherwise|might think)\b[^.\n]*\Z")
_NEW_QUESTION = re.compile(r"^[*#\[ ]{0,6}(?:Question|Problem|Q|Human|User)\**[:\]]", re.MULTILINE)
_CLOSING_LINE = re.compile(r"(?i)####|\\boxed\{[^}]|\banswer(?: is:?|:)\W{1,6}\S+(?: \w+)?\W{0,4}$")
_END_TOKEN = re.compile(r"<\|\w+\|>|</s>|<eo[ae]>")
_LATEX_TEXT = re.compile(r"\\(?:text[a-z]{0,6}|math(?:rm|bf|sf|it)|mbox|boxed) ?\{([^{}]*)\}")
_LATEX_SPACING = re.compile(r"\\[ ,;:!]|\\q?quad\b|\\[()\[\]]")


@dataclass(frozen=True)
class Answer:
    text: str
    guessed: bool = False


class Marking(IntEnum):
    """How plainly a statement is marked as the answer."""

    PROSE = 1
    HEADING = 2
    ENCLOSED = 3


@dataclass(frozen=True)
class Statement:
    marking: Marking
    start: int
    text: str
    """What is enclosed, or all that follows the marker."""

    @property
    def line(self) -> str:
        enclosed = self.marking is Marking.ENCLOSED
        return " ".join(self.text.split()) if enclosed else self.text.partition("\n")[0].strip()


def answering_text(reply: str) -> str:
    """The reply without its thinking, or a question that it made up after answering. Empty if cut off."""
    _, visible, closed = split_thinking(reply)
    if not closed:
        return ""
    for count, question in enumerate(_NEW_QUESTION.finditer(visible)):
        line = visible[max(0, question.start() - 300) : question.start()].rstrip().rpartition("\n")[2]
        # A reply that opened with a question of its own is working through steps.
        if line.startswith("#### ") if count else _CLOSING_LINE.search(line):
            return visible[: question.start()].rstrip()
    return visible


def shown_text(reply: str) -> str:
    """The answering text without the tokens that end a turn."""
    return _END_TOKEN.sub("", answering_text(reply)).replace("\r\n", "\n").strip()


def statements(text: str, searched: str | None = None) -> Iterator[Statement]:
    """The last statement, then each earlier one that is more plainly marked than those after it.

    `searched` is `text` with the parts blanked out in which a marker does not count.
    """
    searched = searched or text
    found, spans = [], []
    if box := final_box(searched):
        found.append(Statement(Marking.ENCLOSED, box.start, after_marker(without_latex_text(box.content))))
        spans.append(range(box.start, box.end))
    end = searched.rfind("</answer>")
    if (start := searched.rfind("<answer>", 0, max(end, 0))) >= 0:
        content = after_marker(text[start + len("<answer>") : end].strip())
        if not PLACEHOLDER.fullmatch(content):
            found.append(Statement(Marking.ENCLOSED, start, content))
        spans.append(range(start, end))
    for marker in deque(_MARKER.finditer(searched), _MAX_MARKERS):
        following = text[marker.end() : marker.end() + 2 * MAX_STATEMENT]
        following = after_marker(re.sub(r"\A[*_]*(?=\s)", "", following).strip())
        before = text[max(0, marker.start() - 200) : marker.start()]
        if not following or _DISOWNED.search(before) or any(marker.start() in span for span in spans):
            continue
        if marker[0].endswith('":') and (value := _JSON_STRING.match(following)):
            found.append(Statement(Marking.HEADING, marker.start(), json.loads(value[0])))
        elif marker["heading"]:
            found.append(Statement(Marking.HEADING, marker.start(), following))
            spans.append(range(marker.end(), marker.end() + len(found[-1].line)))
        elif not (found and (_REMARK.match(following) or _CONDITION.search(before))):
            found.append(Statement(Marking.PROSE, marker.start(), following))
    plainest = 0
    for statement in sorted(found, key=lambda statement: -statement.start):
        if statement.marking > plainest:
            plainest = statement.marking
            yield statement


def after_marker(text: str) -> str:
    marker = _OPENING_MARKER.match(text)
    return text[marker.end() :].strip() if marker else text


def without_latex_text(text: str) -> str:
    """Unwraps \\text{} and its like, up to two deep."""
    return _LATEX_TEXT.sub(r"\1", _LATEX_TEXT.sub(r"\1", text)).strip()


def plain(text: str) -> str:
    """One line without the Markdown and LaTeX that only set its type."""
    text = _LATEX_SPACING.sub(" ", without_latex_text(text))
    text = re.sub(r"\\(?=[_&%#])|\\?\$|\*\*|`", "", text)
    return " ".join(text.replace("~", " ").split())
