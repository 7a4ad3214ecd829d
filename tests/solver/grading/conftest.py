import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from solver.grading import webhook as webhooks
from tests.kace_web.api.conftest import api, caller_for  # noqa: F401


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.headers, body))
        said = self.server.script(json.loads(body))
        status, content = said if isinstance(said, tuple) else (200, json.dumps(said).encode())
        if status:
            self.send_response(status)
            self.send_header("Location", self.server.url)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(monkeypatch):
    """Its `script` takes the posted JSON, and returns JSON or a status with bytes. Status 0 hangs up."""
    monkeypatch.setattr(webhooks, "RETRY_DELAYS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.received = f"http://127.0.0.1:{server.server_port}/grade", []
        server.script = lambda body: {"pass": body["answer"] == body["reference"], "reason": "Compared."}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
