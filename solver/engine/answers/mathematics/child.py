"""The program that `solver.engine.answers.mathematics.symbolic` starts: the rules of equality with algebra, under limits."""

import faulthandler
import json
import signal
import sys
from contextlib import suppress

from solver.engine.answers.mathematics.equality import Rules, Verdict
from solver.engine.answers.mathematics.symbolic import KILL_SECONDS

# Processor time, so that a busy machine reaches the same verdicts as an idle one.
WORK_SECONDS = 3
MEMORY_BYTES = 2**30


class OutOfTime(BaseException):
    """Not an Exception, since SymPy and Math-Verify swallow those."""


def main() -> None:
    try:
        from solver.engine.answers.mathematics import algebra
    except Exception as error:
        print(repr(error), flush=True)
        return
    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGVTALRM, _give_up)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    replies, sys.stdout = sys.stdout, sys.stderr
    print("ready", file=replies, flush=True)
    rules = Rules(algebra.compare)
    for request in sys.stdin:
        print(_decide(rules, *json.loads(request)).value, file=replies, flush=True)


def _decide(rules: Rules, answer: str, gold: str) -> Verdict:
    # This ends the process even in the middle of native code, and even if the parent is gone.
    faulthandler.dump_traceback_later(KILL_SECONDS, exit=True)
    try:
        _allow(WORK_SECONDS)
        return rules.compare(answer, gold)
    except OutOfTime:
        return Verdict.UNDECIDED
    finally:
        _allow(0)
        faulthandler.cancel_dump_traceback_later()


def _allow(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def _give_up(*_: object) -> None:
    raise OutOfTime


if __name__ == "__main__":
    main()
