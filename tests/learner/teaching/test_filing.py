from cards import proposals, trees
from cards.exchange import imports
from learner.teaching import filing
from tests.exported_tree import ADA, work_through

CARDS = b"""title,body,tier
Open,Nothing is said about its place.,
Tiered,The file gives its tier.,MS
Moved,A reviewer moves it first.,
Rejected,A reviewer rejects it first.,
Baffling,The model cannot place it.,
"""


def reply(prompt):
    if not prompt.startswith("You file knowledge cards"):
        return "<counterexample>Fails for n = 2.</counterexample><same_as>none</same_as>"
    if "Baffling" in prompt:
        return "<tier>ES</tier>"
    return "<tier>hs</tier>\n<domain>**Number Theory**</domain>\n<type>an invariant</type>"


def test_a_model_fills_in_only_what_neither_the_file_nor_a_person_chose(
    transactional_db, solver_endpoint, upstream
):
    upstream.reply, tree = reply, trees.create("t", ADA)
    result = imports.import_cards(tree, CARDS, "cards.csv", ADA)
    job = filing.launch(result.batch, solver_endpoint, "ada", unfiled=result.unfiled, with_opinions=True)
    proposals.refile(tree.proposals.get(title="Moved"), tier="universal", domain="algebra", type="lemma")
    proposals.reject(tree.proposals.get(title="Rejected"), ADA, "No.")
    work_through(job)

    pending = tree.proposals.filter(state="pending")
    assert {each.title: (each.tier, each.domain_name, each.type) for each in pending} == {
        "Open": ("HS", "number theory", "invariant"),
        "Tiered": ("MS", "number theory", "invariant"),
        "Moved": ("HS", "algebra", "invariant"),
        "Baffling": ("universal", "any", "lemma"),
    }
    assert {each.faults["counterexample"] for each in pending} == {"Fails for n = 2."}
    assert tree.events.filter(text__startswith="suggested a place for 3 of 4").exists()
