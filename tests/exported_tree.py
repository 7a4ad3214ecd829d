import json
import select
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from django.db.backends.signals import connection_created

from cards.actors import Actor
from cards.exchange import imports
from kace_web.server.web import Server, listen
from learner.job_kinds import JOB_KINDS
from solver import endpoints
from solver.models import Endpoint
from solver.worker.runtime import Runtime

EXPORT = Path(__file__).parent / "fixtures" / "export-0.1.json"
ADA = Actor("ada")
HARD = "A hard one: how many divisors has 360?\nGive the count."


def until(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def work_through(job):
    worker = Runtime()
    try:
        worker.run_whole_job(job.pk, JOB_KINDS[job.kind].script).result(20)
    finally:
        worker.stop()
    job.refresh_from_db()
    assert job.state == "done", job.notice


class Model(ThreadingHTTPServer):
    """Answers 42, but a hard problem only with the divisor card. It can hold replies, and sees hang-ups."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.keys, self.held, self.hung_up = [], [], [], []
        self.status, self.holding, self.lock = 200, False, threading.Lock()

    def reply(self, prompt):
        if prompt.startswith("Name the domain"):
            return "number theory"
        if "unanswerable" in prompt:
            return "I cannot say."
        if "hard" not in prompt:
            return "So \\boxed{42}"
        return "By the card, \\boxed{24}" if "Count divisors" in prompt else f"\\boxed{{{len(self.bodies)}}}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        prompt = json.loads(body)["messages"][0]["content"]
        with model.lock:
            model.bodies.append(body)
            model.keys.append(self.headers["Authorization"])
            text = model.reply(prompt)
        model.held.append(self)
        while model.holding:
            if select.select([self.connection], [], [], 0.01)[0]:
                model.held.remove(self)
                return model.hung_up.append(self)
        model.held.remove(self)
        status = 400 if "enormous" in prompt else model.status
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        answer = {"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 10}}
        error = {"error": {"message": "maximum context length exceeded" if status == 400 else "Bad key"}}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer if status == 200 else error).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with Model() as model:
        threading.Thread(target=model.serve_forever, args=[0.01], daemon=True).start()
        yield model
        model.holding = False
        model.shutdown()


@pytest.fixture
def version(db):
    return imports.import_tree(EXPORT.read_bytes(), ADA).version


@pytest.fixture
def solver_endpoint(db, upstream):
    return endpoints.save(Endpoint(name="local", base_url=upstream.url, model="m"))


@pytest.fixture
def server(transactional_db, settings):
    """The address of the app under the server of `kace serve`, which /v1 and the playground need."""
    settings.ALLOWED_HOSTS = ["127.0.0.1"]
    listener, web, opened = listen("127.0.0.1", 0), Server(), set()

    def note(connection, **_):
        if threading.current_thread().name.startswith(("page", "v1", "requests")):
            connection.inc_thread_sharing()
            opened.add(connection)

    connection_created.connect(note)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    web.config.timeout_graceful_shutdown = 2
    loop = threading.Thread(target=web.run, args=[[listener]], daemon=True)
    loop.start()
    yield address
    web.should_exit = True
    loop.join()
    connection_created.disconnect(note)
    for connection in opened:
        connection.close()
