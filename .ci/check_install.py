"""Installs the built wheel, and the git repository, into empty environments, and runs the app from each."""

import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
import venv
from http.cookiejar import CookieJar
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def check(requirement: str, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    pip = [folder / "venv/bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--constraint", ROOT / "requirements.txt", requirement], check=True)
    for command in ("serve", "demo"):
        environment = {**os.environ, "KACE_HOME": str(folder / "home")}
        arguments = [folder / "venv/bin/kace", command, "--port", "0"]
        server = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            browse(next(line.strip() for line in server.stdout if line.startswith("http://")))
        finally:
            server.terminate()
        assert server.wait(60) == 0
        print(f"kace {command} works from {requirement}")


def browse(link: str) -> None:
    base = "/".join(link.split("/")[:3])
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(CookieJar()))
    files = re.findall(r'"(/static/[^"]+)"', browser.open(link).read().decode())
    assert files, "the page names no static file"
    for file in files:
        assert browser.open(base + file).read()
    deadline = time.monotonic() + 60
    while b'"workers": 1' not in browser.open(f"{base}/healthz").read():
        assert time.monotonic() < deadline, "the worker did not start"
        time.sleep(0.2)


with tempfile.TemporaryDirectory() as scratch:
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", scratch, ROOT]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    check(str(next(Path(scratch).glob("*.whl"))), Path(scratch, "wheel"))
    check(f"git+{ROOT.as_uri()}", Path(scratch, "git"))
