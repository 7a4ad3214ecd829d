from typing import Annotated

import typer
from django.conf import settings

from kace_web.accounts import links
from kace_web.management.base import KaceCommand
from kace_web.server.supervisor import DEFAULT_PORT, serve


class Command(KaceCommand):
    help = "Start the web app and, unless KACE_BROKER_URL is set, its worker."

    def handle(
        self,
        host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
        port: Annotated[int, typer.Option(min=0, max=65535)] = DEFAULT_PORT,
    ) -> None:
        serve(host, port, self._print_welcome)

    @staticmethod
    def _print_welcome(url: str) -> None:
        print(f"KACE is at {url}/, with its data in {settings.KACE_HOME}. Ctrl-C stops it.")
        if path := links.setup_path():
            print(f"\nCreate the admin with this one-time link:\n{url}{path}\n")
