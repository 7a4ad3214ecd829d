"""Finds the \\boxed{} answers in a text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BOX_ARGUMENT = re.compile(r"\s*(?:(\{)|(-?\d+(?:\.\d+)?(?=[\s$]|\.?$)|(?<= )[^\s$]+(?=\$)))")
_FILLER = r"(?:[\s$]|\\[()\[\], ;]|\\q?quad|\\text\w*\{|\})*+"
_BETWEEN_BOXES = re.compile(
    rf"{_FILLER}(?:(?:,|and|or){_FILLER})+(?:[a-zA-Z](?:_\{{?\w+\}}?)?\s*=\s*)?{_FILLER}"
)


class Box(NamedTuple):
    start: int
    end: int
    content: str


def placeholders(*words: str) -> re.Pattern[str]:
    """Matches what stands in for an answer: nothing, dots, "your answer here", or one of `words`."""
    return re.compile(
        r"(?i)[\s.?!…$*<_-]*+(?:\\text\{)?+"
        rf"(?:(?:your |final )*answer(?: here)?|\\[lc]?dots|\\[,; ]|{'|'.join(words)}|)"
        r"[\s.?!…$*>}]*+"
    )


PLACEHOLDER = placeholders()


def last_boxed(text: str) -> str | None:
    return next((box.content for box in _boxes_from_last(text, PLACEHOLDER)), None)


def final_box(text: str, skipped: re.Pattern[str] = PLACEHOLDER) -> Box | None:
    """The last box, as a list with earlier boxes joined to it by "and", "or" or a comma."""
    boxes: list[Box] = []
    for box in _boxes_from_last(text, skipped):
        if boxes:
            following = boxes[-1].start
            if following - box.end >= 80 or not _BETWEEN_BOXES.fullmatch(text, box.end, following):
                break
        boxes.append(box)
    contents = dict.fromkeys(box.content for box in reversed(boxes))
    return Box(boxes[-1].start, boxes[0].end, ", ".join(contents)) if boxes else None


def _boxes_from_last(text: str, skipped: re.Pattern[str]) -> Iterator[Box]:
    command = "\\boxed" if "\\boxed" in text else "\\fbox"
    limit = len(text)
    # Each search stops where the next box begins, so a reply full of unclosed boxes is read once.
    while (start := text.rfind(command, 0, limit)) >= 0:
        if argument := _BOX_ARGUMENT.match(text, start + len(command), limit):
            if argument[2]:
                yield Box(start, argument.end(), argument[2])
            elif (end := closing_brace(text, argument.start(1), limit)) is not None:
                content = text[argument.end() : end].strip()
                if not skipped.fullmatch(content):
                    yield Box(start, end + 1, content)
        limit = start


def closing_brace(text: str, opening: int, limit: int | None = None) -> int | None:
    depth = 0
    for brace in _BRACE.finditer(text, opening, len(text) if limit is None else limit):
        if brace[0] == "{":
            depth += 1
        elif brace[0] == "}":
            depth -= 1
        if depth == 0:
            return brace.start()
    return None
