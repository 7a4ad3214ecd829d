"""Databases as each release left them. Every later version must open them whole, so never make them anew."""

import gzip
import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.conftest import PASSWORD, ROOT, run_kace

TREE_HASH = "855c54db377c1df5fe57d09e3efbd966d83b937f8f51b9901a9ca900cc08bb74"
WAITING_JOB = 4
SECRETS = f"""
from kace_web.accounts.tokens import user_for_token
from solver.endpoints import connection
user = user_for_token("kace_rwWZOgqo7TY5W0ACfuMKJqwQ9Fr_MTJfU39nx5Q7J_A")
print(user.role, user.check_password("{PASSWORD}"), connection(Endpoint.objects.get()).api_key)
"""
LABEL = """
label = Label.objects.get()
print(label.deployment, label.pass_context, label.keep_text_days)
"""
UNDO = """
from cards import proposals
from cards.actors import Actor
accepted = Proposal.objects.filter(state="accepted", direct=False).latest("pk")
proposals.undo(accepted, Actor("ada"))
print(accepted.state, accepted.tree.settings_revisions.count())
"""
TRAFFIC = """
from kace_web.accounts.keys import for_secret
from solver.endpoints import connection
key = for_secret("kace_key_HFnrTQ_rltV26WW0rA0X6EdTLVhfm46ENqq_ZHf36Ro")
print(key.name, ServedRequest.objects.count(), connection(Endpoint.objects.get()).api_key)
print(Job.objects.get(pk=3).state, Proposal.objects.filter(state="pending", tree__name="second").count())
"""


def unpacked(release, folder):
    path = folder / "kace.sqlite3"
    path.write_bytes(gzip.decompress((ROOT / f"tests/fixtures/database-{release}.sqlite3.gz").read_bytes()))
    return path


@pytest.fixture
def database(tmp_path):
    return unpacked("0.1.0", tmp_path)


def kace(database, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    return run_kace(*arguments, env={**environment, "KACE_HOME": str(database.parent)})


def execute(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_its_versions_replies_secrets_and_waiting_round_all_work(database):
    assert json.loads(kace(database, "tree", "export", "tree@prod").stdout)["hash"] == TREE_HASH
    assert kace(database, "shell", "-v0", "-c", SECRETS).stdout.split() == ["admin", "True", "sk-fixture"]
    pinned = kace(database, "shell", "-v0", "-c", LABEL).stdout
    assert pinned == "tree@1 (solver model, method kace) False 0\n"
    # Nothing listens at the endpoint's address, so these can only finish on the stored replies.
    again = json.loads(
        kace(database, "eval", "demo", "--solver", "model", "--tree", "tree@1", "--json").stdout
    )
    assert (again["state"], again["traces"], again["calls_paid"]) == ("done", 5, 0)
    assert kace(database, "job", "resume", WAITING_JOB).returncode == 0
    assert kace(database, "shell", "-v0", "-c", UNDO).stdout.split() == ["pending", "1"]


def test_the_second_release_keeps_its_label_key_traffic_and_compressed_replies(tmp_path):
    database = unpacked("0.2.0", tmp_path)
    export = (ROOT / "tests/fixtures/export-0.2.json").read_text()
    assert kace(database, "tree", "export", "tree@prod").stdout == export
    found = kace(database, "shell", "-v0", "-c", TRAFFIC).stdout
    assert found.split() == ["shop", "1", "sk-fixture", "waiting", "14"]
    again = json.loads(
        kace(database, "eval", "demo", "--solver", "model", "--tree", "tree@1", "--json").stdout
    )
    assert (again["state"], again["traces"], again["calls_paid"]) == ("done", 18, 0)


def test_a_backup_is_made_before_migrating(database):
    execute(database, "DROP TABLE django_session")
    execute(database, "DELETE FROM django_migrations WHERE app = 'sessions'")
    assert kace(database, "job", "list").returncode == 0
    (backup,) = database.parent.glob("backup-*.sqlite3")
    assert execute(backup, "SELECT count(*) FROM solver_problem") == [(18,)]
    assert execute(database, "SELECT count(*) FROM django_session") == [(0,)]


def test_a_database_from_a_newer_version_is_refused(database):
    execute(database, "INSERT INTO django_migrations VALUES (999, 'cards', '9999_future', '2099-01-01')")
    assert "newer KACE" in kace(database, "job", "list").stderr
