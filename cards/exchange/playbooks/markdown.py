"""Writes cards as Markdown for the handbook, and reads them from a handbook or free-form notes."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from cards.exchange.playbooks.entries import NEGATION, Entry, Playbook, from_sentence, heading_parts
from solver.engine.mathtext import segments
from solver.engine.tree import Card

HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
# A body line that looks like one of the handbook's headings is escaped with a backslash.
_LIKE_HEADING = re.compile(r"\\*#{1,3}[ \t]")
_FIELD = re.compile(
    r"(?:[-*] )?[*_]{0,2}(use when|tier|domain|type|card)(?:\*\*:|__:|:\*\*|:__|:[*_](?= )|:)(.*)", re.I
)
_BETWEEN_FIELDS = re.compile(r" · (?=\*\*\w+:\*\*)")
BULLET = re.compile(r"(?:[-*+•]|\d{1,4}[.)])[ \t]+")
# A horizontal rule, or an entry of a table of contents.
_NO_ADVICE = re.compile(r"[-*_ ]{3,}|\S+\s+\[[^\]]*\]\(#[^)]*\)\s*")
_FRONT_MATTER = re.compile(r"---\n\w+:.*\n(?:.+\n)*?---\n")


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
    """A card for each heading of one level, and for each bullet outside those cards.

    Higher headings may name a place; lower ones are body text.
    """
    playbook = Playbook("Markdown")
    if front_matter := _FRONT_MATTER.match(text):
        playbook.leave_lines(1, front_matter[0].split("\n"))
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    sections = [_Section(0, "", 0)]
    for number, (line, fence) in enumerate(_with_fences(text), 1):
        if not fence and (heading := HEADING.match(line)):
            title = heading[2].strip().removesuffix(f" {heading[1]}")
            sections.append(_Section(len(heading[1]), title, number))
        else:
            escaped = not fence and _LIKE_HEADING.match(line)
            sections[-1].lines.append(line.removeprefix("\\") if escaped else line)
    if not (level := _card_level(sections[1:])):
        playbook.format = "a Markdown list"
    for section, above, is_card in _outline(sections, level):
        headings = tuple(part for each in reversed(above) for part in heading_parts(each.title))
        if is_card:
            fields, body = _fields(section.lines)
            playbook.add(Entry(f"Line {section.line}", body, section.title, **fields, headings=headings))
        else:
            playbook.leave(f"Line {section.line}", section.title, is_heading=True)
            _add_bullets(playbook, section, (*heading_parts(section.title), *headings))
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
    if len(sections) == 1 and _is_list(sections[0].text):
        return None
    # A heading that stands alone above the others is the document's title.
    candidates = [level for level in sorted(filled) if levels[level] > 1 or level == max(filled)]
    return next(
        (level for level in candidates if 2 * filled[level] > levels[level]), max(filled, default=None)
    )


def _is_list(text: str) -> bool:
    """Whether the text is bullets, perhaps after an introduction, or a handbook with no cards."""
    after_introduction = text.partition("\n\n")[2].lstrip("\n")
    return bool(BULLET.match(text) or BULLET.match(after_introduction)) or "Hash: `" in text


def _outline(sections: list[_Section], level: int | None) -> list[tuple[_Section, list[_Section], bool]]:
    """Each section, the headings above it, and whether it is a card. A card takes in its subsections."""
    outline: list[tuple[_Section, list[_Section], bool]] = []
    above: list[_Section] = []
    is_card = False
    for section in sections:
        if level and section.level > level and is_card:
            outline[-1][0].lines += [f"{'#' * section.level} {section.title}", *section.lines]
            continue
        above = [each for each in above if each.level < section.level]
        is_card = level is not None and section.level >= level
        outline.append((section, above, is_card))
        if not is_card:
            above = [*above, section]
    return outline


def _fields(lines: list[str]) -> tuple[dict[str, str], str]:
    """The "Use when:", "Tier:", "Domain:" and "Type:" lines at the top, and the body below them."""
    fields: dict[str, str] = {}
    taken = 0
    for line in lines:
        parts = [_FIELD.match(part) for part in _BETWEEN_FIELDS.split(line.strip())] if line.strip() else []
        stated = {part[1].lower().replace(" ", "_"): part[2].strip() for part in parts if part}
        is_text = len(stated) < len(parts) or stated.keys() & fields.keys()
        if is_text or not stated.get("card", "0").isdigit():
            break
        fields |= stated
        taken += 1
    fields.pop("card", None)
    return fields, "\n".join(lines[taken:])


def _add_bullets(playbook: Playbook, section: _Section, headings: tuple[str, ...]) -> None:
    lead_in = section.title
    for number, lines, bullet in _passages(section):
        if not bullet:
            playbook.leave_lines(number, lines)
            if (last := "\n".join(lines).strip().rpartition("\n")[2]).rstrip("*_").endswith(":"):
                lead_in = last
            continue
        text = "\n".join(lines).removeprefix(bullet)
        if NEGATION.search(lead_in):
            playbook.add(Entry(f"Line {number}", f"{lead_in.strip('*_: ')}: {text}", headings=headings))
        else:
            playbook.add(from_sentence(f"Line {number}", text, headings))


def _passages(section: _Section) -> list[tuple[int, list[str], str]]:
    """Splits at bullets: each passage's first line number, its lines, and its bullet if it has one."""
    text = textwrap.dedent("\n".join(section.lines))
    lines, enclosed = text.split("\n"), _enclosed_lines(text)
    passages: list[tuple[int, list[str], str]] = [(section.line + 1, [], "")]
    for index, line in enumerate(lines):
        if index not in enclosed:
            if _NO_ADVICE.fullmatch(line) or _introduces_list(lines, index):
                passages.append((section.line + 1 + index, [], ""))
            elif bullet := BULLET.match(line):
                passages.append((section.line + 1 + index, [], bullet[0]))
        passages[-1][1].append(line)
    return passages


def _introduces_list(lines: list[str], index: int) -> bool:
    line, following = lines[index], "".join(lines[index + 1 : index + 3])
    stands_alone = not (line.startswith((" ", "\t")) or BULLET.match(line) or lines[index - 1].strip())
    return stands_alone and line.rstrip("*_ ").endswith(":") and bool(BULLET.match(following))


def _enclosed_lines(text: str) -> set[int]:
    """The indexes of the lines that begin inside code or a displayed formula, where "-" is no bullet."""
    enclosed: set[int] = set()
    line = 0
    for segment in segments(text):
        breaks = segment.source.count("\n")
        if segment.display:
            enclosed.update(range(line + 1, line + breaks + 1))
        line += breaks
    return enclosed
