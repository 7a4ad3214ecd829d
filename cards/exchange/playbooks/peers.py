"""The text playbooks of ACE, Training-Free GRPO and Dynamic Cheatsheet."""

import re

from cards.exchange.playbooks.entries import Entry, Playbook, from_sentence

_BULLET = re.compile(r"[ \t]*\[(?:(?P<ace>[a-z_]{2,12}-\d{3,})|(?P<grpo>G\d+))\]\.?[ \t]*(?P<text>.*)")
_COUNTERS = re.compile(r"^helpful=(\d+)\s+harmful=(\d+)\s*::\s*")
_REFERENCE = re.compile(r"\(References?:([^()]*)\)")
_AFTER_ITEM = re.compile(r"</memory_item>|\*\* Count:")


def from_text(text: str) -> Playbook | None:
    if "<memory_item>" in text:
        return _cheatsheet(text)
    lines = text.split("\n")
    first = next(filter(None, map(_BULLET.match, lines)), None)
    return (
        _bullets("an ACE playbook" if first["ace"] else "Training-Free GRPO experiences", lines)
        if first
        else None
    )


def _bullets(format: str, lines: list[str]) -> Playbook:
    """A bullet ends at the next bullet or section heading. Headings inside code are ignored."""
    playbook, section, in_code = Playbook(format), "", False
    bullets: list[tuple[str, str, list[str]]] = []
    current: list[str] = []
    for line in lines:
        if found := _BULLET.match(line):
            current, in_code = [found["text"]], bool(re.search(r"```\w*$", line)) and line.count("```") == 1
            bullets.append((found["ace"] or found["grpo"], section, current))
        elif line.startswith("## ") and not in_code:
            section, current = line[3:].strip(" :"), []
        else:
            if line.lstrip().startswith("```"):
                in_code = not in_code
            current.append(line)
    for name, section, parts in bullets:
        text = "\n".join(parts)
        counters = _COUNTERS.match(text)
        notes = [section.capitalize(), counters and f"helpful {counters[1]}, harmful {counters[2]}"]
        where = ", ".join(filter(None, [f"Item {name}", *notes]))
        playbook.add(from_sentence(where, _COUNTERS.sub("", text), (section, *section.split()[:1])))
    return playbook


def _cheatsheet(text: str) -> Playbook:
    """Closing tags are optional, because the model that writes a cheatsheet often omits them."""
    playbook = Playbook("a Dynamic Cheatsheet")
    for number, item in enumerate(text.split("<memory_item>")[1:], 1):
        description, _, example = _AFTER_ITEM.split(item)[0].partition("<example>")
        description = re.sub(r"</?description>", "", description)
        example = example.replace("</example>", "").strip()
        reference = _REFERENCE.search(description)
        where = f"Item {number}" + (f", learned on {reference[1].strip()}" if reference else "")
        entry = from_sentence(where, _REFERENCE.sub("", description))
        if example:
            topic = tuple(entry.title.split(" - ")[:1])
            entry = Entry(where, example, entry.title, entry.use_when or entry.body, headings=topic)
        playbook.add(entry)
    return playbook
