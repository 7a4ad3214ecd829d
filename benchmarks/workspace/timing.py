"""Times a request repeatedly, and records its queries."""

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
    """Records each query's duration and SQL. Work that SQLite does while fetching rows is not counted."""

    def __enter__(self):
        connection.execute_wrappers.append(self._record)
        return self

    def __exit__(self, *_):
        connection.execute_wrappers.pop()

    @property
    def repeats(self):
        """How often the commonest query ran. The total is less stable: an empty list skips a query."""
        statements = Counter(re.sub(r"(, %s)+", "", sql) for _, sql in self)
        return max(statements.values(), default=0)

    def _record(self, execute, sql, *more):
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


def timed(name, limit, request, *, max_runs, time_budget, before=lambda: None):
    """Sends the request at least 3 and at most `max_runs` times, stopping after `time_budget` seconds."""
    walls, cpus, fault = [], [], ""
    while len(walls) < max_runs and (len(walls) < 3 or sum(walls) < time_budget):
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
