"""Imports large files with the real commands, on SQLite, each under a cap on memory.

It reports time, peak memory, and the longest that another writer found the database locked.
"""

import argparse
import csv
import json
import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice, product

from benchmarks.harness import workspace

CAP_MB, LONGEST_WRITE = 500, 1.0
_WORDS = ["".join(parts) for parts in product([a + b for a in "bdklmnrt" for b in "ao"], repeat=3)]
_ADD_ONE = """
import time
from solver.datasets.store import NewProblem, add_problems
add_problems("inbox", [NewProblem("What is 1 + 1?", "2")], actor="bench")
start = time.process_time()
for n in range(50):
    add_problems("inbox", [NewProblem(f"How many of {n} pears are left?", str(n))], actor="bench")
print(f"Note: {(time.process_time() - start) * 20:.0f} ms each")
"""
_ACCEPT = """
from cards import actors, models, proposals
for each in models.Proposal.objects.all():
    proposals.accept(each, actors.Actor("bench"))
"""


def rows(count, length):
    chance = random.Random(count)
    phrases = [" ".join(chance.choices(_WORDS, k=4)) for _ in range(100_000)]
    for number in range(count):
        text = f"Take {chance.randrange(10**6)}. " + " ".join(chance.choices(phrases, k=length // 28))
        yield {"id": f"p{number}", "problem": text + "?", "answer": str(chance.randrange(1000))}


def write(path, records):
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        # One row group, as pandas writes it.
        batches = iter(lambda: list(islice(records, 500)), [])
        return pq.write_table(pa.concat_tables(map(pa.Table.from_pylist, batches)), path)
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            file.write("id,problem,answer\n")
            csv.writer(file).writerows(map(dict.values, records))
        else:
            file.writelines(json.dumps(record) + "\n" for record in records)


def made(place, name, count, length):
    """In a child, since a process's peak memory counts that of the one that started it."""
    path = place.folder / name
    if not (child := os.fork()):
        write(path, rows(count, length))
        os._exit(0)
    os.waitpid(child, 0)
    return path


def measure(place, title, *arguments, status=0):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB * 10**6,) * 2)

    # Each thread of numpy's linear algebra reserves memory that it never touches, and the cap counts that.
    environment = place.environment | {"OPENBLAS_NUM_THREADS": "1"}
    database = sqlite3.connect(place.folder / "home" / "kace.sqlite3", timeout=0, isolation_level=None)
    with closing(database), tempfile.TemporaryFile("w+") as output:
        command = place.command(*arguments)
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, preexec_fn=cap)
        start = free = time.monotonic()
        locked = 0.0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            try:
                database.executescript("BEGIN IMMEDIATE; COMMIT")
                free = time.monotonic()
            except sqlite3.OperationalError:
                locked = max(locked, time.monotonic() - free)
            time.sleep(0.02)
        process.returncode, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
        output.seek(0)
        said = output.read()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
    note = said if process.returncode != status else "".join(re.findall("Note: (.*)", said))
    figures = (
        f"{time.monotonic() - start:7.1f} {usage.ru_utime + usage.ru_stime:7.1f} {peak:7.0f} {locked:7.2f}"
    )
    print(f"{title:58}{figures}  {note}", flush=True)
    return process.returncode == status and locked < LONGEST_WRITE


def imported(place, name, count, length):
    path = made(place, name, count, length)
    title = f"{count:,} rows, {path.stat().st_size / 10**6:,.0f} MB of {path.suffix[1:]}"
    yield measure(place, f"Preview {title}", "dataset", "import", path, "--preview")
    yield measure(place, f"Import {title}", "dataset", "import", path, "--name", "big")


def everyday(place):
    yield from imported(place, "many.jsonl", 150_000, 930)
    yield measure(place, "Add 50 problems, one at a time", "shell", "-c", _ADD_ONE)
    yield measure(place, "Split off a fifth", "dataset", "split", "big", "--test", "20%")
    cards = place.folder / "cards.json"
    cards.write_text(json.dumps([{"title": each["id"], "body": each["problem"]} for each in rows(10, 400)]))
    place.kace("tree", "create", "t")
    learned_on = ("--learned-on", "big", "--split", "train")
    yield measure(
        place, "Import 10 cards learned on the rest", "tree", "import-cards", "t", cards, *learned_on
    )
    place.kace("shell", "-c", _ACCEPT)
    yield measure(place, "Freeze them", "tree", "freeze", "t")
    place.kace("tree", "export", "t@1", "-o", export := place.folder / "t.json")
    title = f"Import that version's export of {export.stat().st_size / 1000:,.0f} kB"
    yield measure(place, title, "tree", "import", export, "--name", "copy")


def long_problems(place):
    yield from imported(place, "long.jsonl", 600, 95_000)
    yield measure(place, "Undo that", "dataset", "undo", "big")


def stray_cell(place):
    import openpyxl

    book, path = openpyxl.Workbook(), place.folder / "stray.xlsx"
    book.active["A1"], book.active["XFD3000"] = "problem", "stray"
    book.save(path)
    yield measure(
        place, "Refuse a workbook with a stray cell", "dataset", "import", path, "--name", "a", status=1
    )


def most_rows(place):
    yield from imported(place, "rows.csv", 1_000_000, 120)
    yield measure(place, "Import it again", "dataset", "import", place.folder / "rows.csv", "--name", "big")


def longest_problems(place):
    yield from imported(place, "long.parquet", 9_950, 99_900)


def most_rows_and_bytes(place):
    yield from imported(place, "full.jsonl", 1_000_000, 930)


def most_files(place):
    files = [made(place, f"{count}.csv", count, 930) for count in range(1_000, 1_100)]
    yield measure(place, "Import 100 files", "dataset", "import", *files, "--name", "big")


USUAL = (everyday, long_problems, stray_cell)
LIMITS = (most_rows, longest_problems, most_rows_and_bytes, most_files)


def main():
    cases = {case.__name__: case for case in (*USUAL, *LIMITS)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.imports", description=__doc__)
    parser.add_argument("--limits", action="store_true", help="files at the stated limits; takes minutes")
    parser.add_argument("--only", nargs="+", choices=cases)
    chosen, passed = parser.parse_args(), []
    print(f"{'':58}{'s':>7} {'CPU s':>7} {'MB':>7} {'lock s':>7}")
    for case in map(cases.get, chosen.only) if chosen.only else LIMITS if chosen.limits else USUAL:
        with workspace() as place:
            place.kace("dataset", "list")
            passed += case(place)
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
