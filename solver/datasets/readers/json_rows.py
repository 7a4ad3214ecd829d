"""Reads JSON Lines, and JSON that holds a table by rows or by columns."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from solver.datasets.imports import options as limits
from solver.datasets.imports.cells import JsonInteger
from solver.datasets.imports.column_names import header_score
from solver.datasets.imports.options import Options, check_rows
from solver.datasets.readers.tables import Row, grid_rows
from solver.datasets.readers.text import Text
from solver.errors import InvalidInput

# Numbers keep every digit, and raw line breaks inside strings are allowed.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=JsonInteger, strict=False)
_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_LIST_OF_RECORDS = re.compile(r"\s*\[(?=\s*\{)")
_AFTER_AN_ITEM = re.compile(r"\s*([,\]])")
_BLANK = re.compile(r"\s*")
_UNREADABLE = (ValueError, ArithmeticError, RecursionError)


def looks_like_json(text: str, name: str) -> bool:
    named = name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    return bool(_START.match(text)) or (named and "{" in text[:1000] and '":' in text[:1000])


def json_rows(text: Text, options: Options) -> Iterator[Row]:
    if not text.head.lstrip().startswith("["):
        top = list(islice(filter(str.strip, text.lines()), 5))
        if len(top) > 1 and any(line.startswith("{") and isinstance(_parse_line(line), dict) for line in top):
            lines = enumerate(text.lines(), 1)
            return ((number, _parse_line(line)) for number, line in lines if line and not line.isspace())
    if not text.is_small and (opening := _LIST_OF_RECORDS.match(text.head)):
        return _record_rows(_items(text, opening.end()))
    whole = text.open().read(limits.MAX_WHOLE_JSON + 1)
    if len(whole) > limits.MAX_WHOLE_JSON:
        raise InvalidInput(
            f"JSON that is not a plain list of rows may have up to {limits.MAX_WHOLE_JSON // 10**6:,} MB. "
            "Save it as JSON Lines."
        )
    values = list(_values(whole.rstrip("\x1a")))
    return _value_rows(values[0], options) if len(values) == 1 else _record_rows(values)


def _items(text: Text, position: int) -> Iterator[Any]:
    """Those of a list too large to hold. The first follows `position`."""
    stream, buffer, line, longest = text.open(), "", 1, limits.MAX_ROW_LENGTH
    stream.read(position)
    position, has_more = 0, True
    while True:
        if has_more and len(buffer) - position < longest:
            line += buffer.count("\n", 0, position)
            has_more = len(more := stream.read(longest)) == longest
            buffer, position = buffer[position:] + more, 0
        try:
            position = _BLANK.match(buffer, position).end()  # type: ignore[union-attr]
            value, position = _DECODER.raw_decode(buffer, position)
            if not (after := _AFTER_AN_ITEM.match(buffer, position)):
                raise json.JSONDecodeError("Expecting ',' delimiter", buffer, position)
            position = after.end()
            if after[1] == "]" and (buffer[position:] + stream.read(longest)).strip().strip("\x1a"):
                raise json.JSONDecodeError("Extra data", buffer, position)
        except _UNREADABLE as error:
            where = line + getattr(error, "lineno", buffer.count("\n", 0, position) + 1) - 1
            or_long = f", or a row is longer than {longest:,} characters" if has_more else ""
            raise InvalidInput(f"It is not valid JSON at line {where}: {_cause(error)}{or_long}.") from error
        yield value
        if after[1] == "]":
            return


def _parse_line(line: str) -> dict[str, Any] | str:
    if len(line) > limits.MAX_ROW_LENGTH:
        return f"it is longer than {limits.MAX_ROW_LENGTH:,} characters"
    try:
        return _record(_DECODER.decode(line.lstrip("\ufeff").rstrip().removesuffix(",")))
    except _UNREADABLE as error:
        return f"it is not valid JSON ({_cause(error)})"


def _values(text: str) -> Iterator[Any]:
    position = 0
    while (position := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = _DECODER.raw_decode(text, position)
        except _UNREADABLE as error:
            line = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InvalidInput(f"It is not valid JSON{line}: {_cause(error)}.") from error
        yield value


def _cause(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply, or holds a number out of range"
    hint = "; LaTeX needs its backslashes doubled" if "escape" in error.msg else ""
    return f"{error.msg.removesuffix(' at')} at column {error.colno}{hint}"


def _value_rows(value: Any, options: Options) -> Iterator[Row]:
    if isinstance(value, list):
        check_rows(len(value))
        is_grid = all(isinstance(each, list) for each in value)
        return grid_rows(value, options) if is_grid else _record_rows(value)
    if not isinstance(value, dict):
        raise InvalidInput("The JSON holds no list of problems.")
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _value_rows([value["columns"], *value["data"]], options)
    if score := header_score(list(value), options):
        return _record_rows((score == 2 and _transposed(value)) or [value])
    lists = {key: each for key, each in value.items() if each and isinstance(each, list)}
    lists = {key: each for key, each in lists.items() if _is_record(each[0])}
    if options.sheet in lists or len(lists) == 1:
        return _value_rows(lists.get(options.sheet) or next(iter(lists.values())), options)
    if lists:
        raise InvalidInput(f"It holds several lists: {', '.join(lists)}. Name one as the sheet.")
    if value and all(isinstance(each, dict) for each in value.values()):
        return _record_rows({"id": key, **each} for key, each in value.items())
    return _record_rows([value])


def _transposed(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Converts a table stored by column, as pandas and `datasets` write it, to a list of records."""
    indexed = {
        name: dict(enumerate(each)) if isinstance(each, list) else each for name, each in columns.items()
    }
    if not all(isinstance(each, dict) for each in indexed.values()):
        return []
    first, *others = indexed.values()
    if any(each.keys() != first.keys() for each in others):
        return []
    return [{name: each[key] for name, each in indexed.items()} for key in first]


def _record_rows(values: Iterable[Any]) -> Iterator[Row]:
    return enumerate(map(_record, values), 1)


def _is_record(value: Any) -> bool:
    """Whether the value is a row. A chat message is an object too, but is part of a cell."""
    return isinstance(value, dict) and not ({"role", "content"} <= value.keys() or "from" in value)


def _record(value: Any) -> dict[str, Any] | str:
    return value if isinstance(value, dict) else "it is not a JSON object"
