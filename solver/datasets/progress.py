"""How the steps of an import tell a job or a command how far they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

Report = Callable[[str, int, int], None]
"""Takes the step's name, how much of it is done, and its total. It may raise, to stop the import."""

_EVERY = 100


def silent(step: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Watcher:
    report: Report = silent
    before_showing: Callable[[], None] = lambda: None
    """Runs in the last write, and may raise to stop it all."""
    job: int | None = None


UNWATCHED = Watcher()


def reported(items: Iterable[T], total: int, step: str, report: Report) -> Iterator[T]:
    for done, item in enumerate(items):
        if not done % _EVERY:
            report(step, done, total)
        yield item
