"""Prints the timings of one database, small beside large, and says which miss a target."""

_WIDTH = 76


def misses(by_size):
    """The targets that one page or action misses, given its timing at each size."""
    found = [f"{size}: {each['fault']}" for size, each in by_size.items() if each["fault"]]
    last = list(by_size.values())[-1]
    if last["limit"] and last["p95"] > last["limit"]:
        found.append(f"p95 is {last['p95']:,.0f} ms, over {last['limit']:,}")
    first = next(iter(by_size.values()))
    if last["repeats"] > max(first["repeats"], 1):
        found.append(f"queries grow from {first['queries']} to {last['queries']}")
    return found


def print_table(database, sizes, timings, *, queries):
    print(f"\n{database:{_WIDTH}}" + "".join(f"{size:>28}" for size in sizes))
    print(f"{'milliseconds':{_WIDTH}}" + f"{'p50':>7}{'p95':>7}{'CPU':>6}{'queries':>8}" * len(sizes))
    for name, by_size in timings.items():
        cells = "".join(_cells(by_size.get(size)) for size in sizes)
        print(f"{name:{_WIDTH}}{cells}{'  MISS' * bool(misses(by_size))}")
        if queries and misses(by_size):
            print(f"    {list(by_size.values())[-1]['slowest_query']}")


def _cells(timing):
    if timing is None:
        return " " * 28
    cpu, queries = ("" if timing[name] is None else round(timing[name]) for name in ("cpu", "queries"))
    return f"{timing['p50']:7.0f}{timing['p95']:7.0f}{cpu:>6}{queries:>8}"


def print_summary(results):
    """Returns the number of misses."""
    total = 0
    for database, timings in results.items():
        missed = {name: found for name, by_size in timings.items() if (found := misses(by_size))}
        print(f"\n{database}: {len(timings)} things timed, {len(missed)} missed a target.")
        for name, found in missed.items():
            print(f"  {name}: {'; '.join(found)}")
        total += len(missed)
    return total
