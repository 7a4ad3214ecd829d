"""The algebra's child processes, seen from scripts that have no main guard."""

import os
import select
import signal
import subprocess
import sys

import pytest

from solver.engine.answers.mathematics import symbolic
from tests.conftest import ROOT

PREAMBLE = """
import asyncio, os, signal, sys
from solver.engine.answers.mathematics import symbolic
from solver.engine.answers import grade, grade_async
"""
ENDLESS = r"\prod_{k=1}^{10^{9}} (k^{k}+1)"


@pytest.fixture
def script(tmp_path):
    started = []

    def start(body):
        (tmp_path / "script.py").write_text(PREAMBLE + body)
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "script.py"]
        options = {"cwd": tmp_path, "env": environment, "text": True, "start_new_session": True}
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_numbers_need_neither_a_child_nor_a_thread(script):
    process = script("""
import threading
print(asyncio.run(grade_async("(1/2, 3)", "$(0.5, 3.0)$")).value)
print(len(symbolic.pool.idle), threading.active_count(), "sympy" in sys.modules)
""")
    assert process.stdout.read().split() == ["equal", "0", "1", "False"]


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="watches the child through a pidfd")
def test_a_child_outlives_ctrl_c_but_not_its_parent(script):
    process = script("""
signal.signal(signal.SIGINT, lambda *_: None)
print(grade("x+x", "2x").value)
child = symbolic.pool.idle[0].process.pid
os.killpg(0, signal.SIGINT)
print(grade("y+y", "2y").value, "sympy" in sys.modules, child == symbolic.pool.idle[0].process.pid)
print(child, flush=True)
signal.pause()
""")
    lines = [process.stdout.readline().strip() for _ in range(3)]
    assert lines[:2] == ["equal", "equal False True"]
    with os.fdopen(os.pidfd_open(int(lines[2]))) as child:
        process.send_signal(signal.SIGKILL)
        assert select.select([child], [], [], 30)[0]


@pytest.fixture
def pool():
    pool = symbolic.Pool()
    yield pool
    pool.close()


def test_an_endless_comparison_times_out_once_and_blocks_no_other(pool):
    hard = pool.submit(ENDLESS, r"\sqrt2")
    assert pool.submit("x+x", "2x").result() == "equal"
    assert not hard.done()
    assert hard.result() == "undecided"
    assert pool.submit(ENDLESS, r"\sqrt2") is hard
    assert pool.submit(r"\frac{2}{\sqrt2}", r"\sqrt2").result() == "equal"


def test_a_child_that_hangs_is_killed_and_replaced(monkeypatch):
    pool = symbolic.pool
    assert pool.submit("z+z", "2z").result() == "equal"
    stuck = pool.idle[-1].process
    stuck.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(symbolic, "KILL_SECONDS", 0.1)
        assert pool.submit("z+z+z", "3z").result() == "undecided"
    assert stuck.poll() is not None
    assert pool.submit("z+z+z+z", "4z").result() == "equal"


def test_a_failure_to_start_is_logged_and_not_cached(pool, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    first = pool.submit("x+x", "2x")
    assert first.result() == "undecided"
    assert "could not start" in caplog.text
    second = pool.submit("x+x", "2x")
    assert second is not first
    assert second.result() == "undecided"
