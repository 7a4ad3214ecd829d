"""Times every command once, each in a separate process."""

import json
import os
import shlex
import subprocess
import time

from django.core.management import get_commands, load_command_class

from benchmarks.workspace.prose import Prose
from benchmarks.workspace.timing import Timing
from kace_web.cli import WITHOUT_DJANGO
from learner.measuring import evaluations
from learner.measuring.arms import arm_of
from learner.plans import RoleEndpoints, Selection
from solver.datasets import store
from solver.jobs.caps import NO_CAPS
from solver.models import Endpoint, Trace

_MEASURE = "--solver model --limit 10"
# In order: some use what an earlier one has made.
LINES = (
    "--help",
    "user add carol --role reviewer --password-stdin",
    "user password carol --password-stdin",
    "user token carol",
    "user list",
    "endpoint add other --base-url {url} --model simulated",
    "endpoint edit other --concurrency 4",
    "endpoint list",
    "endpoint test other",
    "dataset import problems.jsonl --name more",
    "dataset split more --test 20%",
    "grading more --grader text",
    "dataset sources more",
    "dataset undo more",
    "dataset import problems.jsonl --name spare",
    "dataset delete spare",
    "dataset export big -o exported.jsonl",
    "dataset list",
    "dataset duplicates big",
    "dataset presets",
    "tree create new",
    "tree freeze big",
    "tree list",
    "tree label big@latest prod",
    "tree rollback big@prod",
    "key add shop --tree big --max-calls 1000",
    "key list",
    "key revoke shop",
    "tree export big@prod -o tree.json",
    "tree fork big@prod forked",
    "tree import tree.json --name imported",
    "tree import-cards imported cards.json",
    f"eval demo --tree big@prod {_MEASURE}",
    f"compare demo best-of-5 big@prod {_MEASURE}",
    f"learn new --dataset demo --autopilot --no-validation {_MEASURE}",
    "effects new --dataset demo --solver model --calls 64",
    f"reproduce --train demo --test demo --arms kace --rounds 1 --repeats 1 --test-limit 10 {_MEASURE}",
    "job list",
    "job pause {job}",
    "job resume {job}",
    "job retry {job}",
    "job cancel {job}",
    "solve 'Find the sum of all the integers from $11$ to $120$, both included.'"
    " --tree tree.json --base-url {url} --model simulated",
    "grade answers.jsonl",
    "job delete {job}",
    "tree archive forked",
    "dataset archive demo --undo",
    "storage sizes",
    "storage clean --replies --jobs --days 0",
    "storage compact",
    "backup kace.backup",
    "restore kace.backup",
)
# These run until they are stopped. `serve` starts a worker too, and crowd.py times it.
_GROUPS = ("user", "endpoint", "dataset", "tree", "key", "job", "storage")
_SERVERS = {"serve", "worker", "demo"}


def untimed():
    """The commands and subcommands that LINES lacks."""
    names = {*WITHOUT_DJANGO}
    for name in {name for name, app in get_commands().items() if app == "kace_web"} - _SERVERS:
        inner = load_command_class("kace_web", name).typer_app.registered_commands
        names |= (
            {f"{name} {each.name or each.callback.__name__}" for each in inner} if len(inner) > 1 else {name}
        )
    return sorted(
        name for name in names if not any(line.startswith(f"{name} ") or line == name for line in LINES)
    )


def timings(workspace, url):
    if missing := untimed():
        raise LookupError(f"These commands have no line in LINES: {missing}")
    _write_files(workspace.folder)
    job = None
    for line in LINES:
        if "{job}" in line:
            job = _job_for(line.split()[1], job)
        command = workspace.command(*shlex.split(line.format(url=url, job=job and job.pk)))
        empty = {"KACE_HOME": str(workspace.folder / "restored"), "DATABASE_URL": ""}
        environment = os.environ | (empty if line.startswith("restore") else {})
        start = time.perf_counter()
        done = subprocess.run(
            command,
            cwd=workspace.folder,
            env=environment,
            input="a long password\n",
            capture_output=True,
            text=True,
        )
        fault = f"exit {done.returncode}: {done.stderr[-300:]}" if done.returncode else ""
        first, *rest = line.split()
        name = f"{first} {rest[0]}" if first in _GROUPS else first
        yield Timing.of(f"kace {name}", None, [time.perf_counter() - start], fault=fault)


def _job_for(verb, job):
    """A job in the state that the verb needs."""
    if verb in ("pause", "cancel"):
        selection, models = (
            Selection.of(store.find("demo"), limit=10),
            RoleEndpoints(Endpoint.objects.get(name="model")),
        )
        return evaluations.launch(selection, arm_of("single"), models, "ada", NO_CAPS, fresh=True)
    if verb == "retry":
        run = job.runs.get()
        trace = run.traces.first()
        trace.attempts.all().delete()
        run.traces.filter(pk=trace.pk).update(state=Trace.State.FAILED)
        job.runs.update(solved=run.solved - 1, failed=1)
    return job


def _write_files(folder):
    prose = Prose(4)
    files = {
        "problems.jsonl": [{"problem": each.text, "answer": each.answer} for each in prose.problems(1000)],
        "answers.jsonl": [{"pred": f"\\boxed{{{number}}}", "gold": "7"} for number in range(1000)],
        "cards.json": [[vars(prose.card()) for _ in range(500)]],
    }
    for name, rows in files.items():
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
