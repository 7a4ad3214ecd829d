"""Opens a file as a table. The format is detected from the content, since extensions are often wrong."""

import gzip
import io
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from solver.datasets.imports.options import Options, check_size
from solver.datasets.readers.delimited import delimited_table
from solver.datasets.readers.json_rows import json_rows, looks_like_json
from solver.datasets.readers.tables import Table
from solver.datasets.readers.text import FORMATS, not_text, text_in
from solver.errors import InvalidInput

_NOT_TABLES = {
    b"version https://git-lfs": "This is a Git LFS pointer, not the data. Download the raw file.",
    b"<!doctype html": "This is a web page, not the data. Download the raw file.",
    b"<html": "This is a web page, not the data. Download the raw file.",
    b"%pdf": f"This is a PDF. Use {FORMATS}.",
}


@contextmanager
def open_table(file: IO[bytes], name: str, options: Options, *, is_preview: bool = False) -> Iterator[Table]:
    """Its rows are read from the file as they are asked for."""
    check_size(file.seek(0, io.SEEK_END))
    contents = _Contents(file)
    start = contents.open().read(200)
    for opening, message in _NOT_TABLES.items():
        if start.lstrip().lower().startswith(opening):
            raise InvalidInput(message)
    if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from solver.datasets.readers.columnar import columnar_rows

        with contents.seekable_file() as unpacked:
            yield Table(columnar_rows(unpacked))
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from solver.datasets.readers.workbooks import workbook_rows

        yield Table(workbook_rows(contents.open().read(), options))
    else:
        try:
            text = text_in(contents.open, options.encoding, is_preview)
            is_json = looks_like_json(text.head, name)
            yield Table(json_rows(text, options)) if is_json else delimited_table(text, options)
        except UnicodeError as error:
            raise not_text(options.encoding) from error


class _Contents:
    """A file's bytes, decompressed if it is gzipped."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        self._is_packed = file.read(2) == b"\x1f\x8b"

    def open(self) -> IO[bytes]:
        self._file.seek(0)
        source: Any = gzip.GzipFile(fileobj=self._file, mode="rb") if self._is_packed else self._file
        return io.BufferedReader(_Checked(source), 1 << 16)

    @contextmanager
    def seekable_file(self) -> Iterator[IO[bytes]]:
        if not self._is_packed:
            yield self._file
            return
        with TemporaryFile() as unpacked:
            shutil.copyfileobj(self.open(), unpacked)
            yield unpacked


class _Checked(io.RawIOBase):
    """Stops at the limit on size. Closing it leaves its source open."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._size = source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._source.read(len(buffer))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput(f"The gzip file is damaged or incomplete ({error}).") from error
        buffer[: len(data)] = data
        self._size += len(data)
        check_size(self._size, " once decompressed")
        return len(data)
