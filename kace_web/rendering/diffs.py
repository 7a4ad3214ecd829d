"""A word diff as HTML. A formula counts as one word, so that its old and new versions both render."""

import re
from html import escape

from rapidfuzz.distance import Indel

from kace_web.rendering.markup import to_inline_html
from solver.engine.mathtext import segments

Word = tuple[str, bool]  # its text, and whether it is a formula


def word_diff(old: str, new: str, *, formulas: bool = True) -> str:
    """Settings need `formulas` off: a prompt's \\boxed{} would be drawn as an empty box."""
    before, after = _words(old, formulas), _words(new, formulas)
    parts: list[str] = []
    removed: list[Word] = []
    added: list[Word] = []

    def flush() -> None:
        shared: list[Word] = []
        while removed and added and removed[-1] == added[-1]:
            shared.insert(0, removed.pop())
            added.pop()
        parts.extend(
            f"<{tag}>{_html(words)}</{tag}>" for tag, words in (("del", removed), ("ins", added)) if words
        )
        parts.append(_html(shared))
        removed.clear()
        added.clear()

    steps = Indel.opcodes(before, after).as_list()
    for index, (kind, start, end, new_start, new_end) in enumerate(steps):
        words = before[start:end]
        # Merge changes separated by only a space or a short word, so a rewritten phrase stays whole.
        incidental = 0 < index < len(steps) - 1 and len("".join(text for text, _ in words).strip()) < 4
        if kind == "equal" and not incidental:
            flush()
            parts.append(_html(words))
        else:
            removed += words
            added += after[new_start:new_end]
    flush()
    return "".join(parts)


def _words(text: str, formulas: bool) -> list[Word]:
    words: list[Word] = []
    for segment in segments(text):
        if formulas and segment.kind == "math":
            words.append((segment.source, True))
        else:
            words += [(word, False) for word in re.findall(r"\w+|\s+|.", segment.source)]
    return words


def _html(words: list[Word]) -> str:
    return "".join(to_inline_html(text) if is_formula else escape(text) for text, is_formula in words)
