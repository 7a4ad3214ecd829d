from django_typer.management import TyperCommand

ACTOR = "command line"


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
