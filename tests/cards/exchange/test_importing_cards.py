import io
import json
from dataclasses import astuple

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from openpyxl import Workbook

from cards import proposals, trees, versions
from cards.exchange import exports, imports
from cards.proposals import Draft
from solver.errors import InvalidInput
from tests.exported_tree import ADA

UNFILED = ("lemma", "universal", "any")
PARITY = ("Parity", "", "Look modulo 2.", *UNFILED)
FILES = {
    "ace.txt": (
        "## STRATEGIES\n[shr-00001] helpful=3 harmful=0 :: When stuck (as often): "
        "Try\n```\n## small cases\n```\n\n"
        "## VERIFICATION CHECKLIST\n[vc-00002] Check the units. Always.\n## OTHERS\n",
        [
            ("Try", "stuck (as often)", "Try\n```\n## small cases\n```", *UNFILED),
            ("Check the units", "", "Check the units. Always.", "verification", "universal", "any"),
        ],
    ),
    "grpo.txt": ("[G0]. Parity: Look modulo 2.", [PARITY]),
    "grpo.json": ('{"G0": "Parity: Look modulo 2."}', [PARITY]),
    "cheatsheet.txt": (
        "Version: 2\n<memory_item>\n<description>\nGeometry - Chords: Circles cross. "
        "(Reference: Q1)\n</description>\n"
        "<example>\n1. Use $a<b$.\n</example>\n** Count: 1\n\nGENERAL\n<memory_item>\n"
        "<description>Parity: Look modulo 2.</description></memory_item>",
        [("Geometry - Chords", "Circles cross.", "1. Use $a<b$.", "lemma", "universal", "geometry"), PARITY],
    ),
    "arcmemo.json": (
        '{"2020-I-1": [{"situation": "When bases differ.", "suggestion": "Change the base. Then solve."}]}',
        [("Change the base", "bases differ.", "Change the base. Then solve.", *UNFILED)],
    ),
    "lines.jsonl": (
        '{"title": "Parity", "body": "Look modulo 2."}\n{"name": "B", "content": "b", "tier": "hs"}\n',
        [PARITY, ("B", "", "b", "lemma", "HS", "any")],
    ),
    "sheet.csv": (
        "My cards\r\n\r\nTitle;Use when;Body;Domain\r\nCafé;sums;a, b;Number Theory\r\n",
        [("Café", "sums", "a, b", "lemma", "universal", "number theory")],
    ),
    "notes.md": (
        "# Notes\nMine.\n## Algebra\n### Vieta\n- **Use when:** roots\nTier: MS\n\n"
        "Sum them.\n#### Proof\nExpand.\n"
        "### Squares\nComplete\xa0them.",
        [
            ("Vieta", "roots", "Sum them.\n#### Proof\nExpand.", "lemma", "MS", "algebra"),
            ("Squares", "", "Complete them.", "lemma", "universal", "algebra"),
        ],
    ),
    "list.md": (
        "# Tips\n- **Parity**: Look modulo 2.\n- Scale $a: b$ first.",
        [PARITY, ("Scale $a: b$ first", "", "Scale $a: b$ first.", *UNFILED)],
    ),
}


@pytest.fixture
def tree(db):
    return trees.create("target", ADA)


def proposed(tree):
    return [astuple(Draft.of(proposal)) for proposal in tree.proposals.filter(state="pending").order_by("pk")]


@pytest.mark.parametrize("name", FILES)
def test_each_format_becomes_pending_proposals_once(tree, name):
    text, cards = FILES[name]
    assert not imports.import_cards(tree, text.encode(), name, ADA).warnings
    again = imports.import_cards(tree, text.encode("utf-16"), name, ADA)
    assert proposed(tree) == cards
    assert (again.already_there, tree.batches.count(), tree.cards.count()) == (len(cards), 1, 0)


@pytest.mark.parametrize("format", ["md", "csv", "json"])
def test_our_own_exports_come_back_as_the_same_cards(version, tree, format):
    for title, body in [
        ("=SUM(A1)", "Domain: $x > 0$\n## Not a section\n\\### nor this\n```\n# code\n```\n#### Deep"),
        ("# C#", "-1 is not\n[G0]. an experience, or a <memory_item>"),
    ]:
        proposals.apply(version.tree, "add", ADA, draft=Draft(title, "", body, "lemma", "MS", "algebra"))
    version = versions.freeze(version.tree, ADA, "A note\n### with a heading")
    file = exports.export_file(version, format)
    data = b"".join(file.chunks)
    assert not imports.import_cards(tree, data, file.name, ADA).warnings
    assert sorted(proposed(tree)) == sorted(
        astuple(Draft.of(card)) for card in versions.content_of(version).cards
    )
    assert format != "csv" or b'"\'=SUM(A1)"' in data


def test_a_workbook_is_a_table(tree):
    book, file = Workbook(), io.BytesIO()
    for row in (["My cards"], ["Title", "Body"], ["Parity", "Look modulo 2."]):
        book.active.append(row)
    book.save(file)
    imports.import_cards(tree, file.getvalue(), "cards.xlsx", ADA)
    assert proposed(tree) == [PARITY]


def test_what_cannot_be_used_is_reported(tree):
    result = imports.import_cards(tree, b"title,body,domain\nA,a,topology\nB,,\nC,c,d,e\n", "c.csv", ADA)
    assert proposed(tree) == [("A", "", "a", *UNFILED)]
    for words in (
        "Row 4 was left out",
        "Row 3 was left out. A card needs a body",
        "“topology” is not a domain",
    ):
        assert words in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "Just prose.", "holds no cards"),
        ("a.csv", "problem,answer\n1+1,2", "columns are: problem, answer"),
        ("a.json", r'[{"body": "\frac12"}]', "backslash twice"),
        ("a.json", '{"a": [1, null]}', "holds no cards"),
        pytest.param("a.md", "- tip\n" * 5001, "more than 5,000", id="many"),
    ],
)
def test_a_file_without_usable_cards_is_refused(tree, name, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        imports.import_cards(tree, text.encode(), name, ADA)
    assert not tree.batches.exists()


def test_queries_do_not_grow_with_the_cards(tree):
    def queries(numbers):
        with CaptureQueriesContext(connection) as captured:
            imports.import_cards(tree, json.dumps([f"Tip {n}" for n in numbers]).encode(), "t.json", ADA)
        return len(captured)

    assert queries(range(2)) == queries(range(2, 25))


def test_the_page_previews_without_storing_and_keeps_refused_text(tree, client_for):
    client, address = client_for("reviewer"), reverse("card_import", args=[tree.pk])
    place = {"tier": "HS", "domain": "algebra", "type": "lemma"}
    assert "Only my prose" in client.post(address, {**place, "text": "Only my prose"}).text
    preview = client.post(address, {**place, "text": "# <b>Parity\nLook."}, headers={"HX-Request": "true"})
    assert "&lt;b&gt;Parity" in preview.text and not proposed(tree)
    client.post(address, {**place, "file": SimpleUploadedFile("n.md", b"# Parity\nLook.")})
    assert proposed(tree) == [("Parity", "", "Look.", "lemma", "HS", "algebra")]


def test_rejected_cards_can_be_imported_again(tree):
    imports.import_cards(tree, b"- One\n- Two", "n.md", ADA)
    for _ in range(2):
        proposals.reject(tree.proposals.get(title="One", state="pending"), ADA, "By mistake.")
        again = imports.import_cards(tree, b"- One\n- Two", "n.md", ADA)
        assert (again.rejected_before, again.already_there) == (1, 1)
    assert [card[0] for card in proposed(tree)] == ["Two", "One"]


def test_the_preview_pages_through_all_cards_and_lists_what_is_unused(tree, client_for):
    client, address = client_for("reviewer"), reverse("card_import", args=[tree.pk])
    text = "My <intro>\n" + "".join(f"- Tip {number}.\n" for number in range(1, 13))
    form = {"tier": "HS", "domain": "algebra", "type": "lemma", "text": text}
    page = client.post(address, form | {"page": 2}, headers={"HX-Request": "true"}).text
    assert "Tip 12." in page and "Tip 10." not in page and "My &lt;intro&gt;" in page
    sent = client.post(address, form, headers={"HX-Request": "true", "HX-Trigger": "import"})
    assert "Line 1: “My &lt;intro&gt;”" in client.get(sent["HX-Redirect"]).text
    assert len(proposed(tree)) == 12


def test_the_api_and_the_command_list_what_is_unused(tree, client_for, tmp_path, capsys):
    file = tmp_path / "n.md"
    file.write_text("Mine.\n## Knots\nDomain: topology\nPull.")
    call_command("tree", "import-cards", "target", str(file), "--dry-run")
    assert "--create-domains adds topology.\nNot used: Line 1: Mine." in capsys.readouterr().err
    sent = {"file": SimpleUploadedFile("n.md", file.read_bytes()), "create_domains": "true"}
    reply = client_for("reviewer").post(f"/api/trees/{tree.pk}/import/", sent).json()
    assert (reply["unused"], reply["new_domains"]) == ([{"where": "Line 1", "text": "Mine."}], ["topology"])
    assert proposed(tree) == [("Knots", "", "Pull.", "lemma", "universal", "topology")]


@pytest.mark.parametrize("format", ["md", "csv"])
def test_an_export_of_cards_only_leads_from_the_tree_import_to_the_card_import(version, client_for, format):
    tree = trees.create("bare", ADA, domains=["misc"])
    data = b"".join(exports.export_file(version, format).chunks)
    page = client_for("reviewer").post(reverse("tree_import"), {"file": SimpleUploadedFile("a", data)}).text
    assert "carries cards only" in page and reverse("card_import", args=[tree.pk]) in page
    assert imports.import_cards(tree, data, "a", ADA, create_domains=True, dry_run=True).new_domains
    assert tree.domains.count() == 1
    imports.import_cards(tree, data, "a", ADA, create_domains=True)
    assert sorted(proposed(tree)) == sorted(astuple(Draft.of(c)) for c in versions.content_of(version).cards)
