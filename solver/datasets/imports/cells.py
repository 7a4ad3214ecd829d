"""Converts the cell values of an imported file to problem text, answers and labels."""

import ast
import json
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from solver.engine.answers import last_boxed

_MAX_DEPTH = 6
_QUOTED_LIST = re.compile(r"""\[\s*(['"]).*\1\s*\]|\[\s*\{\s*['"](role|content|from)['"].*\]""", re.S)
_PADDED_INTEGER = re.compile(r"(-?\d+)\.0+|0{1,2}(?=\d{1,2}$)(\d+)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_ANSWER_IS = re.compile(r"answer is:?\s*([^\n]+?)\.?\s*\Z", re.I)
_MATHS = re.compile(r"\$\$?((?:\\.|[^$\\])+)\$\$?|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S)
_WITH_UNIT = re.compile(
    r"(-?[\d.,/]+)\s+[(\[](?:[^\W\d]{2}[\w²³/^. ]*|[mgsh](?:[/^²³]\w*)?|[%$€£]|°\w?)[)\]]"
)
_MONTH = (
    "jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
    "|janv|févr|mars|avr|juin|juil|août|sept|déc|ene|abr|ago|dic"
)
_DATE = re.compile(
    rf"\d\d?[-./] ?({_MONTH})\.?([- ]\d+)?|({_MONTH})[-.] ?\d\d(\d\d)?|\d\d?月\d\d?日"
    r"|(\d\d?([/.-])\d\d?\6(19|20)\d\d|(19|20)\d\d([/-])\d\d?\9\d\d?)([ T]0?0:00(:00)?)?",
    re.I,
)
_ABOUT_DATES = re.compile(r"\b(date|day|birthday|calendar)\b|日期|几月", re.I)
_SPREADSHEET_DAMAGE = re.compile(
    r"#(NAME\?|VALUE!|REF!|DIV/0!|NUM!|N/A)|#{3,}|\d[.,]\d{5}E\+(1[1-9]|[2-9]\d)"
)
_TYPED_NUMBER = re.compile(r"[-−–－]?\d[\d.,．\xa0\u202f\u2009]*")
_GROUP_SPACE = re.compile(r" (?=\d{3})")
_ACCOUNTING = re.compile(r"\(\d+(,\d{3})*\.\d+\)|\(\d+\)|\d[\d.,]*-")
_POINT_GROUPS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+,\d\d?")
COMMA_NUMBER = re.compile(r"-?\d+(\.\d{3})*,\d+")


class UnusableRow(Exception):
    """A row cannot be imported. The message gives the reason."""


def flattened(cells: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Flattens nested fields to dotted names, such as `reward_model.ground_truth`."""
    flat = {}
    for name, value in cells.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            flat.update({f"{name}.{key}": each for key, each in flattened(value, depth + 1).items()})
        elif isinstance(value, list | str) and (
            message := _last_message(_parse_list(value), ("assistant", "gpt"))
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
    value = _parse_list(value)
    if not isinstance(value, list):
        return text_of(value)
    return _last_message(value, ("user", "human")) or "\n\n".join(filter(None, map(text_of, value)))


def solution_of(value: Any) -> str:
    """The solution's text. If the cell holds a list of solutions, the first is used."""
    return text_of(value[0] if isinstance(value, list) and value else value)


def marked_answer(text: str) -> str | None:
    """The answer that a worked solution marks with ####, a box or "answer is", if any."""
    _, hashes, rest = text.rpartition("####")
    # "####" also starts a Markdown heading, so it marks an answer only on the last line.
    if hashes and rest.strip() and "\n" not in rest.strip() and "\\boxed" not in rest:
        rest = rest.strip()
        return rest.replace(",", "") if _THOUSANDS.fullmatch(rest) else rest
    if ("\\boxed" in text or "\\fbox" in text) and (boxed := last_boxed(text)):
        return boxed
    stated = _ANSWER_IS.search(text[-300:]) if len(text) > 10 else None
    return stated[1] if stated else None


def answer_of(value: Any, problem: str, decimal_comma: bool) -> str:
    if isinstance(value := _parse_list(value), list):
        value = [_strip_formatting(each) if isinstance(each, str) else each for each in value]
    text = text_of(value)
    if text.isascii() and text.isdigit() and text[0] != "0":
        return text
    if (isinstance(value, date) or _DATE.fullmatch(text)) and not _ABOUT_DATES.search(problem):
        raise UnusableRow(
            f"the answer “{text}” is a date, probably a spreadsheet's conversion of 1/2 or 3-4: "
            "format the column as text and type the answer again"
        )
    if _SPREADSHEET_DAMAGE.fullmatch(text):
        raise UnusableRow(
            f"a spreadsheet replaced the answer by “{text}”: format the column as text and retype it"
        )
    if _TYPED_NUMBER.fullmatch(text):
        text = _GROUP_SPACE.sub("", normalize("NFKC", text)).replace("−", "-").replace("–", "-")
    if _ACCOUNTING.fullmatch(text):
        raise UnusableRow(
            f"the answer “{text}” may be a spreadsheet's way to show a negative number: "
            "write it with a leading minus sign, or as a plain positive number"
        )
    if _THOUSANDS.fullmatch(text) and "." in text:
        text = text.replace(",", "")
    if COMMA_NUMBER.fullmatch(text) and (decimal_comma or _POINT_GROUPS.fullmatch(text)):
        text = text.replace(".", "").replace(",", ".")
    return _strip_formatting(marked_answer(text) or text)


def _strip_formatting(answer: str) -> str:
    answer = answer.strip()
    if len(answer) < 5000 and not _MATHS.sub("", answer).strip(" ,;."):
        answer = _MATHS.sub(lambda found: found[found.lastindex or 0].strip(), answer.rstrip(". "))
    if number := _WITH_UNIT.fullmatch(answer):
        answer = number[1]
    if whole := _PADDED_INTEGER.fullmatch(answer):
        return whole[1] or whole[2]
    return answer


def _format_number(number: Decimal) -> str:
    if not number.is_finite():
        return "" if number.is_nan() else "-\\infty" if number < 0 else "\\infty"
    if abs(number.adjusted()) > 100:
        return str(number)
    text = f"{number:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _parse_list(value: Any) -> Any:
    """Parses a list of strings or messages stored as text. `[1, 2]` is left alone: it is an interval."""
    if isinstance(value, str) and value.startswith("[") and _QUOTED_LIST.fullmatch(value):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(value)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return value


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
