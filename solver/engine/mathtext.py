"""Splits text into prose, code and mathematics segments, in linear time."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Segment:
    kind: Literal["prose", "code", "math"]
    source: str
    """The segment as written, with its delimiters. Joining these for all segments gives the input."""
    text: str
    """The segment without its delimiters. An environment keeps its \\begin and \\end."""
    display: bool = False


FIGURE = re.compile(r"\[asy\].*?(?:\[/asy\]|\Z)|\\begin\{(asy|tikzpicture)\}.*?(?:\\end\{\1\}|\Z)", re.S)
_ENVIRONMENTS = "align|alignat|aligned|array|cases|displaymath|eqnarray|equation|gather|multline|tabular"
_OPENER = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)|`++|\[asy\]|\$\$?"
    r"|\\begin\{(?P<drawing>asy|tikzpicture)\}|\\boxed\{"
    rf"|\\begin\{{(?P<environment>(?:{_ENVIRONMENTS}|[pbvBV]?matrix)\*?)\}}|\\[\\$`(\[]",
    re.MULTILINE,
)
_CLOSERS = {"$$": r"\$\$", r"\[": r"\\\]", r"\(": r"\\\)"}
# A dollar inside \text{…} opens a formula within the formula.
_UP_TO_DOLLAR = re.compile(r"(?:[^$\\]++|\\(?:text|mbox)\{[^{}]{0,200}+\}|\\.)*+", re.DOTALL)
_BRACE = re.compile(r"\\.|[{}]")
_LONGEST_BARE_BOX = 200
_INLINE_CODE = re.compile(r"(`{1,3})((?:(?!'')[^`\n])++)\1(?!`)")
_NEVER_INLINE = re.compile(r"\n[ \t\r]*+\n|(?<!\\)\\[(\[]|\[asy\]|```")
_AMOUNT = re.compile(r" ?\.?\d|<<")
_ENDS_SENTENCE = re.compile(r" ?[\d,.]*\d[.?]\s")
_TEX = re.compile(r"[\\^_{]")
_WORD = re.compile(r"(?<![^\s/])[A-Za-z]{2,}+(?=[\s.,?!]|$)")


def segments(text: str) -> list[Segment]:
    """Splits the text. Unclosed delimiters and currency signs, as in "$5 and $10", count as prose."""
    scanner = _Scanner(text)
    found: list[Segment] = []
    prose_start = position = 0
    while opener := _OPENER.search(text, position):
        position = opener.end()
        if segment := scanner.read(opener):
            if prose := text[prose_start : opener.start()]:
                found.append(Segment("prose", prose, prose))
            found.append(segment)
            prose_start = position = opener.start() + len(segment.source)
    if prose := text[prose_start:]:
        found.append(Segment("prose", prose, prose))
    return found


class _Scanner:
    """Reads the segment at an opening delimiter. Caches failed searches, to stay linear in time."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.missing_closers: set[str] = set()
        self.next_dollar = 0

    def read(self, opener: re.Match[str]) -> Segment | None:
        mark = opener[0]
        if opener["fence"]:
            return self._fenced_code(opener)
        if mark == "$":
            return self._between_dollars(opener.start())
        if mark.startswith("`"):
            code = _INLINE_CODE.match(self.text, opener.start())
            return Segment("code", code[0], code[2]) if code else None
        if mark == "[asy]":
            return self._enclosed(opener, r"\[/asy\]", "code")
        if name := opener["drawing"]:
            return self._enclosed(opener, re.escape(rf"\end{{{name}}}"), "code")
        if mark == r"\boxed{":
            return self._bare_box(opener.start())
        if name := opener["environment"]:
            body = self._enclosed(opener, re.escape(rf"\end{{{name}}}"), "math")
            return Segment("math", body.source, body.source, display=True) if body else None
        return self._enclosed(opener, _CLOSERS[mark], "math") if mark in _CLOSERS else None

    def _enclosed(self, opener: re.Match[str], pattern: str, kind: Literal["code", "math"]) -> Segment | None:
        closer = (
            None if pattern in self.missing_closers else re.compile(pattern).search(self.text, opener.end())
        )
        if not closer:
            self.missing_closers.add(pattern)
            return None
        source, inside = self.text[opener.start() : closer.end()], self.text[opener.end() : closer.start()]
        return Segment(kind, source, inside, display=opener[0] != r"\(")

    def _fenced_code(self, opener: re.Match[str]) -> Segment:
        fence = opener["fence"]
        pattern = re.compile(rf"^[ \t]*+{fence[0]}{{{len(fence)},}}+[ \t\r]*+$", re.MULTILINE)
        closer = pattern.search(self.text, opener.end())
        inside_end, end = closer.span() if closer else (len(self.text), len(self.text))
        inside = self.text[opener.end() : inside_end].partition("\n")[2]
        return Segment("code", self.text[opener.start() : end], inside, display=True)

    def _bare_box(self, start: int) -> Segment | None:
        """Reads a \\boxed{} outside any math delimiters, which models often write."""
        depth = 0
        for brace in _BRACE.finditer(self.text, start, start + _LONGEST_BARE_BOX):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if brace[0] == "}" and depth == 0:
                source = self.text[start : brace.end()]
                return None if "$" in source.replace(r"\$", "") else Segment("math", source, source)
        return None

    def _between_dollars(self, start: int) -> Segment | None:
        if start < self.next_dollar:
            return None
        stretch = _UP_TO_DOLLAR.match(self.text, start + 1)
        assert stretch
        inside, end = stretch[0], stretch.end()
        self.next_dollar = end
        if not self.text.startswith("$", end) or not inside.strip() or _NEVER_INLINE.search(inside):
            return None
        if _is_money(self.text[start - 1 : start], inside, self.text[end + 1 : end + 4]):
            return None
        return Segment("math", self.text[start : end + 1], inside)


def _is_money(before: str, inside: str, after: str) -> bool:
    """Whether two "$" are currency signs. Spaces alone cannot tell: "$ x $" and "$ 3" are both common."""
    words = len(_WORD.findall(inside))
    if not _AMOUNT.match(inside):
        sign_follows_amount = before.isdigit() and (inside[-1].isdigit() or words > 0)
        return not _TEX.search(inside) and (sign_follows_amount or (words > 3 and bool(_AMOUNT.match(after))))
    leads_to_another = inside[-1].isspace() or inside[-1] in "(-–=+*/"
    touches_amount = bool(_AMOUNT.match(after)) and not after.startswith(" ")
    if _TEX.search(inside):
        return (leads_to_another and touches_amount) or bool(_ENDS_SENTENCE.match(inside))
    return touches_amount or words > 2 or (leads_to_another and (words > 0 or bool(_AMOUNT.match(after))))
