"""Keeps uploaded files on disk between the upload and the import, while the user checks the preview."""

import json
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.core.files.base import File

from solver.datasets.imports.column_names import split_named
from solver.datasets.imports.options import check_file_count, check_size
from solver.datasets.imports.parsing import InputFile
from solver.engine.text import clean
from solver.errors import NotFound

KEEP_HOURS = 24
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Upload:
    token: str
    sources: list[InputFile]

    def discard(self) -> None:
        shutil.rmtree(_root() / self.token, ignore_errors=True)


def stage(fill: Callable[[Path], Iterable[InputFile]]) -> Upload:
    """Creates an upload folder and calls `fill` to write files into it. On failure the folder is removed."""
    remove_abandoned()
    upload = Upload(secrets.token_hex(16), [])
    folder = _root() / upload.token
    folder.mkdir(parents=True)
    try:
        upload.sources.extend(fill(folder))
        listing = [(str(path), *rest) for path, *rest in upload.sources]
        (folder / _MANIFEST).write_text(json.dumps(listing))
    except BaseException:
        upload.discard()
        raise
    return upload


def stage_files(files: Sequence["File[bytes]"]) -> Upload:
    check_file_count(len(files))
    check_size(sum(file.size for file in files))

    def fill(folder: Path) -> Iterable[InputFile]:
        for number, file in enumerate(files):
            path, name = folder / str(number), clean(file.name or "file")
            with path.open("wb") as copy:
                copy.writelines(file.chunks())
            words = re.findall("[a-z]+", name.lower())
            yield InputFile(path, name, split_in_name=next(filter(None, map(split_named, words)), None))

    return stage(fill)


def staged(token: str) -> Upload:
    manifest = _root() / token / _MANIFEST
    if not re.fullmatch("[0-9a-f]{32}", token) or not manifest.exists():
        raise NotFound(
            f"This upload was imported, discarded or left for {KEEP_HOURS} hours. Upload it again."
        )
    listing = json.loads(manifest.read_text())
    return Upload(token, [InputFile(Path(path), *rest) for path, *rest in listing])


def remove_abandoned() -> None:
    for folder in _root().glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - KEEP_HOURS * 3600:
                shutil.rmtree(folder, ignore_errors=True)


def _root() -> Path:
    return Path(settings.KACE_HOME) / "uploads"
