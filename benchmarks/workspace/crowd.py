"""Times the start of `kace serve`, and twenty concurrent reviewers over HTTP during a run."""

import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from django.conf import settings
from django.test import Client

from benchmarks.workspace.actions import HTMX
from benchmarks.workspace.building import ADA
from benchmarks.workspace.timing import START, Timing
from cards.models import Proposal
from kace_web.accounts import users
from learner.measuring import evaluations
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver.datasets import store
from solver.jobs import lifecycle
from solver.models import Endpoint
from tests.servers import free_port

REVIEWERS = 20
# By name: the seconds from one of a reviewer's decisions to the next, their number, and the target.
PACES = {"a decision a second each": (1, 12, 300), "deciding without a pause": (0, 4, None)}
_CSRF = "x" * 32
_STATES = {"accept": "accepted", "reject": "rejected"}


def timings(workspace, known):
    log = workspace.folder / "serve.log"
    headers = {name: _logged_in(name) for name in (f"reviewer{number}" for number in range(REVIEWERS))}
    with _serving(workspace, log) as (url, seconds, pid):
        yield Timing.of("kace serve, until it answers", START, [seconds])
        selection = Selection.of(store.find("demo"), repeats=100)
        models = RoleEndpoints(Endpoint.objects.get(name="model"))
        job = evaluations.launch(selection, arm_of("tiered"), models, ADA.name, fresh=True)
        _wait(lambda: job.runs.filter(solved__gt=0).exists())
        # A reviewer opens the queue before deciding, which also compiles the templates.
        for each in headers.values():
            urlopen(Request(f"{url}/trees/{known['trees']}/review/", headers=each)).read()
        for name, (interval, count, limit) in PACES.items():
            solved_before, cpu_before = job.runs.get().solved, _cpu_seconds(pid)
            seconds, faults = _review(url, known, headers, interval, count)
            cpu = 1000 * (_cpu_seconds(pid) - cpu_before) / len(seconds)
            if not solved_before < (run := job.runs.get()).solved < run.total:
                faults.append("the run was not active during the whole review")
            if "database is locked" in log.read_text():
                faults.append("database is locked")
            yield Timing.of(
                f"{REVIEWERS} reviewers, {name}", limit, seconds, cpu=cpu, fault="; ".join(faults)
            )
        lifecycle.cancel(job, ADA.name)


def _cpu_seconds(pid):
    """Of the process that serves the pages, without its worker."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _review(url, known, headers, interval, count):
    pending = Proposal.objects.filter(tree=known["trees"], state="pending", action="add").order_by("pk")
    ids, names = list(pending.values_list("pk", flat=True)[: REVIEWERS * count]), list(headers)
    wanted = {
        pk: (names[place % REVIEWERS], "accept" if pk % 2 else "reject") for place, pk in enumerate(ids)
    }
    seconds, faults, began = [], [], time.perf_counter()

    def review(reviewer):
        chance = random.Random(reviewer)
        own = [(pk, decision) for pk, (name, decision) in wanted.items() if name == reviewer]
        for number, (pk, decision) in enumerate(own):
            # At a random moment of each second, so that decisions collide as real ones do.
            time.sleep(max(began + (number + chance.random()) * interval - time.perf_counter(), 0))
            start, form = time.perf_counter(), f"decision={decision}".encode()
            try:
                urlopen(Request(f"{url}/proposals/{pk}/decide/", form, headers[reviewer])).read()
            except HTTPError as error:
                faults.append(f"status {error.code}")
            seconds.append(time.perf_counter() - start)

    with ThreadPoolExecutor(REVIEWERS) as pool:
        list(pool.map(review, names))
    stored = Proposal.objects.filter(pk__in=ids).values_list("pk", "decided_by", "state", "revisions")
    kept = [
        (name, state, bool(revision)) == (wanted[pk][0], _STATES[wanted[pk][1]], state == "accepted")
        for pk, name, state, revision in stored
    ]
    if len(kept) != len(ids) or not all(kept):
        faults.append("decisions were lost or doubled")
    return seconds, sorted(set(faults))


def _logged_in(name):
    client = Client()
    client.force_login(users.create_user(name, "reviewer"))
    session = client.cookies[settings.SESSION_COOKIE_NAME]
    cookie = f"{session.key}={session.value}; {settings.CSRF_COOKIE_NAME}={_CSRF}"
    return {"Cookie": cookie, "X-CSRFToken": _CSRF, **HTMX}


@contextmanager
def _serving(workspace, log):
    port, start = free_port(), time.perf_counter()
    url = f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        process = subprocess.Popen(workspace.command("serve", "--port", port), stdout=output, stderr=output)
    try:
        _wait(lambda: urlopen(f"{url}/login/").read())
        yield url, time.perf_counter() - start, process.pid
    finally:
        process.terminate()
        process.wait()


def _wait(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(f"`kace serve` did not get that far in {timeout} s.")
