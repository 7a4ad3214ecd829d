"""/v1 under load, on `kace serve`: what KACE adds to a solve, and a crowd alone and beside a run.

python -m benchmarks.serving [--clients 500] [--latency 5] [--solves 100] [--max-calls N]     (Linux)
"""

import argparse
import asyncio
import os
import re
import resource
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count, cycle, islice
from pathlib import Path
from urllib.request import Request, urlopen

import aiohttp

from benchmarks.harness import ROOT, replay, workspace
from benchmarks.replay import synthetic_problem, synthetic_sample

QUICK_SECONDS = 0.02
SET_UP = """
from django.conf import settings
from django.test import Client
from django.urls import reverse
from cards import versions
from cards.actors import Actor
from cards.deployments import Choice
from cards.exchange import imports
from kace_web.accounts import keys, users
from kace_web.traffic import retention
from solver import endpoints
from solver.datasets.store import NewProblem, add_problems
from solver.jobs.caps import Caps
from solver.models import Endpoint
from benchmarks.replay import synthetic_problem
ada, browser = users.create_user("ada", "admin"), Client()
browser.force_login(ada)
version = imports.import_tree(open({export!r}, "rb").read(), Actor("ada")).version
for name, url, concurrency in {endpoints!r}:
    solver = endpoints.save(Endpoint(name=name, base_url=url, model=name, concurrency=concurrency))
    label = versions.set_label(version, name, Actor("ada"), Choice(solver))
    retention.configure_label(label, Actor("ada"), keep_text_days=7)
_, key = keys.create("load", "ada", [version.tree], Caps(calls={max_calls}))
rows = map(synthetic_problem, range(10**6, 10**6 + 2000))
add_problems("load", [NewProblem(row["problem"], row["answer"], split="test") for row in rows], actor="ada")
print(key, browser.cookies[settings.SESSION_COOKIE_NAME].OutputString([]))
print(reverse("dashboard"), reverse("dataset_detail", args=[1]), reverse("tree_detail", args=[1]))
"""
LAUNCH = """
from solver.models import Dataset, Endpoint
from tests.launching import evaluate
evaluate(Dataset.objects.get(), Endpoint.objects.get(name="shared"))
"""


def easy_problems(start):
    """Those whose first two attempts agree, so that each solve is two calls."""
    return (n for n in count(start) if synthetic_sample(n, 0) == synthetic_sample(n, 1))


def p95(values):
    return statistics.quantiles(values, n=20)[-1]


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def solve_all(base, token, endpoint, numbers, at_once):
    """The status, body and seconds of each solve."""

    async def solve(session, number):
        messages = [{"role": "user", "content": synthetic_problem(number)["problem"]}]
        body, began = {"model": f"contest@{endpoint}", "messages": messages}, time.perf_counter()
        async with session.post("/v1/chat/completions", json=body) as response:
            return response.status, await response.json(), time.perf_counter() - began

    async def run():
        headers, connector = {"Authorization": f"Bearer {token}"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(base, headers=headers, connector=connector) as session:
            if at_once:
                return await asyncio.gather(*(solve(session, number) for number in numbers))
            return [await solve(session, number) for number in numbers]

    return asyncio.run(run())


def added_time(base, token, server, solves):
    solve_all(base, token, "quick", range(5), at_once=False)
    before = cpu_seconds(server.pid)
    added, first_tier, calls = [], [], 0
    for _, body, seconds in solve_all(base, token, "quick", range(5, 5 + solves), at_once=False):
        result = body["kace"]
        tiers = {attempt["tier"] for attempt in result["attempts"]}
        waits = len(tiers) + result["calls"] - len(result["attempts"])
        added.append(1000 * (seconds - waits * QUICK_SECONDS))
        first_tier += added[-1:] * (waits == 1)
        calls += result["calls"]
    print(
        f"Added to a solve, over {solves} of {calls / solves:.1f} calls each: median "
        f"{statistics.median(added):.1f} ms, p95 {p95(added):.1f} ms; for those of two calls, p95 "
        f"{p95(first_tier):.1f} ms. The server's CPU: "
        f"{1000 * (cpu_seconds(server.pid) - before) / solves:.1f} ms each"
    )


def crowd(title, base, token, server, pages, model, endpoint, numbers):
    # In a process of its own, so that the clients' work is not counted in the pages' times.
    with ProcessPoolExecutor(1) as clients:
        before, times = cpu_seconds(server.pid), []
        solving = clients.submit(solve_all, base, token, endpoint, numbers, at_once=True)
        for page in cycle(pages):
            began = time.perf_counter()
            urlopen(page).read()
            times.append(1000 * (time.perf_counter() - began))
            if solving.done():
                break
            time.sleep(0.1)
    statuses, _, seconds = zip(*solving.result(), strict=True)
    print(
        f"{title}: statuses {dict(Counter(statuses))}, median {statistics.median(seconds):.1f} s, slowest "
        f"{max(seconds):.1f} s, at most {model.stats()['peak_in_flight']:,} calls at once. Pages meanwhile: "
        f"p95 {p95(times):.0f} ms, slowest {max(times):.0f} ms. The server's CPU: "
        f"{cpu_seconds(server.pid) - before:.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=500)
    parser.add_argument("--latency", type=float, default=5, help="seconds that the crowd's model takes")
    parser.add_argument("--solves", type=int, default=100, help="one after another, for the added time")
    parser.add_argument("--max-calls", type=int, help="a cap on the key, so that each call reserves first")
    options = parser.parse_args()
    clients, most_files = options.clients, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        workspace() as place,
        replay("--latency", QUICK_SECONDS, "--jitter", 0) as quick,
        replay("--latency", options.latency, "--jitter", 0) as slow,
    ):
        endpoints = [("quick", quick.url, 32), ("wide", slow.url, 2 * clients), ("shared", slow.url, clients)]
        script = SET_UP.format(
            export=str(ROOT / "tests/fixtures/export-0.1.json"),
            endpoints=endpoints,
            max_calls=options.max_calls,
        )
        token, cookie, *paths = place.kace("shell", "--no-imports", "-c", script).split()
        command = place.command("serve", "--port", 0)
        server = subprocess.Popen(command, env=place.environment, stdout=subprocess.PIPE, text=True)
        try:
            base = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            pages = [Request(base + path, headers={"Cookie": cookie}) for path in paths]
            assert all(urlopen(page).url == page.full_url for page in pages), "not logged in"
            while b'"workers": 0' in urlopen(f"{base}/healthz").read():
                time.sleep(0.2)
            added_time(base, token, server, options.solves)
            numbers = list(islice(easy_problems(10_000), clients))
            title = f"{clients} at once, {options.latency:g} s a call, concurrency"
            crowd(f"{title} {2 * clients:,}", base, token, server, pages, slow, "wide", numbers)
            slow.rewind()
            place.kace("shell", "--no-imports", "-c", LAUNCH)
            while slow.stats()["peak_in_flight"] < clients:
                time.sleep(0.2)
            crowd(
                f"{title} {clients:,}, filled by a run", base, token, server, pages, slow, "shared", numbers
            )
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
