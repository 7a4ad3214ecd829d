import json
import os

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.urls import reverse

from cards import proposals, trees, versions
from cards.exchange import exports, imports
from cards.models import Tree
from solver.datasets import store
from solver.errors import InvalidInput
from tests.conftest import run_kace
from tests.exported_tree import ADA, EXPORT


def exported(version, **options):
    return json.loads(b"".join(exports.export_file(version, **options).chunks))


def test_another_installation_exports_the_same_bytes(version, client_for, tmp_path):
    download = client_for("viewer").get(reverse("version_export", args=[version.pk]))
    (tmp_path / "a.json").write_bytes(download.getvalue())
    elsewhere = {**os.environ, "KACE_HOME": str(tmp_path / "home"), "DATABASE_URL": ""}
    assert run_kace("tree", "import", tmp_path / "a.json", env=elsewhere).returncode == 0
    assert run_kace("tree", "export", "contest@1", "-o", tmp_path / "b.json", env=elsewhere).returncode == 0
    assert (tmp_path / "b.json").read_bytes() == (tmp_path / "a.json").read_bytes() == EXPORT.read_bytes()


def test_an_export_of_the_second_release_opens_whole(db):
    stored = EXPORT.with_name("export-0.2.json").read_bytes()
    assert exports.export_of(imports.import_tree(stored, ADA).version).to_bytes() == stored


def test_later_changes_and_reordered_provenance_leave_the_bytes_alone(version):
    versions.set_label(version, "prod", ADA)
    proposals.apply(version.tree, "deprecate", ADA, card=version.tree.cards.first())
    version.provenance = dict(reversed(version.provenance.items()))
    assert exports.export_of(version).to_bytes() == EXPORT.read_bytes()


def test_a_hand_edit_is_a_changed_tree_that_claims_no_approval_for_the_change(db):
    document = json.loads(EXPORT.read_bytes())
    document["cards"][0]["body"] = "Guess."
    document["cards"][3]["number"] = 9
    version, notice = imports.import_tree(json.dumps(document).encode(), ADA)
    assert "changed or added: 1, 9. Cards removed: 4." in notice == version.note
    assert version.snapshot_id != document["hash"]
    for frozen in (version, versions.freeze(version.tree, ADA)):
        approvers = {card["number"]: card["approved_by"] for card in exported(frozen)["provenance"]["cards"]}
        assert (approvers, frozen.approved_count) == ({1: "", 2: "ada", 3: "ada", 9: ""}, 2)


@pytest.mark.parametrize("provenance", [{"cards": 3}, {"cards": [{"number": 1, "approved_by_person": "no"}]}])
def test_damaged_provenance_imports_nothing(db, provenance):
    with pytest.raises(InvalidInput, match=r"provenance\.cards"):
        imports.import_tree(
            json.dumps(json.loads(EXPORT.read_bytes()) | {"provenance": provenance}).encode(), ADA
        )
    assert not Tree.objects.exists()


def test_source_problems_are_named_and_their_texts_come_only_on_request(db):
    dataset = store.add_problems(
        "old", [store.NewProblem("A private sum", "7", source_id="p1")], actor="ada"
    ).dataset
    tree = trees.create("t", ADA)
    imports.import_cards(
        tree, b"[G0]. Sums: Pair the terms.", "g.txt", ADA, learned_on=dataset.problems.all()
    )
    proposals.accept(tree.proposals.get(), ADA)
    version = versions.freeze(tree, ADA)
    plain = exported(version)
    source = {"dataset": "old", "source_id": "p1", "key": dataset.problems.get().pk}
    assert plain["provenance"]["imports"] == [{"source": "g.txt", "learned_on": [source]}]
    assert "private" not in json.dumps(plain)
    assert exported(version, with_problems=True)["problems"] == [source | {"text": "A private sum"}]
    copy = imports.import_tree(json.dumps(plain).encode(), ADA, name="copy").version
    assert exported(copy)["provenance"] == plain["provenance"]


def test_the_page_asks_for_another_name_and_keeps_the_one_typed(version, client_for):
    def send(role, name):
        file = SimpleUploadedFile("t.json", EXPORT.read_bytes())
        return client_for(role).post(reverse("tree_import"), {"file": file, "name": name})

    refused = send("reviewer", "contest").text
    assert "under another name" in refused and 'value="contest"' in refused
    assert send("viewer", "second").status_code == 403
    assert send("reviewer", "second").status_code == 302
    assert versions.resolve("second@1").snapshot_id == version.snapshot_id


def test_the_commands_create_freeze_label_fork_and_list(db, capsys, tmp_path):
    (tmp_path / "notes.md").write_text("# Parity\nLook at it.")
    for line in ("create a --domains x,y", "freeze a", "freeze a", "label a@1 prod", "fork a@prod b"):
        call_command("tree", *line.split())
    call_command("tree", "import-cards", "b", str(tmp_path / "notes.md"), "--domain", "y")
    capsys.readouterr()
    call_command("tree", "list", "--json")
    assert json.loads(capsys.readouterr().out) == [
        {"name": "a", "versions": 2, "labels": {"prod": 1}},
        {"name": "b", "versions": 1, "labels": {}},
    ]
    assert trees.find("b").proposals.get().domain_name == "y"
