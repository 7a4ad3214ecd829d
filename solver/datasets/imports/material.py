"""What a problem needs besides its question: passages, tables and pictures."""

import json
import re
from collections.abc import Sequence
from typing import Any

from solver.datasets.imports.cells import UnusableRow, literal, parse_list, problem_of, text_of
from solver.datasets.imports.column_names import RANKS, parent_name, plain_name

_PICTURE_NAME = re.compile(
    r"(decoded|question|has)?(picture|image|img|figure|diagram|photo)s?(path|url|file|name|filename)?\d*"
)
_NO_PICTURE = ("", "none", "null", "nan", "n/a", "na", "no", "false", "0", "-", "[]")
_PICTURE_FILE = re.compile(r"\.(png|jpe?g|gif|svg|webp|bmp|tiff?|pdf)\b|^\S+$|^\{'bytes'", re.I)
_PICTURE_IN_TEXT = re.compile(r"!\[[^\]\n]*\]\([^)\s]*[./:][a-z/][^)]*\)|<img\s[^>]*src|<image ?_?\d*>", re.I)
_PARTS_OF_A_TABLE = ("header", "headers", "columns", "rows", "data", "table", "title", "caption")


def picture_columns(names: Sequence[str], sample: Sequence[dict[str, Any]]) -> list[str]:
    return [
        name
        for name in names
        if _PICTURE_NAME.fullmatch(plain_name(name))
        or (
            _PICTURE_NAME.fullmatch(parent_name(name)) and plain_name(name) in ("bytes", "path", "url", "src")
        )
        if any(cells.get(name) for cells in sample)
    ]


def figure_of(value: Any) -> str:
    """A figure that is given as text, such as drawing code. A row with a real picture is unusable."""
    text = text_of(value)
    is_binary = bool(value) and isinstance(value, bytes | list) and not text and any(value)
    if not is_binary and text.lower() in _NO_PICTURE:
        return ""
    if is_binary or _PICTURE_FILE.search(text):
        raise UnusableRow("it needs a picture, which the solver cannot be shown")
    return text


def check_no_picture(text: str, cell: Any) -> None:
    """Looks in the problem's text, and in the parts of its chat messages."""
    messages = [each for each in cell if isinstance(each, dict)] if isinstance(cell, list) else []
    parts = [part for each in messages if isinstance(each.get("content"), list) for part in each["content"]]
    in_chat = any(isinstance(part, dict) and "image" in str(part.get("type")) for part in parts)
    if in_chat or (("![" in text or "<i" in text) and _PICTURE_IN_TEXT.search(text)):
        raise UnusableRow("it needs a picture, which the solver cannot be shown")


def passage_of(value: Any) -> str:
    value = parse_list(value)
    if isinstance(value, list) and not (text := problem_of(value)):
        return "\n\n".join(_object_text(each) for each in value if isinstance(each, dict))
    return text if isinstance(value, list) else text_of(value)


def table_columns(names: Sequence[str], sample: Sequence[dict[str, Any]]) -> list[str]:
    def is_part(name: str) -> bool:
        values = [value for cells in sample if (value := cells.get(name))]
        if parent_name(name) == "table":
            return plain_name(name) in _PARTS_OF_A_TABLE or any(isinstance(each, list) for each in values)
        return bool(values) and plain_name(name) in RANKS["table"]

    return sorted(
        filter(is_part, names), key=lambda name: not plain_name(name).endswith(("title", "caption"))
    )


def table_of(cells: dict[str, Any], names: Sequence[str]) -> str:
    """One line for each row, with its cells between bars."""
    lines = []
    for name in names:
        value = cells.get(name)
        value = literal(value) if isinstance(value, str) else value
        if isinstance(value, dict):
            lines.append(
                table_of(
                    {f"{name}.{key}": each for key, each in value.items()}, [f"{name}.{key}" for key in value]
                )
            )
        elif not isinstance(value, list):
            lines.append(text_of(value))
        elif value and all(isinstance(row, dict) for row in value):
            header = list(dict.fromkeys(key for row in value for key in row))
            lines += map(_line, [header, *([row.get(key) for key in header] for row in value)])
        elif all(isinstance(row, list) for row in value):
            lines += map(_line, value)
        else:
            is_one_column = "." in name and plain_name(name) not in _PARTS_OF_A_TABLE
            lines.append(_line([name.partition(".")[2], *value] if is_one_column else value))
    return "\n".join(filter(None, lines))


def _line(cells: Sequence[Any]) -> str:
    return " | ".join(_object_text(cell) if isinstance(cell, dict) else text_of(cell) for cell in cells)


def _object_text(value: dict[str, Any]) -> str:
    if text := text_of(value.get("text")):
        return "\n".join(filter(None, [text_of(value.get("title")), text]))
    return json.dumps(value, ensure_ascii=False, default=text_of)
