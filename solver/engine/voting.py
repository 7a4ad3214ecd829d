"""Which attempts agree, and which answer wins."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from solver.engine.answers import same


async def group(
    answers: Sequence[str | None], agree: Callable[[str, str], Awaitable[bool]] = same
) -> list[int | None]:
    """For each attempt, the first attempt with an equal answer. None casts no vote.

    Equality is not transitive (10 = 10% = 0.1), so each answer meets only the first of each group,
    in attempt order. Later attempts therefore never change the groups of earlier ones.
    """
    firsts: dict[int, str] = {}
    groups: list[int | None] = []
    for number, answer in enumerate(answers):
        if not answer or answer.isspace():
            groups.append(None)
            continue
        for first, known in firsts.items():
            if await agree(answer, known):
                groups.append(first)
                break
        else:
            firsts[number] = answer
            groups.append(number)
    return groups


def leader(groups: Sequence[int | None]) -> int | None:
    """The group that alone leads, with at least two votes."""
    leading = _most_voted(groups)
    return leading[0] if len(leading) == 1 and groups.count(leading[0]) >= 2 else None


def plurality(groups: Sequence[int | None], sizes: Sequence[int]) -> int | None:
    """The winning attempt: the shortest, then the earliest, of those whose answer has the most votes."""
    leading = _most_voted(groups)
    candidates = [number for number, found in enumerate(groups) if found in leading]
    return min(candidates, key=lambda number: sizes[number], default=None)


def _most_voted(groups: Sequence[int | None]) -> list[int]:
    votes = Counter(found for found in groups if found is not None)
    most = max(votes.values(), default=0)
    return [found for found, count in votes.items() if count == most]
