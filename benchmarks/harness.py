"""A throwaway workspace and a replay endpoint, for benchmarks that drive the real commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.servers import free_port

ROOT = Path(__file__).resolve().parent.parent


class Workspace:
    def __init__(self, folder):
        self.folder = Path(folder)
        unset = ("DATABASE_URL", "KACE_BROKER_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL")
        self.environment = {name: value for name, value in os.environ.items() if name not in unset}
        self.environment["KACE_HOME"] = str(self.folder / "home")

    def command(self, *arguments):
        return [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]

    def kace(self, *arguments):
        done = subprocess.run(self.command(*arguments), env=self.environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"kace {' '.join(map(str, arguments))} failed:\n{done.stderr}")
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def add_problems(self, name, rows, split="test"):
        path = self.folder / f"{name}-{split}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.kace("dataset", "import", path, "--name", name, "--split", split)
        return path

    def add_endpoint(self, name, url, concurrency, *more):
        self.kace(
            "endpoint", "add", name, "--base-url", url, "--model", name, "--concurrency", concurrency, *more
        )


@contextmanager
def workspace():
    with tempfile.TemporaryDirectory(prefix="kace-bench-") as folder:
        yield Workspace(folder)


class Replay:
    def __init__(self, port):
        self.root = f"http://127.0.0.1:{port}"
        self.url = f"{self.root}/v1"

    def stats(self):
        return json.load(urllib.request.urlopen(f"{self.root}/stats"))

    def rewind(self):
        urllib.request.urlopen(f"{self.root}/reset", b"").close()


@contextmanager
def replay(*options):
    endpoint = Replay(port := free_port())
    command = [sys.executable, "-m", "benchmarks.replay", "--port", port, *options]
    process = subprocess.Popen(list(map(str, command)), cwd=ROOT, stdout=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError):
                endpoint.stats()
                break
            time.sleep(0.05)
        yield endpoint
    finally:
        process.kill()
        process.wait()
