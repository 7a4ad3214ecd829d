import hashlib
import json

import pytest

from solver.engine.export import json_schema, read_export
from solver.engine.tree import Card, Policy, Tree
from solver.errors import InvalidInput
from tests.conftest import ROOT
from tests.exported_tree import EXPORT

TEXT = EXPORT.read_text(encoding="utf-8")
HASH = "46b17fe1f4e4e2cc2f3df7e5ff717c456611d122e391f50e38c192e3a38c2835"


def changed(**fields):
    return json.dumps(json.loads(TEXT) | fields)


def test_the_published_schema_is_current(client):
    published = json.loads((ROOT / "docs" / "export.schema.json").read_text())
    assert published == json_schema() == client.get("/export.schema.json").json()


def test_the_hash_is_what_the_schema_says():
    content = {name: json.loads(TEXT)[name] for name in ("cards", "domains", "policy", "prompts")}
    assert (
        hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        == HASH
    )


def test_a_field_added_later_changes_no_hash_until_it_is_used():
    class LaterPolicy(Policy):
        patience: int = 3

    class LaterCard(Card):
        tags: tuple[str, ...] = ()

    class LaterTree(Tree):
        policy: LaterPolicy
        cards: tuple[LaterCard, ...]
        language: str = "en"

    content = {name: json.loads(TEXT)[name] for name in ("cards", "domains", "policy", "prompts")}
    assert LaterTree(**content).hash == HASH
    assert LaterTree(**content).model_dump(mode="json") == content
    assert LaterTree(**content, language="fr").hash != HASH
    assert LaterTree(**content | {"policy": content["policy"] | {"patience": 4}}).hash != HASH


SAVED = {
    "as exported": TEXT.encode(),
    "BOM": TEXT.encode("utf-8-sig"),
    "PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": TEXT.encode("cp1252"),
    "sorted and escaped": json.dumps(json.loads(TEXT), sort_keys=True, indent="\t").encode(),
    "cards reordered": changed(cards=json.loads(TEXT)["cards"][::-1]).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_first_release_s_file_has_its_hash_however_it_was_saved(way):
    export = read_export(SAVED[way])
    assert (export.tree.hash, export.edited) == (HASH, False)


REFUSED = {
    "empty": "",
    "damaged, or is not JSON": TEXT[:900],
    "not an exported tree": "[]",
    "newer KACE": changed(format_version=3, cards="of a new kind"),
    r"cards\[0\].tier": TEXT.replace('"MS"', '"ES"'),
    "not a domain": changed(domains=["algebra"]),
    "same number": TEXT.replace('"number": 2', '"number": 1'),
    '"title" twice': TEXT.replace('"type": "lemma"', '"title": "x"'),
    "backslash twice, as in .*sqrt": TEXT.replace("Factor first", r"\sqrt"),
    "Card 1 holds a control character": TEXT.replace("Factor first", r"\frac12"),
    "NUL": changed(note="\x00"),
    "half a character": changed(name="\ud800"),
    "NaN": changed(provenance={"x": float("nan")}),
    "too deeply": "[" * 100_000,
    "no method": TEXT.replace('"kace",', '"magic",'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_damage_is_refused_with_its_cause(cause):
    with pytest.raises(InvalidInput, match=cause):
        read_export(REFUSED[cause].encode())
