"""The child process that `symbolic.py` starts. It compares answers under time and memory limits."""

import faulthandler
import json
import signal
import sys
from contextlib import suppress

from solver.engine.answers.mathematics.equality import Rules
from solver.engine.answers.mathematics.symbolic import KILL_SECONDS
from solver.engine.answers.verdicts import Verdict

# CPU time rather than wall time, so that verdicts do not depend on the machine's load.
CPU_SECONDS = 3
MEMORY_BYTES = 2**30


class OutOfTime(BaseException):
    """The CPU limit was reached. A BaseException, because SymPy and Math-Verify catch every Exception."""


def main() -> None:
    try:
        from solver.engine.answers.mathematics import algebra
    except Exception as error:
        print(repr(error), flush=True)
        return
    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGVTALRM, _raise_out_of_time)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    to_parent, sys.stdout = sys.stdout, sys.stderr
    print("ready", file=to_parent, flush=True)
    rules = Rules(algebra.compare)
    for request in sys.stdin:
        print(_decide(rules, *json.loads(request)).value, file=to_parent, flush=True)


def _decide(rules: Rules, answer: str, gold: str) -> Verdict:
    # This ends the process even in the middle of native code, and even if the parent is gone.
    faulthandler.dump_traceback_later(KILL_SECONDS, exit=True)
    try:
        _set_cpu_timer(CPU_SECONDS)
        return rules.compare(answer, gold)
    except OutOfTime:
        return Verdict.UNDECIDED
    finally:
        _set_cpu_timer(0)
        faulthandler.cancel_dump_traceback_later()


def _set_cpu_timer(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def _raise_out_of_time(*_: object) -> None:
    raise OutOfTime


if __name__ == "__main__":
    main()
