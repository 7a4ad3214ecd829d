"""A long run on `kace serve`: how its time grows, the worker's memory, and how fast pages answer meanwhile.

python -m benchmarks.long_run [SIZE...]     (Linux)
"""

import json
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from http.cookiejar import CookieJar
from pathlib import Path

from benchmarks.harness import replay, workspace
from benchmarks.replay import synthetic_problem

LAUNCH = """
from django.urls import reverse
from kace_web.accounts import links, users
from tests.launching import *
from solver.models import *
job = evaluate(Dataset.objects.get(), Endpoint.objects.get())
print(links.login_path(users.create_user("ada", "admin")), reverse("job_detail", args=[job.pk]))
print(reverse("run_detail", args=[1]), reverse("dataset_detail", args=[1]), reverse("dashboard"))
"""


def measure(size):
    with workspace() as place, replay("--latency", 0.5) as endpoint:
        place.add_problems("load", map(synthetic_problem, range(size)))
        place.add_endpoint("replay", endpoint.url, 512)
        login, *pages = place.kace("shell", "--no-imports", "-c", LAUNCH).split()
        token = place.kace("user", "token", "ada").split()[-1]
        command = place.command("serve", "--port", 0)
        server = subprocess.Popen(command, env=place.environment, stdout=subprocess.PIPE, text=True)
        try:
            base = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(CookieJar()))
            browser.open(base + login).read()
            job = urllib.request.Request(f"{base}/api/jobs/1/", headers={"Authorization": f"Bearer {token}"})
            times = []
            while json.load(urllib.request.urlopen(job))["state"] == "running":
                for page in pages if endpoint.stats()["samples"] else ():
                    started = time.perf_counter()
                    browser.open(base + page).read()
                    times.append(1000 * (time.perf_counter() - started))
                time.sleep(1)
            children = "".join(
                path.read_text() for path in Path(f"/proc/{server.pid}/task").glob("*/children")
            )
            peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{children.split()[0]}/status").read_text())[1]
        finally:
            server.terminate()
            server.wait()
        counted = endpoint.stats()
    print(
        f"{size:,} problems: {counted['samples']:,} calls in {counted['seconds']:.1f} s "
        f"({counted['samples'] / counted['seconds']:.0f} a second), worker peak {int(peak) / 1024:.0f} MB, "
        f"pages p95 {statistics.quantiles(times, n=20)[-1]:.0f} ms and at most {max(times):.0f} ms"
    )


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (5000, 50_000)):
        measure(size)
