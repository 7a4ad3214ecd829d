"""What `lean` on the flex tier costs beside Best-of-5 on the standard one, on recorded model outputs.

python -m benchmarks.bill RECORDING.jsonl.gz...     (the format is in benchmarks/replay.py)
"""

import gzip
import json
import math
import statistics
import sys
from pathlib import Path

from benchmarks.harness import replay, workspace
from benchmarks.recordings import REPEATS

INPUT_PRICE, OUTPUT_PRICE = 1, 4


def evaluate(place, endpoint, method, tier):
    """The accuracy, and the bill at list prices and as charged. The endpoint counts the tokens."""
    prices = ("--input-price", INPUT_PRICE, "--output-price", OUTPUT_PRICE)
    place.add_endpoint(method, endpoint.url, 64, *prices, "--flex" if tier == "flex" else "--no-flex")
    endpoint.rewind()
    report = place.kace(
        "eval", "recorded", "--method", method, "--solver", method, "--repeats", REPEATS, "--json"
    )
    counted = endpoint.stats()
    listed = (counted[f"{tier} input"] * INPUT_PRICE + counted[f"{tier} output"] * OUTPUT_PRICE) / 1e6
    charged = listed / 2 if tier == "flex" else listed
    assert not counted["unmatched"] and math.isclose(report["cost"], charged)
    return 100 * report["accuracy"], listed, charged


def measure(recording):
    with gzip.open(recording, "rt") as lines:
        rows = [{name: row[name] for name in ("problem", "answer")} for row in map(json.loads, lines)]
    with workspace() as place, replay("--recording", recording) as endpoint:
        place.add_problems("recorded", rows)
        best_of_5, _, bill = evaluate(place, endpoint, "best-of-5", "default")
        lean, listed, charged = evaluate(place, endpoint, "lean", "flex")
    return best_of_5, lean, listed / bill, charged / bill


def line(name, figures):
    print("| {} | {:.1f} | {:.1f} | {:.2f} | {:.2f} |".format(name, *figures), flush=True)


if __name__ == "__main__":
    print("| Recording | best-of-5 | lean | lean's cost | lean's cost on flex |")
    print("|---" * 5 + "|")
    measured = []
    for path in sys.argv[1:]:
        measured.append(measure(Path(path).resolve()))
        line(Path(path).name.removesuffix(".jsonl.gz"), measured[-1])
    line("Mean", [statistics.mean(column) for column in zip(*measured, strict=True)])
