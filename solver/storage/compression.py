"""Stores long texts as Zstandard frames, and short ones as UTF-8."""

import threading
from typing import Any

import zstandard
from django.db import models

_LEVEL = 3  # level 6 takes three times as long, for 7% less
_SHORTEST_COMPRESSED = 200


class _Codecs(threading.local):
    """They are costly to make, and only one thread at a time may use one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(_LEVEL).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def pack(text: str) -> bytes:
    data = text.encode()
    return data if len(data) < _SHORTEST_COMPRESSED else _codecs.compress(data)


def unpack(data: bytes) -> str:
    # A frame's first bytes are not valid UTF-8, so no text is taken for one.
    return (_codecs.decompress(data) if data.startswith(zstandard.FRAME_HEADER) else data).decode()


class CompressedTextField(models.TextField):
    """A string in Python, and bytes in the database, which can compare it whole but cannot search it."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> bytes | None:
        return None if value is None else pack(value)

    def from_db_value(self, value: bytes | None, *_: Any) -> str | None:
        return None if value is None else unpack(value)
