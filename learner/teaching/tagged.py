"""Reads tagged plain text. JSON would turn the start of \\frac and \\boxed into control characters."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz

_NEARLY_THE_SAME = 80
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}


class Unreadable(Exception):
    """The message is shown to the model when it is asked again."""


def _tag(names: Sequence[str]) -> re.Pattern[str]:
    spellings = "|".join(name.replace("_", r"\\?[ _-]?") for name in names)
    return re.compile(rf"<(/?)\s?({spellings})((?:\s+\w+=[^<>\s]{{1,40}})*)\s?/?>", re.IGNORECASE)


def has(text: str, name: str) -> bool:
    return bool(_tag([name]).search(text))


def fields(text: str, names: Sequence[str]) -> dict[str, str]:
    """The text of each tag. One left open ends at the next; of two with one name, the later counts."""
    plain = {name.replace("_", ""): name for name in names}
    marks = list(_tag(names).finditer(text))
    found = {}
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if not mark[1]:
            value = text[mark.end() : following.start() if following else None].strip()
            name = plain[re.sub("[^a-z]", "", mark[2].lower())]
            found[name] = re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], value)
    return found


def records(text: str, name: str, names: Sequence[str]) -> list[dict[str, str]]:
    """The fields of each <name> block, with its attributes. A block that names no field is only a mention."""
    marks = list(_tag([name]).finditer(text))
    found = []
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if not mark[1] and (
            inner := fields(text[mark.end() : following.start() if following else None], names)
        ):
            attributes = {key.lower(): value for key, value in re.findall(r"(\w+)=[\"']?([\w-]+)", mark[3])}
            found.append({**attributes, **inner})
    return found


def from_labels(text: str, name: str, names: Sequence[str]) -> str:
    """Weak models write "Card 1: Title" and "Body: …" lines in place of tags. This gives them their tags."""
    spellings = "|".join(each.replace("_", "[ _-]") for each in names)
    text = re.sub(rf"(?im)^\W*{name} ?\d*\**:\W*?(?:(\w.*?)[\"*]*)?$", rf"<{name}><{names[0]}>\1", text)
    return re.sub(rf"(?im)^[-* ]*({spellings})\**:\**", r"<\1>", text)


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\b[0-9]{1,9}\b", text)]


def choice(text: str, options: Sequence[str]) -> str | None:
    """The one option that the text names."""
    named = [option for option in options if re.search(rf"\b{re.escape(option)}\b", text, re.IGNORECASE)]
    return named[0] if len(named) == 1 else None


def own_fields(record: dict[str, str], prompt: str) -> dict[str, str]:
    return {name: text for name, text in record.items() if not is_copied(text, prompt, name)}


def is_copied(value: str, prompt: str, name: str) -> bool:
    """Weak models hand back the format's own description of a field, more or less word for word."""
    described = re.findall(rf"<{name}>([^<]*)</{name}>", prompt)
    return bool(described) and fuzz.ratio(value.lower(), described[-1].lower()) >= _NEARLY_THE_SAME
