"""Times one thing a number of times."""

import re
import statistics
import time
from collections import Counter
from dataclasses import dataclass

from django.db import connection

PAGE, BULK, START = 100, 1_000, 3_000
# More than a header: a download has begun when its first rows arrive.
_FIRST_BYTES = 8_192


@dataclass
class Timing:
    """Milliseconds. `limit` is the target for the 95th percentile."""

    name: str
    limit: int | None
    p50: float
    p95: float
    cpu: float | None = None
    queries: int | None = None
    repeats: int = 0
    slowest_query: str = ""
    fault: str = ""

    @classmethod
    def of(cls, name, limit, seconds, **more):
        p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1] if len(seconds) > 1 else seconds[0]
        return cls(name, limit, 1000 * statistics.median(seconds), 1000 * p95, **more)


class Queries(list):
    """The seconds and the text of each query made meanwhile. SQLite does some of its work later, unseen."""

    def __enter__(self):
        connection.execute_wrappers.append(self._note)
        return self

    def __exit__(self, *_):
        connection.execute_wrappers.pop()

    @property
    def repeats(self):
        """Of the commonest query. The total may differ by a query that an empty list does without."""
        shapes = Counter(re.sub(r"(, %s)+", "", sql) for _, sql in self)
        return max(shapes.values(), default=0)

    def _note(self, execute, sql, *more):
        start = time.perf_counter()
        result = execute(sql, *more)
        self.append((time.perf_counter() - start, sql))
        return result


def begin(response):
    """Reads the start of a download, and returns what is wrong with the response."""
    if response.status_code >= 400:
        return f"status {response.status_code}"
    if not response.streaming:
        return "not streamed" if "attachment" in response.get("Content-Disposition", "") else ""
    read = 0
    for chunk in response.streaming_content:
        if (read := read + len(chunk)) >= _FIRST_BYTES:
            break
    response._iterator.close()  # as a server does when its client leaves
    return "not streamed" if read > 128 * _FIRST_BYTES else ""


def timed(name, limit, request, *, most, patience, before=lambda: None):
    """Asks up to `most` times, but after the third only while `patience` seconds have not passed."""
    walls, cpus, fault = [], [], ""
    while len(walls) < most and (len(walls) < 3 or sum(walls) < patience):
        before()
        with Queries() as queries:
            wall, cpu = time.perf_counter(), time.process_time()
            fault = begin(request()) or fault
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
    seconds, sql = max(queries, default=(0, ""))
    return Timing.of(
        name,
        limit,
        walls,
        cpu=1000 * statistics.median(cpus),
        queries=len(queries),
        repeats=queries.repeats if limit == PAGE else 0,  # Bulk actions write in batches, so theirs may grow.
        slowest_query=f"{1000 * seconds:.0f} ms: {sql[:3000]}",
        fault=fault,
    )
