"""Makes, stores and looks up fingerprints: the fixed-size sets of hashes that find a problem's duplicates."""

from collections.abc import Iterable, Iterator, Sequence, Set
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

import numpy as np
from django.db.models import Max, Q, QuerySet
from numpy.typing import NDArray

from solver.bulk import insert_rows
from solver.datasets.duplicates.normalising import SHINGLE_SIZE, NormalisedProblem, normalise_problem
from solver.datasets.spool import by_size
from solver.models.problems import Fingerprint, hidden_additions

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
NEIGHBOURS = 4
BANDS_WITH_NUMBERS = 4
_BINS = 16
_OPENING_BYTES = 60
_HASHES = ("whole", "answer", "numbers", "opening", "number_bits")
_BANDS = tuple(f"band_{number}" for number in range(_BINS // 2))
_CHARACTERS_AT_ONCE = 400_000
_PAGE = 20_000
_ROWS_READ_IN_THE_TIME_OF_A_LOOKUP = 1_000
# `number_bits` has a bit for each number. `sketch` is a MinHash, and a band is two of its bins.
FINGERPRINT = np.dtype(
    [
        ("whole", "<i8"),
        ("answer", "<u4"),
        ("numbers", "<u4"),
        ("opening", "<u4"),
        ("number_bits", "<u8"),
        ("sketch", "<u2", _BINS),
    ]
)

Prints = NDArray[np.void]


class Stored(NamedTuple):
    ids: NDArray[np.int64]
    families: NDArray[np.int64]
    prints: Prints


def fingerprints(problems: Iterable[Sequence[str]], count: int, boilerplate: Set[str]) -> Prints:
    """Each of the `count` problems starts with its text and its answer."""
    prints, done = np.zeros(count, FINGERPRINT), 0
    for some in by_size(problems, lambda each: len(each[0]) + 200, _CHARACTERS_AT_ONCE):
        _fill(
            prints[done : done + len(some)],
            [normalise_problem(text, answer, boilerplate) for text, answer, *_ in some],
        )
        done += len(some)
    return prints


def bands(prints: Prints) -> NDArray[np.uint32]:
    return prints["sketch"].view("<u4")


def store(problem_ids: Sequence[int], prints: Prints) -> None:
    columns = [prints[name].tolist() for name in _HASHES] + bands(prints).T.tolist()
    rows = list(zip(problem_ids, *columns, strict=True))
    insert_rows(Fingerprint, ("problem_id", *_HASHES, *_BANDS), rows)


def stored_near(new: Prints, including: int | None = None) -> Iterator[Stored]:
    """In order of id, at least those that may duplicate a new one. `including` is a hidden addition."""
    shown = Fingerprint.objects.all()
    if hidden := set(hidden_additions()) - {including}:
        shown = shown.exclude(problem__addition__in=hidden)
    size = Fingerprint.objects.aggregate(last=Max("pk"))["last"] or 0
    columns = ("pk", "problem__family", *_HASHES, *_BANDS)
    if (len(new) - 1) * _ROWS_READ_IN_THE_TIME_OF_A_LOOKUP < size:
        lookups = (each.values_list(*columns) for print_ in new for each in _lookups(shown, print_))
        yield _as_stored(sorted({row for each in lookups for row in each}))
        return
    last = 0
    while rows := list(shown.filter(pk__gt=last).order_by("pk").values_list(*columns)[:_PAGE]):
        yield _as_stored(rows)
        last = rows[-1][0]


def _lookups(stored: QuerySet[Fingerprint], print_: np.void) -> Iterator[QuerySet[Fingerprint]]:
    """Those that share one of the sort keys of `families`. Each query is answered from one index."""
    answer, numbers = int(print_["answer"]), int(print_["numbers"])
    own = dict(zip(_BANDS, print_["sketch"].view("<u4").tolist(), strict=True))
    yield stored.filter(whole=int(print_["whole"]))
    for shared in (
        Q(answer=answer) & Q(opening=int(print_["opening"]), **own, _connector=Q.OR),
        Q(numbers=numbers) & Q(*list(own.items())[:BANDS_WITH_NUMBERS], _connector=Q.OR),
    ):
        yield stored.filter(pk__in=Fingerprint.objects.filter(shared).values("pk"))
    # Half a dataset may have this answer and no numbers, and only the nearest of them are compared.
    alike = stored.filter(answer=answer, numbers=numbers)
    yield alike.filter(band_1__gt=own["band_1"]).order_by("band_1", "band_0")[: 2 * NEIGHBOURS]
    yield alike.filter(band_1__lt=own["band_1"]).order_by("-band_1", "-band_0")[: 2 * NEIGHBOURS]


def _as_stored(rows: Sequence[tuple[int, ...]]) -> Stored:
    ids, families, *columns = np.array(rows, np.int64).reshape(-1, 2 + len(_HASHES) + len(_BANDS)).T
    prints = np.zeros(len(rows), FINGERPRINT)
    for name, column in zip(_HASHES, columns, strict=False):
        prints[name] = column
    bands(prints)[:] = np.column_stack(columns[len(_HASHES) :])
    return Stored(ids, families, prints)


def _fill(prints: Prints, problems: Sequence[NormalisedProblem]) -> None:
    prints["whole"] = [_whole_hash(each) for each in problems]
    prints["answer"] = [crc32(each.answer) for each in problems]
    prints["opening"] = [crc32(each.text[:_OPENING_BYTES]) for each in problems]
    hashes = [[crc32(number.encode()) for number in each.numbers] for each in problems]
    prints["numbers"] = [sum(value * value >> 16 for value in each) & 0xFFFFFFFF for each in hashes]
    prints["number_bits"] = [sum({1 << value % 61 for value in each}) for each in hashes]
    prints["sketch"] = _sketches(problems)


def _whole_hash(problem: NormalisedProblem) -> int:
    """A 52-bit hash. It may become a family id in the API, so it must fit in a JavaScript number."""
    return int.from_bytes(blake2b(problem.whole, digest_size=7).digest()) >> 4


def _sketches(problems: Sequence[NormalisedProblem]) -> NDArray[np.uint16]:
    """One-permutation MinHash over each text's five-byte shingles."""
    texts = [each.text.ljust(SHINGLE_SIZE) for each in problems]
    data = np.frombuffer(b"".join(texts), np.uint8)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    size = len(data) - SHINGLE_SIZE + 1
    hashes = np.zeros(size, np.uint64)
    for offset in range(SHINGLE_SIZE):
        hashes += data[offset : offset + size]
        hashes *= HASH_MULTIPLIER
    inside = owner[:size] == owner[SHINGLE_SIZE - 1 :]
    hashes = (hashes[inside] >> np.uint64(32)).astype(np.uint32)
    smallest = np.full(len(texts) * _BINS, 0xFFFFFFFF, np.uint32)
    np.minimum.at(smallest, owner[:size][inside] * _BINS + (hashes >> 28), hashes)
    return smallest.astype(np.uint16).reshape(-1, _BINS)
