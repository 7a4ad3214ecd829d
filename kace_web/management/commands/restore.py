from pathlib import Path
from typing import Annotated

from typer import Argument

from kace_web.management.base import KaceCommand
from kace_web.storage import backup
from kace_web.storage.restore import restore


class Command(KaceCommand):
    help = "Fill an empty workspace, on SQLite or PostgreSQL, from a backup of either."

    def handle(self, file: Annotated[Path, Argument(help="What `kace backup` wrote.")]) -> None:
        restored = restore(file)
        print(f"Restored {restored.rows:,} rows from {file}.")
        if restored.paused_jobs:
            print(f"Jobs that were running, and are now paused: {restored.paused_jobs}. See `kace job list`.")
        if restored.unreadable_secrets:
            print(
                f"API keys and webhook secrets that cannot be read: {restored.unreadable_secrets}. They need "
                f"the secret key of the first workspace, which was in {restored.secret_key_was_in}. "
                f"Put it in {backup.where_the_key_is()} here, or enter them again."
            )
