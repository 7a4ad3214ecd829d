"""A file's text, decoded as it is read. Its encoding is detected from a sample."""

import codecs
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO

from solver.datasets.imports import options as limits
from solver.engine.files import decoded, encoding_of
from solver.errors import InvalidInput

FORMATS = "JSON Lines, JSON, CSV, TSV, XLSX, Parquet or Arrow, gzipped or not"
_SAMPLE = 1 << 20
_SAMPLES_IN_A_PREVIEW = 16


@dataclass
class Text:
    open: Callable[[], IO[str]]
    """Starts again at the top, and ends any earlier reading."""
    head: str
    is_small: bool = True
    is_preview: bool = False

    @classmethod
    def of(cls, text: str) -> "Text":
        return cls(partial(io.StringIO, text, newline=""), text[:_SAMPLE])

    def lines(self) -> Iterator[str]:
        """Split only at CR and LF. A line that is too long for a row is cut just past that length."""
        stream, longest = self.open(), limits.MAX_ROW_LENGTH
        while line := stream.readline(longest + 1):
            yield line if self.is_small else line.rstrip("\x1a")
            while len(line) > longest and line[-1] not in "\r\n":
                line = stream.readline(longest + 1)

    def surveyed_lines(self) -> Iterator[str]:
        """The lines to judge the format by: all of them, unless a preview would wait for that."""
        return self.lines() if self.is_small or not self.is_preview else iter(self.head.split("\n")[:-1])


def text_in(contents: Callable[[], IO[bytes]], encoding: str, is_preview: bool) -> Text:
    """`contents` opens the bytes at their start."""
    stream = contents()
    start = stream.read(_SAMPLE)
    if len(start) < _SAMPLE:
        if (text := decoded(start, encoding)) is None:
            raise not_text(encoding)
        if text.startswith("```"):  # A Markdown code fence, as in text pasted from a chat.
            text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
        return Text.of(text)
    sample = _whole_characters(start)
    if not encoding and b"\x00" not in sample:
        blocks = iter(lambda: stream.read(_SAMPLE), b"")
        sample += _first_that_is_not_utf8(
            start, islice(blocks, _SAMPLES_IN_A_PREVIEW if is_preview else None)
        )
    if (found := encoding_of(sample, encoding)) is None:
        raise not_text(encoding)

    def opened() -> IO[str]:
        text = io.TextIOWrapper(contents(), found, newline="")
        for _ in range(marks):
            text.read(1)
        return text

    head = start.decode(found, "ignore")
    marks = len(head) - len(head.lstrip("\ufeff"))
    return Text(opened, head[marks:], is_small=False, is_preview=is_preview)


def not_text(encoding: str) -> InvalidInput:
    return InvalidInput(
        f"It is not text in {encoding or 'a known encoding'}. Use {FORMATS}, or name the encoding."
    )


def _first_that_is_not_utf8(start: bytes, blocks: Iterator[bytes]) -> bytes:
    """A file in another encoding may have only ASCII for a long way."""
    decoder = codecs.getincrementaldecoder("utf_8")()
    try:
        decoder.decode(start)
    except UnicodeDecodeError:
        return b""
    for block in blocks:
        try:
            decoder.decode(block)
        except UnicodeDecodeError as error:
            rest = error.object[error.object.rfind(b"\n", 0, error.start) + 1 :]
            return _whole_characters(rest + next(blocks, b" "))
    return b""


def _whole_characters(data: bytes) -> bytes:
    """Cut before a space or the like, which no encoding has inside a character of its own."""
    end = max(map(data.rfind, (b"\n", b" ", b",", b'"')))
    return data if end < 1 else data[: end - end % 2 if b"\x00" in data else end]
