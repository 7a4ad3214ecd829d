"""The text playbooks of ACE, Training-Free GRPO and Dynamic Cheatsheet."""

import re
from dataclasses import dataclass
from typing import Literal

from cards.exchange.playbooks.entries import Entry, Playbook, from_sentence
from cards.exchange.playbooks.markdown import BULLET, HEADING

_ITEM = re.compile(
    rf"[ \t]*+(?P<bullet>{BULLET.pattern})?[*`]{{0,2}}\[(?P<id>[^\[\]\s]{{1,80}})\](?!\()"
    r"[*`]{0,2}(?:[.:](?!:))?[ \t]*+"
    r"(?P<counters>(?:\(?(?:helpful|harmful|neutral)[=:] ?\d+[,)]?[ \t]*+)*+(?:::)?)[ \t]*+(?P<text>.*)"
)
_NUMBERED_ID = re.compile(r"G\d+|[^\W\d][\w&-]+-\d{3,}")
# An id such as "chk-NEW" could be mathematics, so it counts only beside items that are certain.
_POSSIBLE_ID = re.compile(r"[^\W\d][\w&-]+-\w+")
_REFERENCE = re.compile(r"\(References?:([^()]*)\)")
_MEMORY_ITEM = re.compile(
    r"<memory_item>(.*?)(?:(?=<memory_item>)|\Z|</memory_item>|(?=\*\* Count:))(?:\s*\*\* Count: *(\d+))?"
    r"(?:\s*</memory_item>)?",
    re.S,
)


@dataclass
class _Passage:
    kind: Literal["item", "heading", "other"]
    line: int
    lines: list[str]
    item: re.Match[str] | None = None


def from_text(text: str) -> Playbook | None:
    if "<memory_item>" in text:
        return _cheatsheet(text)
    lines = text.split("\n")
    if not (
        first := next((found for found in map(_ITEM.match, lines) if found and _is_certain(found)), None)
    ):
        return None
    is_grpo = re.fullmatch(r"G\d+", first["id"])
    playbook, section = Playbook("Training-Free GRPO experiences" if is_grpo else "an ACE playbook"), ""
    for passage in _passages(lines, bulleted=bool(first["bullet"])):
        if passage.kind == "item":
            headings = (section, *section.split()[:1])
            playbook.add(from_sentence(_where(passage, section), "\n".join(passage.lines), headings))
        elif passage.kind == "heading":
            section = passage.lines[0].strip(" :")
            playbook.leave(f"Line {passage.line}", section, is_heading=True)
        else:
            playbook.leave_lines(passage.line, passage.lines)
    return playbook


def _is_certain(item: re.Match[str]) -> bool:
    return bool(item["counters"] or _NUMBERED_ID.fullmatch(item["id"]))


def _item(line: str) -> re.Match[str] | None:
    found = _ITEM.match(line)
    return found if found and (_is_certain(found) or _POSSIBLE_ID.fullmatch(found["id"])) else None


def _passages(lines: list[str], *, bulleted: bool) -> list[_Passage]:
    """An item ends at the next item or heading. Among bulleted items, a bullet with no id is one too."""
    passages, in_code, in_formula = [_Passage("other", 1, [])], False, False
    for number, line in enumerate(lines, 1):
        enclosed = in_code or in_formula
        if (item := _item(line)) and (_is_certain(item) or not enclosed):
            passages.append(_Passage("item", number, [item["text"]], item))
            in_code, in_formula = bool(re.search(r"```\w*$", line)) and line.count("```") == 1, False
        elif not enclosed and (heading := HEADING.match(line)) and _is_heading(heading, lines, number):
            passages += [_Passage("heading", number, [heading[2]]), _Passage("other", number + 1, [])]
        elif not enclosed and bulleted and (bullet := BULLET.match(line)) and not line[0].isdigit():
            passages.append(_Passage("item", number, [line[bullet.end() :]]))
        else:
            in_code ^= line.lstrip().startswith("```")
            passages[-1].lines.append(line)
        in_formula ^= not in_code and line.count("$$") % 2 == 1
    return passages


def _is_heading(heading: re.Match[str], lines: list[str], number: int) -> bool:
    """One "#" is a comment in unfenced code, unless an item or a heading comes next."""
    following = "".join(lines[number : number + 2])
    return len(heading[1]) > 1 or bool(_item(following)) or following.startswith("##")


def _where(passage: _Passage, section: str) -> str:
    item = passage.item
    counters = re.findall(r"(\w+)[=:] ?(\d+)", item["counters"]) if item else []
    name = f"Item {item['id']}" if item else f"Line {passage.line}"
    return ", ".join(filter(None, [name, section.capitalize(), *map(" ".join, counters)]))


def _cheatsheet(text: str) -> Playbook:
    """Closing tags are optional, because the model that writes a cheatsheet often omits them."""
    playbook, end, line = Playbook("a Dynamic Cheatsheet"), 0, 1
    for number, item in enumerate(_MEMORY_ITEM.finditer(text), 1):
        playbook.leave_lines(line, text[end : item.start()].split("\n"))
        end, line = item.end(), line + text.count("\n", end, item.end())
        description, _, example = item[1].partition("<example>")
        description = re.sub(r"</?description>", "", description)
        example = re.sub(r"</?example>", "", example).strip()
        notes = [f"learned on {each.strip()}" for each in _REFERENCE.findall(description)]
        where = ", ".join([f"Item {number}", *notes, *([f"count {item[2]}"] if item[2] else [])])
        entry = from_sentence(where, _REFERENCE.sub("", description))
        if example:
            topic = tuple(entry.title.split(" - ")[:1])
            use_when = ": ".join(filter(None, [entry.use_when, entry.body]))
            entry = Entry(where, example, entry.title, use_when, headings=topic)
        playbook.add(entry)
    playbook.leave_lines(line, text[end:].split("\n"))
    return playbook
