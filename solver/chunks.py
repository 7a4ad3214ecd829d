from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """The default size stays under every database's limit on the parameters of one query."""
    return (items[start : start + size] for start in range(0, len(items), size))
