"""The `kace` command. It imports Django only for the commands that need it."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from importlib.metadata import version

from kace_web.server.home import data_home
from solver.errors import InvalidInput

HELP = """\
Usage: kace COMMAND [ARGS]...

Teach a frozen language model from its own mistakes, with people in charge of what it learns.

Run the app
  serve      Start the web app and, unless KACE_BROKER_URL is set, its worker
  demo       Try everything on a simulated model, with no key
  worker     Start one more worker

Set up
  user       Add users, set passwords, make API tokens
  endpoint   Add, list and test model endpoints
  dataset    Import, split and export problems
  grading    Show or change how a dataset is graded
  tree       Create, freeze, label, export and import trees
  key        Add, list and revoke the keys that programs ask with

Learn and measure
  learn      Run learning rounds on a tree
  eval       Measure a method or a version on a dataset
  compare    Compare methods and versions on the same problems
  effects    Measure which cards help and which hurt
  reproduce  Run every arm that the paper measures
  job        List, pause, resume, cancel and delete jobs

Keep the workspace
  backup     Write it all to one file, while KACE runs
  restore    Fill an empty workspace from a backup
  storage    See what takes the space, and get some back

Without a database
  solve      Solve one problem with an exported tree
  grade      Grade a file of answers

`kace COMMAND --help` explains one command. `kace help` lists Django's too (check, migrate, shell).
"""
WITHOUT_DJANGO = ("solve", "grade")
# These look at the code, or manage the database themselves.
WITHOUT_WORKSPACE = ("help", "makemigrations", "spectacular")


def main() -> None:
    # Imports make many objects and little garbage, and nothing needs collecting when the process ends.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if name in ("--help", "-h"):
            print(HELP, end="")
        elif name == "--version":
            print(version("kace"))
        elif name in WITHOUT_DJANGO:
            import_module(f"kace_web.offline.{name}").app(sys.argv[2:], prog_name=f"kace {name}")
        else:
            _run_with_django(name)
    except InvalidInput as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _run_with_django(name: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "kace_web.settings"
    if name == "demo":
        # The demo must never touch a real workspace, whatever the environment names.
        os.environ.update(KACE_HOME=str(data_home() / "demo"), KACE_DEMO="1")
        for setting in ("DATABASE_URL", "KACE_BROKER_URL", "KACE_PUBLIC_URL", "OPENAI_API_KEY"):
            os.environ.pop(setting, None)

    from django.core.management import execute_from_command_line

    from kace_web.server import workspace
    from solver.storage import faults

    if name not in WITHOUT_WORKSPACE and "--help" not in sys.argv:
        workspace.prepare(name)
    else:
        os.environ.setdefault("KACE_SECRET_KEY", "signs-nothing")
    try:
        execute_from_command_line(["kace", *sys.argv[1:]])
    except Exception as error:
        if cause := faults.cause_of(error):
            raise InvalidInput(f"{cause} Then run the command again.") from error
        raise
