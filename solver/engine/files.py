"""Reads and decodes files that users supply, such as exported trees and card files."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from charset_normalizer import CharsetMatch, from_bytes

from solver.engine.text import clean
from solver.errors import InvalidInput

MAX_BYTES = 64 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "gb18030"]
# With a single backslash, JSON parses \boxed, \frac, \rho, \times and \theta as control characters.
_UNESCAPED_LATEX = re.compile(r"[\x08\x0c]|\r[a-z]|\t(?:imes|heta|ext|an\b|frac|riangle)")


def read_file(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    """Reads at most `limit` + 1 bytes, which is enough for `check_size` to detect an oversized file."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {clean(str(path))}: {error.strerror}.") from None


def check_size(data: bytes, limit: int) -> None:
    if len(data) > limit:
        raise InvalidInput(f"The file is larger than {limit >> 20} MB.")


def decoded(data: bytes, encoding: str = "") -> str | None:
    """Decodes the bytes, detecting the encoding unless one is given. Returns None if they are not text."""
    match = _best_match(data, encoding)
    return None if match is None else str(match).lstrip("\ufeff").rstrip("\x1a")


def encoding_of(data: bytes, encoding: str = "") -> str | None:
    """The encoding that `decoded` would use."""
    match = _best_match(data, encoding)
    return None if match is None else match.encoding


def _best_match(data: bytes, encoding: str) -> CharsetMatch | None:
    # The high threshold stops the library from rejecting LaTeX as garbled text.
    matches = from_bytes(data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100)
    match = next((each for each in matches if each.encoding == "utf_8"), matches.best())
    return None if match is None or str(match).count("\x00", 0, 1000) > 5 else match


def file_text(data: bytes, limit: int = MAX_BYTES) -> str:
    check_size(data, limit)
    if (text := decoded(data)) is None:
        raise InvalidInput("The file is not text. Save it as UTF-8 text.")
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
    if _UNESCAPED_LATEX.search(text):
        raise InvalidInput(
            f"{where} holds a control character where a LaTeX command was meant. "
            "In JSON, write each backslash twice, as in \\\\frac."
        )
