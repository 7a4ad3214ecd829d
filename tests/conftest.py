import gc
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from django.db import connection, connections
from django.db.models.signals import post_migrate
from django.test import Client
from hypothesis import settings as hypothesis_settings

from kace_web.demo.workspace import generated_problems
from kace_web.models import Role, User
from learner.job_kinds import JOB_KINDS
from solver import endpoints
from solver.datasets.store import add_problems
from solver.models import Endpoint, Job
from tests.endpoint import ScriptedEndpoint

pytest_plugins = ["tests.exported_tree", "tests.problems"]

ROOT = Path(__file__).parent.parent
PASSWORD = "a long test password"

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis_settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(50_000)
    # Django would make these rows again after each transactional test, and KACE's roles use none of them.
    from django.contrib.contenttypes.management import create_contenttypes

    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)


def needs(program):
    """Where a program is missing its tests skip, except in CI."""
    path = shutil.which(program)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


@pytest.fixture
def users(db):
    return {role: User.objects.create_user(role, password=PASSWORD, role=role) for role in Role.values}


@pytest.fixture
def client_for(users):
    def logged_in(role):
        client = Client()
        client.force_login(users[role])
        return client

    return logged_in


@pytest.fixture
def shared_environment(transactional_db):
    """The environment in which another process uses the test's database."""
    database = connection.settings_dict
    if connection.vendor == "sqlite":
        url = f"sqlite:///{database['NAME']}"
    else:
        url = "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**database)
    return {**os.environ, "DATABASE_URL": url}


def run_kace(*arguments, env, stdin=None, timeout=120):
    command = [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]
    return subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, timeout=timeout)


@pytest.fixture
def kace(shared_environment):
    """Runs the real command, in a process of its own, on the test's database."""
    return lambda *arguments, **options: run_kace(*arguments, env=shared_environment, **options)


def until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


@pytest.fixture
def model():
    """The simulated model over HTTP, at `model.url`. See tests/endpoint.py for scripting it."""
    with ScriptedEndpoint() as endpoint:
        yield endpoint


@pytest.fixture
def endpoint(transactional_db, model):
    prices = {"input_price": 1, "output_price": 4}
    return endpoints.save(
        Endpoint(name="model", base_url=model.url, model="simulated", concurrency=32, **prices)
    )


@pytest.fixture
def demo_dataset(transactional_db):
    problems = generated_problems({"train": 30, "validation": 10, "test": 20})
    return add_problems("demo", problems, actor="tests").dataset


class ThreadWorker:
    """The real worker in this process, without Celery's delay. It takes every job that runs."""

    def __init__(self):
        from solver.worker.runtime import Runtime

        self.runtime = Runtime()
        self._jobs = {}
        self._stopping = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep)
        self._sweeper.start()

    def _sweep(self):
        while not self._stopping.wait(0.02):
            for pk, kind in Job.objects.filter(state="running").values_list("pk", "kind"):
                if not self._is_on(pk):
                    self._jobs[pk] = self.runtime.run_whole_job(pk, JOB_KINDS[kind].script)
        connection.close()

    def _is_on(self, pk):
        return pk in self._jobs and not self._jobs[pk].done()

    def wait(self, job):
        """Gives the job (or its id's) once it has stopped running and its last calls have ended."""
        pk = getattr(job, "pk", job)
        until(lambda: Job.objects.get(pk=pk).state != "running" and not self._is_on(pk))
        return Job.objects.get(pk=pk)

    def stop(self):
        if not self._stopping.is_set():
            self._stopping.set()
            self._sweeper.join()
            self.runtime.stop(grace=0)


@pytest.fixture
def worker(transactional_db, settings):
    settings.KACE_OUTAGE_SECONDS = 1
    running = ThreadWorker()
    yield running
    running.stop()


@pytest.fixture
def spawn(tmp_path):
    """Starts `kace` in the background. The process's `output()` is all that it has printed so far."""
    processes = []

    def start(*arguments, env):
        log = tmp_path / f"process-{len(processes)}.log"
        with log.open("w") as output:
            command = [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]
            process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        process.output = log.read_text
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        print(process.output())
        try:
            process.wait(30)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = needs("chromium")
    # Playwright keeps an event loop running in this thread, which Django would take for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        arguments = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)
        connections.close_all()


@pytest.fixture
def page(browser):
    """A tab whose test fails on any script error or breach of the content security policy."""
    errors = []
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.set_default_timeout(20_000)
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield tab
    assert not errors


@pytest.fixture
def log_in(client_for, page, settings):
    """Logs the tab in at a server's address."""

    def at(url, role):
        name = settings.SESSION_COOKIE_NAME
        page.context.add_cookies([{"name": name, "value": client_for(role).cookies[name].value, "url": url}])

    return at


@pytest.fixture
def page_for(live_server, log_in, page):
    """Logs the tab in. Its `visit(path)` opens a page of the live server."""

    def logged_in(role):
        log_in(live_server.url, role)
        page.visit = lambda path: page.goto(live_server.url + path)
        return page

    return logged_in
