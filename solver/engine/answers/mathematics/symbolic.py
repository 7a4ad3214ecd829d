"""A pool of child processes for symbolic comparison.

SymPy can use unbounded time and memory. A process can be killed when it does, and a thread cannot.
"""

import asyncio
import atexit
import json
import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

CHILDREN = 4
# A child normally stops at its own CPU limit. One that is stuck is killed after this long.
KILL_SECONDS = 15
_START_SECONDS = 120
_CACHE_SIZE = 50_000
_UNDECIDED = "undecided"

logger = logging.getLogger(__name__)


class Child:
    """A process that reads one pair per line and writes one verdict per line. It exits with its parent."""

    def __init__(self) -> None:
        # Multiprocessing would import the user's script again. A new session shields it from Ctrl-C.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "solver.engine.answers.mathematics.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            text=True,
            start_new_session=True,
        )
        if (greeting := self.ask("", _START_SECONDS)) != "ready":
            self.stop()
            raise ChildProcessError(greeting or "it exited with no output")

    def ask(self, request: str, seconds: float) -> str:
        """Sends a request and returns the response line, or "" if the child died or timed out."""
        assert self.process.stdin and self.process.stdout
        deadline = threading.Timer(seconds, self.process.kill)
        deadline.daemon = True
        # No thread can start during interpreter shutdown. The child's own limits still apply.
        with suppress(RuntimeError):
            deadline.start()
        try:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            return self.process.stdout.readline().strip()
        except OSError:
            return ""
        finally:
            deadline.cancel()

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError):
            self.process.communicate()


class Pool:
    """Starts a child only when all others are busy, and caches the verdict of each pair."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(CHILDREN, thread_name_prefix="algebra")
        self._lock = threading.Lock()
        self._verdicts: dict[tuple[str, str], Future[str]] = {}
        self.idle: list[Child] = []

    def submit(self, answer: str, gold: str) -> Future[str]:
        with self._lock:
            verdict = self._verdicts.get((answer, gold))
            if verdict is None:
                if len(self._verdicts) >= _CACHE_SIZE:
                    self._verdicts.clear()
                verdict = self._verdicts[answer, gold] = self._threads.submit(self._decide, answer, gold)
            return verdict

    def _decide(self, answer: str, gold: str) -> str:
        try:
            child = self._take()
        except OSError as error:
            logger.error("The process that compares formulas could not start: %s", error)
            with self._lock:
                self._verdicts.pop((answer, gold), None)
            return _UNDECIDED
        if verdict := child.ask(json.dumps([answer, gold]) + "\n", KILL_SECONDS):
            self.idle.append(child)
            return verdict
        child.stop()
        return _UNDECIDED

    def _take(self) -> Child:
        with suppress(IndexError):
            while (child := self.idle.pop()).process.poll() is not None:
                child.stop()
            return child
        return Child()

    def close(self) -> None:
        while self.idle:
            self.idle.pop().stop()


pool = Pool()
atexit.register(pool.close)
if hasattr(os, "register_at_fork"):
    # Reset the pool after a fork: its threads and child processes belong to the parent.
    os.register_at_fork(after_in_child=lambda: Pool.__init__(pool))


def compare(answer: str, gold: str) -> str:
    """Compares two answers in a child process, and returns the `Verdict`'s string value."""
    return pool.submit(answer, gold).result()


async def compare_async(answer: str, gold: str) -> str:
    verdict = pool.submit(answer, gold)
    # Shielded, because others may be waiting for the same pair.
    return verdict.result() if verdict.done() else await asyncio.shield(asyncio.wrap_future(verdict))
