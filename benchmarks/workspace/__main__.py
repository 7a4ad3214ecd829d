import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

from benchmarks import workspace as package
from benchmarks.harness import ROOT
from benchmarks.workspace import report
from benchmarks.workspace.databases import DATABASES, copy_of, recipe
from benchmarks.workspace.sizes import SIZES


def options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workspace", description=package.__doc__)
    parser.add_argument("--database", choices=DATABASES, help="only this one")
    parser.add_argument("--size", choices=SIZES, help="only this one")
    parser.add_argument(
        "--only",
        default="",
        metavar="PATTERN",
        help='a regular expression for names in the table; "commands" and "serve" choose those groups',
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep built workspaces there, and reuse them"
    )
    parser.add_argument("--queries", action="store_true", help="show the slowest query of each miss")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure there")
    return parser.parse_args()


def session(workspace, *arguments):
    command = [sys.executable, "-m", "benchmarks.workspace.session", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=workspace.environment, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def build_if_needed(database, size):
    stamp = database.folder / size / "recipe"
    if not stamp.exists() or stamp.read_text() != recipe():
        start = time.monotonic()
        session(database.create(size), "build", size)
        stamp.write_text(recipe())
        print(f"  built in {time.monotonic() - start:.0f} s", flush=True)


def measure(database, sizes, pattern):
    timings = defaultdict(dict)
    for size in sizes:
        print(f"{database.folder.name}, {size}", flush=True)
        build_if_needed(database, size)
        with copy_of(database, size) as workspace:
            for timing in session(workspace, "measure", size, workspace.folder, pattern):
                timings[timing["name"]][size] = timing
    return timings


def main():
    chosen, results, start = options(), {}, time.monotonic()
    sizes = [chosen.size] if chosen.size else list(SIZES)
    with (
        nullcontext(chosen.keep)
        if chosen.keep
        else tempfile.TemporaryDirectory(prefix="kace-bench-") as folder
    ):
        if not chosen.keep:
            Path(folder).chmod(0o711)  # Under root, PostgreSQL runs as another user.
        for name in [chosen.database] if chosen.database else DATABASES:
            if not DATABASES[name].installed:
                print(f"{name} is not installed, and is skipped.")
                continue
            with DATABASES[name](Path(folder).resolve() / name) as database:
                results[name] = measure(database, sizes, chosen.only)
            report.print_table(name, sizes, results[name], queries=chosen.queries)
    if chosen.json:
        chosen.json.write_text(json.dumps(results, indent=1))
    missed = report.print_summary(results)
    print(f"\nThis took {time.monotonic() - start:.0f} s.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
