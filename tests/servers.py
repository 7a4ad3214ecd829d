"""Throwaway PostgreSQL, PgBouncer and Redis servers on loopback.

`python -m tests.servers COMMAND...` runs a command with TEST_DATABASE_URL naming such a PostgreSQL.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def postgres_program(name):
    """Debian keeps the server's programs off the path."""
    return str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name))


class Postgres:
    def __init__(self, durable=False):
        self.port = free_port()
        self.url = f"postgres://kace@127.0.0.1:{self.port}/postgres"
        self._options = f"-p {self.port} -h 127.0.0.1 -k ''" + ("" if durable else " -c fsync=off")

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="kace-postgres-")
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "--username=kace", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", self._options)

    def kill(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [postgres_program(program), "--pgdata", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


def _wait_for(port):
    for _ in range(200):
        if is_listening(port):
            return
        time.sleep(0.05)
    raise RuntimeError(f"No server started on port {port}")


PGBOUNCER = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"


@contextmanager
def pgbouncer(postgres):
    """Gives the URL of a PgBouncer with default settings, but for its address and login."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="kace-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=kace\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        )
        with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=postgres._user) as process:
            try:
                _wait_for(port)
                yield postgres.url.replace(str(postgres.port), str(port))
            finally:
                process.kill()


class Redis:
    def __init__(self, certificate=None, key=None):
        self.port = free_port()
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}/0"
        tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
        self._options = ["--port", *(["0", *tls, "--tls-port"] if certificate else []), str(self.port)]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", *self._options, "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _wait_for(self.port)

    def kill(self):
        self._process.kill()
        self._process.wait()


if __name__ == "__main__":
    with Postgres() as postgres:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "TEST_DATABASE_URL": postgres.url}))
