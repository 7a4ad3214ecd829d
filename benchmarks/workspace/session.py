"""Builds or measures the workspace that the environment names: Django opens one for each process."""

import json
import os
import re
import sys
from dataclasses import asdict

from kace_web.server.workspace import prepare


def measure(folder, size, pattern):
    from benchmarks.harness import Workspace
    from benchmarks.workspace import actions, commands, crowd, reads
    from benchmarks.workspace.timing import PAGE, timed
    from kace_web.demo.simulator.server import SimulatedEndpoint
    from kace_web.server.supervisor import warm_up
    from solver.models import Endpoint

    wanted, known, workspace = re.compile(pattern).search, reads.samples(), Workspace(folder)
    client = reads.admin_client()
    client.get("/")
    warm_up()
    time_budget = 0.4 if size == "large" else 0.05
    for name, address in reads.readable(client, known, wanted):
        yield timed(
            name, PAGE, lambda address=address: client.get(address), max_runs=20, time_budget=time_budget
        )
    with SimulatedEndpoint(latency=0.05) as model:
        Endpoint.objects.update(base_url=model.url)
        if wanted("kace commands"):
            yield from commands.timings(workspace, model.url)
        if wanted("kace serve, reviewers"):
            yield from crowd.timings(workspace, known)
    for name, limit, request, before in actions.actions(client, known):
        if wanted(name):
            yield timed(
                name,
                limit,
                request,
                before=before,
                max_runs=20 if limit == PAGE else 3,
                time_budget=2 * time_budget,
            )


def main(task, size, *arguments):
    os.environ["DJANGO_SETTINGS_MODULE"] = "kace_web.settings"
    prepare("serve")
    if task == "build":
        from benchmarks.workspace.building import build
        from benchmarks.workspace.sizes import SIZES

        build(SIZES[size])
    else:
        for timing in measure(arguments[0], size, arguments[1]):
            print(json.dumps(asdict(timing)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
