import os
import signal
import sys
import threading
import warnings
from typing import Annotated

import typer
from celery.exceptions import SecurityWarning
from django.conf import settings

from kace_web.celery import app
from kace_web.management.base import KaceCommand


class Command(KaceCommand):
    help = "Start a worker. Any number may share one database, and SIGTERM stops one cleanly."

    def handle(self, child: Annotated[bool, typer.Option("--child", hidden=True)] = False) -> None:
        if child:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        else:
            print("The worker is starting. Ctrl-C stops it.", flush=True)
        # Celery warns about root because of pickle, and these messages are JSON.
        warnings.simplefilter("ignore", SecurityWarning)
        alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        named = [f"--hostname=kace-{os.getpid()}@%h", f"--loglevel={settings.KACE_LOG_LEVEL}"]
        app.worker_main(["--quiet", "worker", *named, *alone])


def _stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
