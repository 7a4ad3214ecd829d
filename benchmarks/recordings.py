"""The card-free methods on recorded model outputs, through `kace compare` and the replay endpoint.

python -m benchmarks.recordings RECORDING.jsonl.gz...     (the format is in benchmarks/replay.py)
"""

import gzip
import json
import statistics
import sys
from pathlib import Path

from benchmarks.harness import replay, workspace

METHODS = ("single", "best-of-5", "tiered", "lean")
# Ten attempts a repeat at most, so that a recording of 80 samples never starts over.
REPEATS = 8


def measure(recording):
    with gzip.open(recording, "rt") as lines:
        rows = [{name: row[name] for name in ("problem", "answer")} for row in map(json.loads, lines)]
    with workspace() as place, replay("--recording", recording) as endpoint:
        place.add_problems("recorded", rows)
        place.add_endpoint("replay", endpoint.url, 64)
        command = ("compare", "recorded", *METHODS, "--solver", "replay", "--repeats", REPEATS, "--json")
        arms, again = place.kace(*command)["arms"], place.kace(*command)
        assert again["calls_paid"] == endpoint.stats()["unmatched"] == 0
    best_of_5 = arms[1]["output_tokens"]
    return [
        *(100 * arm["accuracy"] for arm in arms),
        *(arm["for_each_problem"]["calls"] for arm in arms[2:]),
        *(arm["output_tokens"] / best_of_5 for arm in arms[2:]),
    ]


def line(name, figures):
    cells = [f"{figure:.1f}" for figure in figures[:4]] + [f"{figure:.2f}" for figure in figures[4:]]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print(f"| Recording | {' | '.join(METHODS)} | tiered calls | lean calls | tiered tokens | lean tokens |")
    print("|---" * 9 + "|")
    measured = []
    for path in sys.argv[1:]:
        measured.append(measure(Path(path).resolve()))
        line(Path(path).name.removesuffix(".jsonl.gz"), measured[-1])
    line("Mean", [statistics.mean(column) for column in zip(*measured, strict=True)])
