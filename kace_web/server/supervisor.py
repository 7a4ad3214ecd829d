"""Serves the pages, with the worker as a child process: in one process a busy worker slows every page."""

import gc
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib import import_module
from typing import Self

from django.conf import settings
from django.db import connection
from django.urls import reverse
from django.utils.module_loading import import_string

DEFAULT_PORT = 8000
_EVERY_INTERFACE = ("0.0.0.0", "::")


def public_url(host: str = "127.0.0.1", port: int = DEFAULT_PORT) -> str:
    host = "127.0.0.1" if host in _EVERY_INTERFACE else f"[{host}]" if ":" in host else host
    return settings.KACE_PUBLIC_URL or f"http://{host}:{port}"


def last_url() -> str:
    """Where links that commands print should point: the address that was served last."""
    served = settings.KACE_HOME / "address"
    return served.read_text() if served.exists() and not settings.KACE_PUBLIC_URL else public_url()


class ChildWorker:
    """Restarts the worker if it dies. It stops when its standard input closes, even if we are killed."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        self._start()
        threading.Thread(target=self._watch, name="supervisor", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._stopping.set()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=2)
                return
            print("Stopping the worker. Ctrl-C again gives up its replies in flight.", file=sys.stderr)
            self._process.wait()
        except KeyboardInterrupt:
            self._process.kill()

    def _start(self) -> None:
        # -P keeps a stray cards/ or solver.py in the current folder from shadowing ours.
        root = str(settings.PACKAGE.parent)
        code = f"import sys; sys.path.append({root!r}); from kace_web.cli import main; main()"
        command = [sys.executable, "-P", "-c", code, "worker", "--child"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def _watch(self) -> None:
        while not self._stopping.wait(1):
            with self._starting:
                if self._process.poll() is not None and not self._stopping.is_set():
                    print("The worker stopped, and is started again.", file=sys.stderr)
                    self._start()


def warm_up() -> None:
    """Imports now what a first request would wait for."""
    reverse("dashboard")
    import_module("cards.checks.word_index")
    import_string(settings.KACE_CELERY_APP).amqp  # noqa: B018
    gc.freeze()  # or each full collection walks every module, and stalls a request for 100 ms


def serve(host: str, port: int, greet: Callable[[str], None]) -> None:
    """`greet` gets the app's address once it is listening."""
    from kace_web.server import web  # here, since most commands import this module only for `last_url`

    if host not in _EVERY_INTERFACE:
        settings.ALLOWED_HOSTS.append(host)
    listener, server = web.listen(host, port), web.Server()
    url = public_url(host, listener.getsockname()[1])
    (settings.KACE_HOME / "address").write_text(url)
    web.make_room_for_a_crowd()
    warm_up()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    greet(url)
    sys.stdout.flush()
    connection.close()
    # Once it has stopped, uvicorn raises the signal that stopped it.
    with nullcontext() if settings.KACE_BROKER_URL else ChildWorker(), suppress(KeyboardInterrupt):
        server.run([listener])
