from pathlib import Path
from typing import Annotated

from django.template.defaultfilters import filesizeformat
from typer import Argument

from kace_web.management.base import KaceCommand
from kace_web.storage import backup


class Command(KaceCommand):
    help = "Write the whole workspace to one file. KACE may be running."

    def handle(self, file: Annotated[Path, Argument(help="A file that does not exist yet.")]) -> None:
        backup.write(file)
        print(f"Wrote {file}, {filesizeformat(file.stat().st_size)}.")
        print(
            f"The secret key is not in it, but in {backup.where_the_key_is()}. Keep a copy of that too: "
            "without it, endpoints' API keys and webhooks' secrets must be entered again."
        )
