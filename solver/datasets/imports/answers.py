"""Reads a row's answer, and refuses one that a spreadsheet may have changed."""

import re
from datetime import date
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from solver.datasets.imports.cells import JsonInteger, UnusableRow, parse_list, text_of
from solver.engine.answers import last_boxed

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
    r"|(\d\d?([/.-])\d\d?\6(19|20)?\d\d|(19|20)\d\d([/-])\d\d?\9\d\d?)([ T]0?0:00(:00)?)?",
    re.I,
)
_DAY_AND_MONTH = re.compile(rf"\d\d?-({_MONTH})|({_MONTH})-\d\d", re.I)
_ABOUT_DATES = re.compile(r"\b(date|day|birthday|calendar)\b|日期|几月", re.I)
_ASKS_WHEN = re.compile(r"\bwhen\b", re.I)
# Error values, in any language, and long numbers that were rounded for display.
_SPREADSHEET_DAMAGE = re.compile(
    r"#[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я\d/_ ]+[!?]|#(N/[ADB]|NV|Н/Д|GETTING_DATA)|(Err|Fehler): ?\d{3}|#{3,}"
    r"|-?\d[.,]\d{4,5}E\+(1[1-9]|[2-9]\d)"
)
_SCIENTIFIC = re.compile(r"-?\d([.,]\d+)?E[+-]\d\d?")
_TYPED_NUMBER = re.compile(r"[-−–－]?\d[\d.,．\xa0\u202f\u2009]*")
_GROUP_SPACE = re.compile(r" (?=\d{3})")
_ACCOUNTING = re.compile(r"\(\d+(,\d{3})*\.\d+\)|\(\d+\)|\d[\d.,]*-")
_POINT_GROUPS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+,\d\d?")
_NUMBER_TYPES = (int, float, Decimal, JsonInteger)
COMMA_NUMBER = re.compile(r"-?\d+(\.\d{3})*,\d+")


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


def _check_no_error_value(text: str, what: str = "the answer") -> None:
    if _SPREADSHEET_DAMAGE.fullmatch(text):
        raise UnusableRow(
            f"a spreadsheet replaced {what} by “{text}”: format the column as text and retype it"
        )


def check_option(text: str, problem: str) -> None:
    _check_no_error_value(text, "an option")
    if _DAY_AND_MONTH.fullmatch(text) and not _ASKS_WHEN.search(problem):
        _check_no_date(text, text, problem, "option")


def worded_answers(value: Any, problem: str) -> list[str]:
    """For labels and text, which are kept as written. A list holds the accepted answers."""
    listed = value if isinstance(value := parse_list(value), list) else [value]
    texts = list(filter(None, map(text_of, listed)))
    for text in texts:
        _check_no_error_value(text)
    if len(texts) == 1 and not _ASKS_WHEN.search(problem):
        _check_no_date(value, texts[0], problem)
    return [marked_answer(text) or text for text in texts]


def answer_of(value: Any, problem: str, decimal_comma: bool, *, several: bool = False) -> str:
    """For mathematics. A list of plain numbers keeps its order, unless it holds `several` answers."""
    if isinstance(value := parse_list(value), list):
        if len(value) > 1 and not several and all(type(each) in _NUMBER_TYPES for each in value):
            return f"[{text_of(value)}]"
        value = [_strip_formatting(each) if isinstance(each, str) else each for each in value]
    text = text_of(value)
    if text.isascii() and text.isdigit() and text[0] != "0":
        return text
    _check_no_date(value, text, problem)
    _check_no_error_value(text)
    if _SCIENTIFIC.fullmatch(text):
        return text_of(Decimal(text.replace(",", ".")))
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


def _check_no_date(value: Any, text: str, problem: str, what: str = "answer") -> None:
    if (isinstance(value, date) or _DATE.fullmatch(text)) and not _ABOUT_DATES.search(problem):
        raise UnusableRow(
            f"the {what} “{text}” is a date, probably a spreadsheet's conversion of 1/2 or 3-4: "
            f"format the column as text and type the {what} again"
        )


def _strip_formatting(answer: str) -> str:
    answer = answer.strip()
    if len(answer) < 5000 and not _MATHS.sub("", answer).strip(" ,;."):
        answer = _MATHS.sub(lambda found: found[found.lastindex or 0].strip(), answer.rstrip(". "))
    if number := _WITH_UNIT.fullmatch(answer):
        answer = number[1]
    if whole := _PADDED_INTEGER.fullmatch(answer):
        return whole[1] or whole[2]
    return answer
