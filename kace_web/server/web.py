"""uvicorn, its socket, and what the process needs in order to hold many clients."""

import socket
import sys

import uvicorn

from kace_web.server.application import IDLE_SECONDS, Application
from kace_web.v1 import serving
from solver.errors import InvalidInput

_GRACE_SECONDS = 20
_BACKLOG = 2048
_OPEN_FILES = 10_240  # the most that macOS allows


class Server(uvicorn.Server):
    def __init__(self) -> None:
        config = uvicorn.Config(
            Application(on_shutdown=serving.shut_down),
            interface="asgi3",
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            h11_max_incomplete_event_size=1 << 18,
            # Longer than clients keep an idle connection, or we would close one just as they reuse it.
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.tasks:
            print(
                f"Waiting up to {_GRACE_SECONDS} s for open requests. Ctrl-C again ends them.",
                file=sys.stderr,
            )
        await super().shutdown(sockets)
        if self.force_exit:  # uvicorn then skips this, and runs would wait for our leases to expire
            for task in self.server_state.tasks:
                task.cancel()
            await self.lifespan.shutdown()


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_room_for_a_crowd() -> None:
    # A page gives up the GIL for every row that it reads, and would wait 5 ms for it behind a busy loop.
    sys.setswitchinterval(0.0005)
    if sys.platform != "win32":
        import resource

        # Each client and each model call is an open file, and the usual limit is 1,024 or 256.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
