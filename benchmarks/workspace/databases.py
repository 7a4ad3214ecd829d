"""Caches built workspaces. Each measurement works on a copy."""

import hashlib
import os
import shutil
from contextlib import contextmanager

import psycopg

from benchmarks.harness import ROOT, Workspace
from tests.servers import Postgres, postgres_program


def recipe():
    """The cache key, which changes when a cached workspace is out of date."""
    builders = [
        ROOT / f"benchmarks/workspace/{name}.py" for name in ("sizes", "prose", "solving", "building")
    ]
    files = sorted([*ROOT.glob("*/migrations/0*.py"), *builders])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Sqlite:
    installed = True

    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def workspace(self, name):
        return Workspace(self.folder / name)

    def create(self, name, like=None):
        self.drop(name)
        if like:
            shutil.copytree(self.folder / like, self.folder / name)
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.workspace(name)

    def drop(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)


class KeptPostgres(Postgres):
    """A PostgreSQL server whose data files are kept after it stops."""

    def __init__(self, folder):
        super().__init__(durable=True)
        self.kept = folder

    def __enter__(self):
        if not self.kept.exists():
            super().__enter__()
            self._run("pg_ctl", "stop")
            shutil.move(self._folder, self.kept)
        self._folder, self._user = str(self.kept), self.kept.owner() if os.geteuid() == 0 else None
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--mode=fast")


class Postgresql(Sqlite):
    """A workspace has a data folder here too, beside its database."""

    installed = bool(shutil.which(postgres_program("initdb")))

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.server = KeptPostgres(self.folder / "server").__enter__()
        return self

    def __exit__(self, *_):
        self.server.__exit__()

    def workspace(self, name):
        workspace = super().workspace(name)
        workspace.environment["DATABASE_URL"] = self.server.url.removesuffix("postgres") + name
        return workspace

    def create(self, name, like=None):
        workspace = super().create(name, like)
        self._execute(f"CREATE DATABASE {name} TEMPLATE {like or 'template1'} STRATEGY FILE_COPY")
        return workspace

    def drop(self, name):
        super().drop(name)
        self._execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def _execute(self, sql):
        with psycopg.connect(self.server.url, autocommit=True) as connection:
            connection.execute(sql)


DATABASES = {"sqlite": Sqlite, "postgresql": Postgresql}


@contextmanager
def copy_of(database, name):
    try:
        yield database.create("copy", like=name)
    finally:
        database.drop("copy")
