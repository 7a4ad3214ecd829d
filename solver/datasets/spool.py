"""A list in a temporary file, for the rows of an import, which may not fit in memory."""

import os
import pickle
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from django.conf import settings

T = TypeVar("T")

_IN_MEMORY = 1 << 19


class Spool(Sequence[T]):
    """Each read gives a copy of the item. Fill it before reading it."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        # In the workspace, since the system's temporary folder is often held in memory.
        folder = str(settings.KACE_HOME) if os.access(settings.KACE_HOME, os.W_OK) else None
        self._file = SpooledTemporaryFile(_IN_MEMORY, buffering=1 << 15, dir=folder)  # noqa: SIM115
        self._ends = array("q", [0])
        weakref.finalize(self, self._file.close)
        for item in items:
            self.append(item)

    @property
    def size(self) -> int:
        """In bytes."""
        return self._ends[-1]

    def size_of(self, index: int) -> int:
        return self._ends[index + 1] - self._ends[index]

    def append(self, item: T) -> None:
        self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(item, pickle.HIGHEST_PROTOCOL)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._read(each) for each in range(len(self))[index]]
        return self._read(range(len(self))[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._read, range(len(self)))

    def _read(self, index: int) -> T:
        start = self._ends[index]
        self._file.seek(start)
        return pickle.loads(self._file.read(self._ends[index + 1] - start))


def evenly_spaced(parts: Sequence[Sequence[T]], most: int) -> Iterator[T]:
    """At most so many items of the parts, taken as one list."""
    step, start = sum(map(len, parts)) // most + 1, 0
    for part in parts:
        yield from (part[index] for index in range(start, len(part), step))
        start = (start - len(part)) % step


def by_size(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Groups the items, so that each group ends once it has reached the limit."""
    group, size = [], 0
    for item in items:
        group.append(item)
        if (size := size + size_of(item)) >= limit:
            yield group
            group, size = [], 0
    if group:
        yield group
