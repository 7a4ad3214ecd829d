import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from kace_web.server.application import Application
from solver.datasets.imports.options import MAX_BYTES


def test_an_upload_past_the_limit_is_refused_before_any_of_it_is_read():
    sent, headers = [], [(b"content-length", b"%d" % (MAX_BYTES + 2_000_000))]

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/api/datasets/import/", "headers": headers}
    # In a thread, since a browser test may have left an event loop running in this one.
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, Application(on_shutdown=None)(scope, None, send)).result()
    assert sent[0]["status"] == 413
    assert "limit of 1,000 MB" in json.loads(sent[1]["body"])["detail"]
