"""Cards as a file gives them, before they are validated and placed."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

from solver.engine.text import clean
from solver.errors import InvalidInput

MAX_CARDS = 5_000
_TITLE_LENGTH = 80
# A colon inside a formula, code or brackets does not end a label.
_LABEL = r"(?:[^:\n$`\\(]|\([^():\n$`\\]*\)){2,100}"
# Bold words are a label only if punctuation or a line break sets them apart from the sentence.
_BOLD_LABEL = r"\*\*((?:(?!\*\*).){2,100}?)(?:[:.]\*\*|\*\*(?: *(?:[:—–\n]|[.-]\s)))\s*"
_LABELLED = re.compile(rf"{_BOLD_LABEL}(.+)|(?!\*\*)({_LABEL}):\s+(.+)", re.S)
# Without such a label or heading, the words after it would advise the opposite.
NEGATION = re.compile(
    r"\b(?:never|not|no|avoid|don['’]?ts?|wrong|incorrect|bad|false|myths?|mistakes?|pitfalls?|traps?)\b",
    re.I,
)
_CONDITION = re.compile(r"^(?:When|Whenever|If)\s+")


@dataclass
class Entry:
    where: str
    body: str
    title: str = ""
    use_when: str = ""
    tier: str = ""
    domain: str = ""
    type: str = ""
    headings: tuple[str, ...] = ()
    """The headings above it, nearest first, which may name its tier, domain or type."""

    def __post_init__(self) -> None:
        self.title = self.title.strip() or opening_words(self.body)

    @property
    def text(self) -> str:
        return "\n".join(
            filter(None, [self.title, self.use_when, self.tier, self.domain, self.type, self.body])
        )


@dataclass(frozen=True)
class Unused:
    """Text of the file that is in no card."""

    where: str
    text: str
    is_heading: bool = False

    def __str__(self) -> str:
        return f"{self.where}: {self.text}"


@dataclass
class Playbook:
    format: str
    entries: list[Entry] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        self._check_room()
        self.entries.append(entry)

    def skip(self, where: str, why: str) -> None:
        self._check_room()
        self.skipped.append(f"{where} was left out: {why}.")

    def leave(self, where: str, text: str, *, is_heading: bool = False) -> None:
        if text.strip():
            self.unused.append(Unused(clean(where), clean(text).strip(), is_heading))

    def leave_lines(self, first: int, lines: Iterable[str]) -> None:
        """Lists consecutive lines as one passage. `first` is the number of the first."""
        lines = list(lines)
        if filled := [number for number, line in enumerate(lines, first) if line.strip()]:
            where = f"Lines {filled[0]}–{filled[-1]}" if len(filled) > 1 else f"Line {filled[0]}"
            self.leave(where, "\n".join(lines))

    def _check_room(self) -> None:
        if len(self.entries) + len(self.skipped) >= MAX_CARDS:
            raise InvalidInput(f"The file has more than {MAX_CARDS:,} cards. Import them in parts.")


def opening_words(text: str) -> str:
    """A title for a card that has none. It never ends inside a formula or code."""
    first = re.split(r"(?<=[a-z)]{2})[.;:]\s|\n", text.strip()[:1000], maxsplit=1)[0].rstrip(".")
    title = textwrap.shorten(first, _TITLE_LENGTH, placeholder="…")
    if title == "…":
        title = first[:_TITLE_LENGTH] + "…"
    for opening, closing in (("$", "$"), ("`", "`"), ("\\(", "\\)"), ("\\[", "\\]")):
        left_open = (
            title.count(opening) % 2 if opening == closing else title.count(opening) > title.count(closing)
        )
        if left_open:
            title = title[: title.rindex(opening)].rstrip(" `") + "…"
    return title


def heading_parts(heading: str) -> list[str]:
    """The parts of a heading such as "MS · geometry", each of which may name a place."""
    return [part.strip() for part in re.split(r"[·/,:]", heading) if part.strip()]


def condition(text: str) -> str:
    """Strips a leading "When" or "If", because the prompt adds its own."""
    return _CONDITION.sub("", text)


def from_sentence(where: str, text: str, headings: tuple[str, ...] = ()) -> Entry:
    """Parses one passage: "Title: advice", "When this holds: advice", or advice alone."""
    text = text.strip()
    if not (found := _LABELLED.fullmatch(text)):
        return Entry(where, text, headings=headings)
    label, body = filter(None, found.groups())
    if _CONDITION.match(label):
        return Entry(where, body, use_when=condition(label), headings=headings)
    return Entry(where, text if NEGATION.search(label) else body, title=label, headings=headings)
