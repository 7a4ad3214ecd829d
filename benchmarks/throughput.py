"""Calls a second, counted at the endpoint: KACE beside a bare loop, DSPy and Inspect AI.

python -m benchmarks.throughput [--peers PYTHON], where that Python has dspy and inspect-ai installed.
"""

import argparse
import os
import statistics
import subprocess
import sys

from benchmarks.harness import ROOT, replay, workspace
from benchmarks.replay import synthetic_problem


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="the Python of an environment with dspy and inspect-ai")
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--concurrency", type=int, default=512)
    parser.add_argument("--latencies", type=float, nargs="+", default=[0.5, 0])
    parser.add_argument("--chunks", type=int, default=1, help="the pieces of a streamed reply")
    parser.add_argument(
        "--runs",
        type=int,
        default=3,
        help="runs of each program, except Inspect AI, which is slow and varies little",
    )
    options = parser.parse_args()
    peers = {"aiohttp": sys.executable}
    if options.peers:
        peers |= {"dspy": options.peers, "inspect": options.peers}

    for latency in options.latencies:
        with workspace() as place, replay("--latency", latency, "--chunks", options.chunks) as endpoint:
            problems = place.add_problems("load", map(synthetic_problem, range(options.problems)))
            place.add_endpoint("replay", endpoint.url, options.concurrency)
            commands = {"kace": place.command("eval", "load", "--solver", "replay", "--fresh")}
            for name, python in peers.items():
                module = f"benchmarks.peers.with_{name}"
                commands[name] = [python, "-m", module, problems, endpoint.url, str(options.concurrency)]
            rates, cpu = {name: [] for name in commands}, {name: [] for name in commands}
            for run in range(options.runs):
                for name, command in commands.items():
                    if name != "inspect" or not run:
                        endpoint.rewind()
                        before = sum(os.times()[2:4])
                        subprocess.run(
                            command, cwd=ROOT, env=place.environment, check=True, capture_output=True
                        )
                        counted = endpoint.stats()
                        rates[name].append(counted["samples"] / counted["seconds"])
                        cpu[name].append((sum(os.times()[2:4]) - before) / counted["samples"])
        print(f"{latency} s a reply, {options.concurrency} in flight, {options.problems:,} problems")
        for name, found in rates.items():
            median = statistics.median(found)
            ratio = statistics.median(rates["kace"]) / median
            spread, full = f"{min(found):.0f} to {max(found):.0f}", median * latency / options.concurrency
            print(
                f"  {name:8} {median:7.0f} calls/s ({spread}), KACE {ratio:.2f}x, {full:.0%} of slots full, "
                f"{1000 * statistics.median(cpu[name]):.2f} ms of CPU a call with start-up"
            )


if __name__ == "__main__":
    main()
