from typing import Annotated

import typer
from django.conf import settings

from kace_web.accounts import links
from kace_web.demo.simulator.server import SimulatedEndpoint
from kace_web.demo.workspace import last_port, set_up_demo
from kace_web.management.base import KaceCommand
from kace_web.server.supervisor import DEFAULT_PORT, serve


class Command(KaceCommand):
    help = "Start a demo with a simulated model, in a separate data folder."

    def handle(self, port: Annotated[int, typer.Option(min=0, max=65535)] = DEFAULT_PORT) -> None:
        with SimulatedEndpoint(latency=0.15, port=last_port()) as model:

            def print_welcome(url: str) -> None:
                link = url + links.login_path(set_up_demo(model.url))
                print(f"The demo's data is in {settings.KACE_HOME}; delete that folder to start afresh.")
                print(
                    f"Its model is simulated, at {model.url}, and its scores say nothing about real models."
                )
                print(f"\nOpen the demo with this one-time link (each start prints a new one):\n{link}\n")

            serve("127.0.0.1", port, print_welcome)
