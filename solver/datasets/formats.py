"""Opening a file as a table. Its first bytes name the format, since a file's name often misleads."""

import gzip
import io
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from solver.datasets.delimited import delimited_table
from solver.datasets.json_rows import json_rows, looks_like_json
from solver.datasets.options import Options, check_size
from solver.datasets.tables import Table
from solver.engine.errors import InvalidInput

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "gb18030"]
_FORMATS = "JSON Lines, JSON, CSV, TSV, XLSX, Parquet or Arrow, gzipped or not"
_NOT_TABLES = {
    b"version https://git-lfs": "This is a Git LFS pointer, not the data. Fetch it with `git lfs pull`.",
    b"<!doctype html": "This is a web page, not the data. Download the raw file.",
    b"<html": "This is a web page, not the data. Download the raw file.",
    b"%pdf": f"This is a PDF. Use {_FORMATS}.",
}


def open_table(path: Path, name: str, options: Options) -> Table:
    data = _contents(path)
    if data.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from solver.datasets.columnar import columnar_rows

        return Table(columnar_rows(data))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from solver.datasets.workbooks import workbook_rows

        return Table(workbook_rows(data, options))
    for start, message in _NOT_TABLES.items():
        if data[:200].lstrip().lower().startswith(start):
            raise InvalidInput(message)
    text = _decoded(data, options.encoding)
    if text.startswith("```"):  # Pasted from a chat with a model.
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
        # Measured before it is kept, so that a file past the limit never fills the memory.
        with gzip.open(io.BytesIO(data)) as packed:
            while packed.read(1 << 20):
                check_size(packed.tell(), " once decompressed")
        return gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"The gzip file is damaged or incomplete ({error}).") from error
    except OSError as error:
        raise InvalidInput(f"It cannot be read: {error.strerror}.") from error


def _decoded(data: bytes, encoding: str) -> str:
    # The threshold is lifted because LaTeX looks like noise to the library.
    readings = from_bytes(data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100)
    reading = next((each for each in readings if each.encoding == "utf_8"), readings.best())
    if reading is None or str(reading).count("\x00", 0, 1000) > 5:
        raise InvalidInput(
            f"It is not text in {encoding or 'a known encoding'}. Use {_FORMATS}, or name the encoding."
        )
    return str(reading).lstrip("\ufeff").rstrip("\x1a")
