"""Reading a file that a person has saved: an exported tree, or cards."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from solver.engine.text import clean
from solver.errors import InvalidInput

MAX_BYTES = 64 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "gb18030"]
# What JSON makes of \boxed, \frac, \rho, \times and \theta when the backslash is not doubled.
_SWALLOWED_COMMAND = re.compile(r"[\x08\x0c]|\r[a-z]|\t(?:imes|heta|ext|an\b|frac|riangle)")


def read_file(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    """One byte more than the limit at most, which is enough to refuse the file."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {clean(str(path))}: {error.strerror}.") from None


def check_size(data: bytes, limit: int) -> None:
    if len(data) > limit:
        raise InvalidInput(f"The file is larger than {limit >> 20} MB.")


def decoded(data: bytes, encoding: str = "") -> str | None:
    """None if it is not text."""
    # The threshold is lifted because LaTeX looks like noise to the library.
    readings = from_bytes(data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100)
    reading = next((each for each in readings if each.encoding == "utf_8"), readings.best())
    if reading is None or str(reading).count("\x00", 0, 1000) > 5:
        return None
    return str(reading).lstrip("\ufeff").rstrip("\x1a")


def file_text(data: bytes, limit: int = MAX_BYTES) -> str:
    check_size(data, limit)
    if (text := decoded(data)) is None:
        raise InvalidInput("The file is not text.")
    if not text.strip():
        raise InvalidInput("The file is empty.")
    return text


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        hint = " Write each backslash twice, as in \\\\sqrt." if "escape" in error.msg else ""
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise InvalidInput(f"The file is damaged, or is not JSON: {cause}.{hint}") from None
    except (RecursionError, ValueError):
        raise InvalidInput("The file is damaged: it nests too deeply, or holds an enormous number.") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInput(f'The file is damaged: one object has "{clean(twice)[:80]}" twice.')
    return fields


def check_backslashes(text: str, where: str) -> None:
    if _SWALLOWED_COMMAND.search(text):
        raise InvalidInput(
            f"{where} holds a control character where a LaTeX command was meant. "
            "In JSON, write each backslash twice, as in \\\\frac."
        )
