"""Searching a large dataset without reading all of its text, in the same way on every database.

For each large addition, every run of up to three bytes is hashed to one of a few thousand slots, and a
slot has a bit for each problem. A search reads the slots of its own runs and checks only the problems
that have all their bits set. Unlike the databases' own text indexes, this is built before the write.
"""

import re
from collections.abc import Sequence
from functools import reduce
from operator import and_
from struct import unpack_from
from typing import Any

from django.db.models import Case, Q, When

from solver.bulk import chunks
from solver.engine.text import clean
from solver.models.problems import Dataset, ProblemQuerySet, SearchSlot

INDEXED_FROM = 2_000
MAX_WORDS = 8
_SLOTS = {1: range(256), 2: range(256, 2295), 3: range(2295, 5374)}
"""By the length of a run. Rare long runs would be lost among common short ones in shared slots."""
# With more candidates than this, matches are so common that a scan soon fills a page.
_MAX_CANDIDATES = 2_500


def slot_bitmaps(texts: Sequence[str]) -> list[bytes]:
    """The bits of each slot in turn. Few problems need none."""
    import numpy as np

    if len(texts) < INDEXED_FROM:
        return []
    parts = []
    for some in chunks(texts, 1024):
        encoded = [text.casefold().encode() + b"  " for text in some]
        data = np.frombuffer(b"".join(encoded), np.uint8).astype(np.uint32)
        owner = np.repeat(np.arange(len(some)), [len(text) for text in encoded])[:-2]
        bits = np.zeros((_SLOTS[3].stop, len(some)), bool)
        runs: Any = np.zeros(len(owner), np.uint32)
        for length in _SLOTS:
            runs = runs << 8 | data[length - 1 :][: len(owner)]
            bits[_slot(runs, length), owner] = True
        parts.append(np.packbits(bits, axis=1, bitorder="little"))
    return [row.tobytes() for row in np.concatenate(parts, axis=1)]


def searched(problems: ProblemQuerySet, dataset: Dataset, search: str) -> ProblemQuerySet:
    """Problems with every word, or "quoted phrase", in their text or source id."""
    words = [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', clean(search)[:300])]
    words = words[:MAX_WORDS]
    if not words:
        return problems
    match = Q(*(Q(text__icontains=word) | Q(source_id__icontains=word) for word in words))
    # PostgreSQL takes any word for rare, and reads every row before it sorts. A CASE hides the words.
    problems = problems.filter(Case(When(match, then=True), default=False))
    slots = {slot for word in words for slot in _slots(word)}
    return problems.filter(_candidates(dataset, slots))


def _slots(word: str) -> list[int]:
    data = word.casefold().encode()
    return [
        _slot(int.from_bytes(data[start : start + length]), length)
        for length in _SLOTS
        for start in range(len(data) - length + 1)
    ]


def _slot(run: Any, length: int) -> Any:
    """Of one run, or of an array of them."""
    return _SLOTS[length].start + run % len(_SLOTS[length])


def _candidates(dataset: Dataset, slots: set[int]) -> Q:
    bitmaps: dict[int, list[int]] = {}
    rows = SearchSlot.objects.filter(addition__dataset=dataset, slot__in=sorted(slots)[-60:])
    for number, bits in rows.values_list("addition", "bits"):
        bitmaps.setdefault(number, []).append(int.from_bytes(bits, "little"))
    matches = {number: reduce(and_, each) for number, each in bitmaps.items()}
    if not matches or sum(bits.bit_count() for bits in matches.values()) > _MAX_CANDIDATES:
        return Q()
    ids: list[int] = []
    for number, packed in dataset.additions.values_list("number", "problem_ids"):
        if number in matches:
            places = re.finditer("1", f"{matches[number]:b}"[::-1])
            ids += (unpack_from("<q", packed, 8 * place.start())[0] for place in places)
        else:
            ids += unpack_from(f"<{len(packed) // 8}q", packed)
    return Q(pk__in=ids) if len(ids) <= 4 * _MAX_CANDIDATES else Q()
