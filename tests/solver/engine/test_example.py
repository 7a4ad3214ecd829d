from solver.engine.export import read_export
from solver.engine.nearest import NearestCards
from tests.conftest import ROOT


def test_the_studys_tree_is_as_it_was_exported_and_finds_its_cards():
    export = read_export((ROOT / "examples" / "symptoms" / "tree.json").read_bytes())
    assert not export.edited
    assert NearestCards(export.cards).nearest("I keep sneezing, and my eyes are puffy.")[0].title == "allergy"
