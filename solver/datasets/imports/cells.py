"""Converts the cell values of an imported file to text."""

import ast
import json
import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

_MAX_DEPTH = 6
_HOLDS_A_FIELD = re.compile(
    r"""\{(?=\s*['"]).*['"](question|problem|answer|query|input|output)['"]\s*:""", re.S | re.I
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_NUMPY_ARRAY = re.compile(r"array\((\[.*?\]),\s*dtype=[^)]+\)", re.S)
_QUOTED_LIST = re.compile(r"""\[\s*(['"]).*\1\s*\]|\[\s*\{\s*['"](role|content|from)['"].*\]""", re.S)


class JsonInteger(str):
    """The digits of a JSON number, which may be too many for `int`."""


class UnusableRow(Exception):
    """A row cannot be imported. The message gives the reason."""


def flattened(cells: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Flattens nested fields to dotted names, such as `reward_model.ground_truth`."""
    flat = {}
    for name, value in cells.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            flat.update({f"{name}.{key}": each for key, each in flattened(value, depth + 1).items()})
        elif (
            isinstance(value, str)
            and _HOLDS_A_FIELD.match(value)
            and isinstance(held := literal(value), dict)
        ):
            flat.update({name: value, **flattened({name: held}, depth + 1)})
        elif isinstance(value, list | str) and (
            message := _last_message(parse_list(value), ("assistant", "gpt"))
        ):
            flat.update({name: value, f"{name}.assistant": message})
        else:
            flat[name] = value
    return flat


def text_of(value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, bytes | dict) or depth > _MAX_DEPTH:
        return ""
    if isinstance(value, float | Decimal):
        return _format_number(Decimal(str(value)))
    if isinstance(value, list | tuple):
        parts = [text_of(each, depth + 1) for each in value]
        nested = [
            f"({p})" if isinstance(v, list) and len(v) > 1 else p for v, p in zip(value, parts, strict=True)
        ]
        return ", ".join(filter(None, nested))
    if isinstance(value, time | timedelta):
        return str(value).removeprefix("0").removesuffix(":00") if isinstance(value, time) else str(value)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def label_of(value: Any) -> str:
    text = text_of(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def problem_of(value: Any) -> str:
    value = parse_list(value)
    if not isinstance(value, list):
        return text_of(value)
    return _last_message(value, ("user", "human")) or "\n\n".join(filter(None, map(text_of, value)))


def solution_of(value: Any) -> str:
    """The solution's text. If the cell holds a list of solutions, the first is used."""
    return text_of(value[0] if isinstance(value, list) and value else value)


def _format_number(number: Decimal) -> str:
    if not number.is_finite():
        return "" if number.is_nan() else "-\\infty" if number < 0 else "\\infty"
    if abs(number.adjusted()) > 100:
        return str(number)
    text = f"{number:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def parse_list(value: Any) -> Any:
    """Parses a list of strings or messages stored as text. `[1, 2]` is left alone: it is an interval."""
    if isinstance(value, str) and value.startswith("[") and _QUOTED_LIST.fullmatch(value):
        return literal(value)
    return value


def literal(text: str) -> Any:
    """The list or object that a cell spells as JSON, Python or numpy does. Failing that, the text."""
    if not text.startswith(("[", "{")):
        return text
    # numpy puts no commas between strings, and Python would join them into one.
    if _QUOTED.sub("", text).split() == ["[", "]"]:
        spelled = f"[{', '.join(_QUOTED.findall(text))}]"
    else:
        spelled = _NUMPY_ARRAY.sub(r"\1", text)
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(spelled)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return text


def _last_message(chat: Any, roles: tuple[str, ...]) -> str:
    """The text of the last chat message with one of these roles. Earlier ones are few-shot examples."""
    for message in reversed(chat) if isinstance(chat, list) else ():
        if isinstance(message, dict) and str(message.get("role", message.get("from"))).lower() in roles:
            content = message.get("content", message.get("value"))
            if isinstance(content, list):
                parts = [part.get("text") if isinstance(part, dict) else part for part in content]
                return "\n".join(filter(None, map(text_of, parts)))
            return text_of(content)
    return ""
