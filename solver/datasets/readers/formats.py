"""Opens a file as a table. The format is detected from the content, since extensions are often wrong."""

import gzip
import io
import zlib
from pathlib import Path

from solver.datasets.imports.options import Options, check_size
from solver.datasets.readers.delimited import delimited_table
from solver.datasets.readers.json_rows import json_rows, looks_like_json
from solver.datasets.readers.tables import Table
from solver.engine.files import decoded
from solver.errors import InvalidInput

_FORMATS = "JSON Lines, JSON, CSV, TSV, XLSX, Parquet or Arrow, gzipped or not"
_NOT_TABLES = {
    b"version https://git-lfs": "This is a Git LFS pointer, not the data. Download the raw file.",
    b"<!doctype html": "This is a web page, not the data. Download the raw file.",
    b"<html": "This is a web page, not the data. Download the raw file.",
    b"%pdf": f"This is a PDF. Use {_FORMATS}.",
}


def open_table(path: Path, name: str, options: Options) -> Table:
    data = _contents(path)
    if data.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from solver.datasets.readers.columnar import columnar_rows

        return Table(columnar_rows(data))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from solver.datasets.readers.workbooks import workbook_rows

        return Table(workbook_rows(data, options))
    for start, message in _NOT_TABLES.items():
        if data[:200].lstrip().lower().startswith(start):
            raise InvalidInput(message)
    if (text := decoded(data, options.encoding)) is None:
        encoding = options.encoding or "a known encoding"
        raise InvalidInput(f"It is not text in {encoding}. Use {_FORMATS}, or name the encoding.")
    if text.startswith("```"):  # A Markdown code fence, as in text pasted from a chat.
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    if looks_like_json(text, name):
        return Table(json_rows(text, options))
    return delimited_table(text, options)


def _contents(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        data = path.read_bytes()
        if not data.startswith(b"\x1f\x8b"):
            return data
        # Check the decompressed size in a streaming pass first, so that a huge file cannot exhaust memory.
        with gzip.open(io.BytesIO(data)) as packed:
            while packed.read(1 << 20):
                check_size(packed.tell(), " once decompressed")
        return gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"The gzip file is damaged or incomplete ({error}).") from error
    except OSError as error:
        raise InvalidInput(f"It cannot be read: {error.strerror}.") from error
