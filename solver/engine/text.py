"""Cleans, hashes and shortens text."""

import hashlib
import json
import re
from typing import Any

from solver.errors import InvalidInput

MAX_NAME = 100
MAX_PROBLEM_LENGTH = 100_000
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str) -> str:
    """Removes NUL, which PostgreSQL rejects, and replaces lone surrogates, which UTF-8 cannot encode."""
    if text.isascii():  # far faster than the pattern
        return text.replace("\x00", "")
    return _UNSTORABLE.sub(lambda found: "" if found[0] == "\x00" else "\ufffd", text)


def clean_name(name: str, what: str) -> str:
    name = " ".join(clean(name).split())
    if not name:
        raise InvalidInput(f"The {what} needs a name.")
    if len(name) > MAX_NAME or not name.isprintable():
        raise InvalidInput(f"A name may have at most {MAX_NAME} characters, all printable.")
    return name


def digest(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def shorten(text: str, limit: int) -> str:
    """Truncates to about `limit` characters by replacing the middle with a marker. The ends matter most."""
    if len(text) <= limit:
        return text
    mark = "\n[… {:,} characters left out …]\n"
    keep = max(limit - len(mark.format(len(text))), 2)
    head = keep // 2
    return text[:head] + mark.format(len(text) - keep) + text[head - keep :]
