"""Keeps uploaded files in the database between the upload and the import, which a worker does."""

import io
import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from django.core.files.base import File
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import transaction
from django.db.models.functions import Now

from solver import models
from solver.bulk import insert_large_rows, short_writes
from solver.datasets.imports.column_names import split_named
from solver.datasets.imports.options import check_file_count, check_size
from solver.datasets.imports.parsing import InputFile
from solver.engine.text import clean
from solver.errors import NotFound
from solver.storage.faults import check_room
from solver.storage.files import shrink_if_much_is_free

KEEP_HOURS = 24
_PART = 1 << 18
_PARTS_IN_A_WRITE = 64
_GONE = f"This upload was imported, discarded or left for {KEEP_HOURS} hours. Upload it again."


@dataclass(frozen=True)
class Upload:
    token: str
    sources: list[InputFile]


def discard(token: str) -> None:
    parts = models.UploadPart.objects.filter(upload=token)
    models.Upload.objects.filter(pk=token).update(files=[])
    for some in short_writes(list(parts.values_list("pk", flat=True)), _PARTS_IN_A_WRITE):
        parts.filter(pk__in=some).delete()
    models.Upload.objects.filter(pk=token).only("pk").delete()
    shrink_if_much_is_free()


def stage(sources: Sequence[InputFile]) -> Upload:
    remove_abandoned()
    upload, listing = models.Upload.objects.create(token=secrets.token_hex(16)), []
    try:
        for place, (path, *details) in enumerate(sources):
            with path.open("rb") as file:
                size = file.seek(0, io.SEEK_END)
                file.seek(0)
                for numbers in short_writes(range(-(-size // _PART)), _PARTS_IN_A_WRITE):
                    check_room(2 * len(numbers) * _PART)  # once in the log, and once in the file
                    parts = [(upload.pk, place, number, file.read(_PART)) for number in numbers]
                    with transaction.atomic():
                        insert_large_rows(models.UploadPart, ("upload_id", "file", "number", "data"), parts)
            listing.append([size, *details])
        models.Upload.objects.filter(pk=upload.pk).update(files=listing)
    except BaseException:
        discard(upload.token)
        raise
    return staged(upload.token)


def stage_fetched(fetch: Callable[[Path], Iterable[InputFile]]) -> Upload:
    """`fetch` downloads files into the folder that it is given."""
    with TemporaryDirectory(prefix="kace-") as folder:
        return stage(list(fetch(Path(folder))))


def stage_files(files: Sequence["File[bytes]"]) -> Upload:
    return stage(received(files))


def received(files: Sequence["File[bytes]"]) -> list[InputFile]:
    """A request's files, which last as long as it does."""
    check_file_count(len(files))
    check_size(sum(file.size for file in files))
    sources = []
    for file in files:
        name = clean(file.name or "file")
        path = Path(file.temporary_file_path()) if isinstance(file, TemporaryUploadedFile) else None
        split = next(filter(None, map(split_named, re.findall("[a-z]+", name.lower()))), None)
        sources.append(InputFile(path or _InMemory(file.read()), name, split_in_name=split))
    return sources


def staged(token: str) -> Upload:
    if not (listing := models.Upload.objects.filter(pk=clean(token)).values_list("files", flat=True).first()):
        raise NotFound(_GONE)
    files = (InputFile(_Stored(token, place, size), *rest) for place, (size, *rest) in enumerate(listing))
    return Upload(token, list(files))


def remove_abandoned() -> None:
    old = models.Upload.objects.filter(created__lt=Now() - timedelta(hours=KEEP_HOURS))
    for token in old.values_list("pk", flat=True):
        if not models.Job.objects.filter(state__in=models.Job.UNFINISHED, arguments__upload=token).exists():
            discard(token)


@dataclass(frozen=True)
class _InMemory:
    data: bytes

    def open(self, mode: str) -> IO[bytes]:
        return io.BytesIO(self.data)


@dataclass(frozen=True)
class _Stored:
    token: str
    place: int
    size: int

    def open(self, mode: str) -> IO[bytes]:
        return io.BufferedReader(_PartReader(self))


class _PartReader(io.RawIOBase):
    def __init__(self, file: _Stored) -> None:
        self._parts = models.UploadPart.objects.filter(upload=file.token, file=file.place)
        self._size, self._position = file.size, 0
        self._number, self._data = -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, _PART)
        if number != self._number:
            if not (found := self._parts.filter(number=number).values_list("data", flat=True)):
                raise NotFound(_GONE)
            self._number, self._data = number, bytes(found[0])
        data = self._data[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
