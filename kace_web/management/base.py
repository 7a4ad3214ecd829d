import sys
from typing import Any

from django_typer.management import TyperCommand

ACTOR = "command line"
WRONG_USAGE = 2


class KaceCommand(TyperCommand):
    # System checks import every page, which doubles the time that a command takes to start.
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "verbosity",
        "skip_checks",
        "version",
        "settings",
        "pythonpath",
        "no_color",
        "force_color",
        "traceback",
        "show_locals",
        "hide_locals",
    }

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        # django-typer would bury a mistyped option under the whole help page.
        if hasattr(error, "format_message") and getattr(error, "exit_code", None) == WRONG_USAGE:
            self.stderr.write(f"Error: {error.format_message()} --help lists the options.")
            sys.exit(WRONG_USAGE)
        return super().__exit__(kind, error, traceback)
