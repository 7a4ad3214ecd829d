"""A quick check, without a browser, for LaTeX that will not render."""

import re
from functools import cache
from importlib.resources import files

from solver.engine.mathtext import segments

# A lone backslash in JSON turns \frac, \boxed, \times and \rho into a control character and some letters.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|\t(?=imes\b|heta\b|ext\{|frac\b|an\b|riangle\b)")
_ESCAPES = {"\b": r"\b", "\f": r"\f", "\t": r"\t", "\r": r"\r", "\a": r"\a", "\v": r"\v"}
_TOKEN = re.compile(r"\\(begin|end)\s*\{([^{}]*)\}|\\[a-zA-Z]+|\\.|[{}]", re.DOTALL)
_DEFINED = re.compile(r"\\(?:(?:re)?newcommand|def)\s*\{?(\\[a-zA-Z]+)")
_LOOSE_DELIMITER = re.compile(r"(?<!\\)(?:\\[()\[\]]|\$\$|\$(?=[A-Za-z\\(])|\\(?:begin|end)\{[^{}]*\})")
_COMMAND = re.compile(r"\\[a-zA-Z]{2,}")
_DANGLING_SCRIPT = re.compile(r"(?<!\\)[_^]\s*(?:$|[}_^&])")
_CLOSERS = {"}": "{", r"\right": r"\left"}


@cache
def known_names() -> frozenset[str]:
    """Commands and environments that the pages can typeset. A test keeps the list in step with KaTeX."""
    return frozenset((files("cards.checks") / "katex_names.txt").read_text(encoding="utf-8").split())


def fault(text: str) -> str:
    """A message about the first LaTeX error, or "" if there is none."""
    if control := _CONTROL.search(text):
        shown = _ESCAPES.get(control[0], f"U+{ord(control[0]):04X}")
        rest = re.split(r"[^a-zA-Z]", text[control.end() : control.end() + 12])[0]
        return f"It contains a control character, where “{shown}{rest}” may have lost its backslash."
    for segment in segments(text):
        if segment.kind == "math" and (problem := _in_formula(segment.text)):
            return f"{problem} in {' '.join(segment.source.split())[:120]}"
        if segment.kind == "prose" and (problem := _in_prose(segment.text)):
            return problem
    return ""


def _in_prose(text: str) -> str:
    if loose := _LOOSE_DELIMITER.search(text):
        return f"“{loose[0]}” has no partner, or stands outside a formula. Check the delimiters."
    if command := next((name for name in _COMMAND.findall(text) if name in known_names()), None):
        return f"{command} stands outside a formula: put it between dollar signs."
    return ""


def _in_formula(formula: str) -> str:
    known, defined, opened = known_names(), set(_DEFINED.findall(formula)), []
    for token in _TOKEN.finditer(formula):
        mark, side, environment = token[0], token[1], token[2]
        if side and environment not in known:
            return f"Unknown environment {environment}"
        if not side and mark[1:].isalpha() and mark.isascii() and mark not in known and mark not in defined:
            return f"Unknown command {mark}"
        if side == "begin" or mark in _CLOSERS.values():
            opened.append(rf"\begin{{{environment}}}" if side else mark)
        elif side or mark in _CLOSERS:
            partner = rf"\begin{{{environment}}}" if side else _CLOSERS[mark]
            if partner not in opened:
                return f"“{mark}” closes nothing"
            if (last := opened.pop()) != partner:
                return f"“{last}” is never closed"
    if opened:
        return f"“{opened[-1]}” is never closed"
    return "A ^ or _ has nothing after it" if _DANGLING_SCRIPT.search(formula) else ""
