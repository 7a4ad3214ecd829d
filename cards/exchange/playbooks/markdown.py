"""Writes cards as Markdown for the handbook, and reads them from a handbook or free-form notes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from cards.exchange.playbooks.entries import Entry, Playbook, from_sentence
from solver.engine.tree import Card

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
# A body line that looks like one of the handbook's headings is escaped with a backslash.
_LIKE_HEADING = re.compile(r"\\*#{1,3}[ \t]")
_FIELD = re.compile(
    r"(?:[-*] )?[*_]{0,2}(use when|tier|domain|type|card)(?:\*\*:|__:|:\*\*|:__|:[*_](?= )|:)(.*)", re.I
)
_BETWEEN_FIELDS = re.compile(r" · (?=\*\*\w+:\*\*)")
_BULLET = re.compile(r"(?:[-*+]|\d{1,4}[.)])[ \t]+")


def card_section(card: Card) -> str:
    lines, fence = [], ""
    for line, fence in _with_fences(card.body):
        lines.append(f"\\{line}" if not fence and _LIKE_HEADING.match(line) else line)
    place = (
        f"**Card:** {card.number} · **Tier:** {card.tier} · **Domain:** {card.domain} · **Type:** {card.type}"
    )
    use_when = card.use_when and f"**Use when:** {card.use_when}"
    # Close any open code fence, or the following cards would be read as code.
    body = "\n".join([*lines, fence]).rstrip("\n")
    return "\n" + "\n\n".join(filter(None, [f"### {card.title}", place, use_when, body])) + "\n"


def is_handbook(text: str) -> bool:
    return "\n**Card:** " in text


@dataclass
class _Section:
    level: int
    title: str
    line: int
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def from_text(text: str) -> Playbook | None:
    """A card for each heading of one level. Higher headings may name a place; lower ones are body text."""
    sections = [_Section(0, "", 1)]
    for number, (line, fence) in enumerate(_with_fences(text), 1):
        if not fence and (heading := _HEADING.match(line)):
            title = heading[2].strip().removesuffix(f" {heading[1]}")
            sections.append(_Section(len(heading[1]), title, number))
        else:
            escaped = not fence and _LIKE_HEADING.match(line)
            sections[-1].lines.append(line.removeprefix("\\") if escaped else line)
    level = _card_level(sections[1:])
    playbook = _by_heading(sections, level) if level else _by_bullet(sections[-1])
    return playbook if playbook.entries else None


def _with_fences(text: str) -> Iterator[tuple[str, str]]:
    """Each line, with the code fence that is open after it."""
    fence = ""
    for line in text.split("\n"):
        if found := _FENCE.match(line):
            closes = fence and found[1].startswith(fence) and line.strip() == found[1]
            fence = "" if closes else fence or found[1]
        yield line, fence


def _card_level(sections: list[_Section]) -> int | None:
    if described := Counter(each.level for each in sections if _FIELD.match(each.text)):
        return described.most_common(1)[0][0]
    levels = Counter(each.level for each in sections)
    filled = Counter(each.level for each in sections if each.text)
    if len(sections) == 1 and (_BULLET.match(sections[0].text) or "Hash: `" in sections[0].text):
        return None
    # A heading that stands alone above the others is the document's title.
    candidates = [level for level in sorted(filled) if levels[level] > 1 or level == max(filled)]
    return next(
        (level for level in candidates if 2 * filled[level] > levels[level]), max(filled, default=None)
    )


def _by_heading(sections: list[_Section], level: int) -> Playbook:
    playbook = Playbook("Markdown")
    cards: list[tuple[_Section, tuple[str, ...]]] = []
    above: list[_Section] = []
    in_card = False
    for position, section in enumerate(sections[1:]):
        if section.level > level and in_card:
            cards[-1][0].lines += [f"{'#' * section.level} {section.title}", *section.lines]
            continue
        above = [each for each in above if each.level < section.level]
        if in_card := section.level >= level:
            words = (part.strip() for each in reversed(above) for part in re.split(r"[·/,:]", each.title))
            cards.append((section, tuple(words)))
            continue
        above.append(section)
        if section.text and position:
            playbook.skip(
                f"The text under “{section.title}” (line {section.line})", "it is not part of a card"
            )
    for section, headings in cards:
        fields, body = _fields(section.lines)
        playbook.add(Entry(f"Line {section.line}", body, section.title, **fields, headings=headings))
    return playbook


def _fields(lines: list[str]) -> tuple[dict[str, str], str]:
    """The "Use when:", "Tier:", "Domain:" and "Type:" lines at the top, and the body below them."""
    fields: dict[str, str] = {}
    taken = 0
    for line in lines:
        parts = [_FIELD.match(part) for part in _BETWEEN_FIELDS.split(line.strip())] if line.strip() else []
        stated = {part[1].lower().replace(" ", "_"): part[2].strip() for part in parts if part}
        if not all(parts) or stated.keys() & fields.keys():
            break
        fields |= stated
        taken += 1
    fields.pop("card", None)
    return fields, "\n".join(lines[taken:])


def _by_bullet(section: _Section) -> Playbook:
    playbook = Playbook("a Markdown list")
    items: list[tuple[int, list[str]]] = []
    first_line = section.line + 1 if section.level else 1
    for number, (line, fence) in enumerate(_with_fences("\n".join(section.lines)), first_line):
        if not fence and (bullet := _BULLET.match(line)):
            items.append((number, [line[bullet.end() :]]))
        elif items:
            items[-1][1].append(line)
    for number, lines in items:
        playbook.add(from_sentence(f"Line {number}", "\n".join(lines), (section.title,)))
    return playbook
