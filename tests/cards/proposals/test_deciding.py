from dataclasses import replace

import pytest

from cards import proposals, trees
from cards.checks import flagging
from cards.checks.budget import OverBudget, room
from cards.models import Revision
from cards.proposals import Draft, ProposalInput
from solver.engine.reading import Block
from solver.errors import Conflict, InvalidInput
from tests.cards.build import ADA, BOB, CURATOR, IMPORT, TEACHER, batch, card, draft, suggest, taught_card
from tests.launching import flags_of


def titles(tree):
    return [each.title for each in trees.working_tree(tree).cards]


def change(target, actor=CURATOR, action="edit", batch=None, **fields):
    wanted = replace(Draft.of(target.latest), **fields)
    return proposals.propose(target.tree, action, actor, card=target, draft=wanted, batch=batch)


def test_the_solver_reads_a_proposal_only_once_it_is_accepted(tree):
    proposal = suggest(tree)
    assert titles(tree) == []
    revision = proposals.accept(proposal, ADA)
    assert titles(tree) == ["Vieta"]
    assert (revision.proposal.author, revision.accepted_by, proposal.card.number) == ("big-model", "ada", 1)


def test_a_double_click_applies_once_and_a_second_person_is_told(tree):
    proposal = suggest(tree)
    assert proposals.accept(proposal, ADA) == proposals.accept(proposal, ADA)
    with pytest.raises(Conflict, match="ada has already accepted"):
        proposals.reject(proposal, BOB, "No")
    with pytest.raises(Conflict):
        proposals.accept(proposal, ADA, draft=draft("Other words"))
    target, base = proposal.card, proposal.card.latest
    for _ in range(2):
        proposals.apply(tree, "edit", ADA, card=target, base=base, draft=draft("New"))
    assert Revision.objects.count() == 2


def test_editing_before_accepting_keeps_what_was_proposed(tree):
    proposal = suggest(tree)
    revision = proposals.accept(proposal, ADA, draft=draft("Better", tier="HS"))
    assert (proposal.title, revision.title, revision.tier, revision.amended) == (
        "Vieta",
        "Better",
        "HS",
        True,
    )


def test_a_known_origin_key_makes_no_second_proposal(tree):
    first = proposals.propose(tree, "add", TEACHER, draft=draft(), origin_key="k")
    assert proposals.propose(tree, "add", TEACHER, draft=draft("Other"), origin_key="k") == first
    many = proposals.propose_many(
        tree, [ProposalInput(draft=draft(key), origin_key=key) for key in "kll"], IMPORT
    )
    assert (many[0], many[1], tree.proposals.count()) == (first, many[2], 2)


def test_refine_cannot_add(tree):
    with pytest.raises(InvalidInput, match="never adds"):
        suggest(tree, batch=batch(tree, "refine"))
    with pytest.raises(InvalidInput, match="never adds"):
        proposals.propose(tree, "add", CURATOR, draft=draft())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"body": " "}, "needs a body"),
        ({"tier": "ES"}, "not a tier"),
        ({"type": "hint"}, "not a type"),
        ({"domain": "topology"}, "not a domain"),
        ({"body": "x" * 50_001}, "limit is 50,000"),
    ],
)
def test_a_bad_draft_is_refused_with_its_cause(tree, fields, message):
    with pytest.raises(InvalidInput, match=message):
        suggest(tree, **fields)


def test_the_later_of_two_edits_is_a_conflict_and_leaves_nothing_behind(tree):
    target = card(tree)
    base = target.latest
    proposals.apply(tree, "edit", ADA, card=target, base=base, draft=draft("Ada's"))
    with pytest.raises(Conflict, match="ada changed card 1"):
        proposals.apply(tree, "edit", BOB, card=target, base=base, draft=draft("Bob's"))
    assert (titles(tree), tree.proposals.count()) == (["Ada's"], 2)


def test_a_stale_move_needs_a_second_look_and_keeps_the_edit_between(tree):
    target = card(tree)
    move = change(target, action="relocate", tier="HS")
    edited = proposals.apply(tree, "edit", BOB, card=target, draft=draft("Bob's"))
    with pytest.raises(Conflict):
        proposals.accept(move, ADA)
    moved = proposals.accept(move, ADA, seen=edited)
    assert (moved.title, moved.tier) == ("Bob's", "HS")


def test_the_budget_holds_in_every_block_that_shows_a_card(tree):
    card(tree, "Big", size=900, tier="HS", domain="geometry")
    content = trees.working_tree(tree)
    places = [("HS", "geometry"), ("MS", "geometry"), ("universal", "geometry"), ("HS", "any")]
    assert [room(content, Block(*place)) for place in places] == [100, 1000, 100, 100]
    with pytest.raises(OverBudget, match="HS · geometry would show 1,001"):
        card(tree, "Everywhere", size=101, tier="universal", domain="any")
    card(tree, "Everywhere", size=100, tier="universal", domain="any")


def test_a_block_over_its_budget_may_shrink(tree):
    big = card(tree, size=900)
    trees.configure(tree, ADA, name="aime", description="", budget=100, trust_labels=False, instructions=None)
    assert proposals.apply(tree, "edit", ADA, card=big, draft=draft(size=800)).size == 800


def test_accepting_in_place_of_a_card_fits_and_is_undone_whole(tree):
    old, proposal = card(tree, "Old", size=900), suggest(tree, "New", size=900)
    proposals.accept(proposal, ADA, in_place_of=old)
    assert titles(tree) == ["New"]
    proposals.undo(proposal, ADA)
    assert (titles(tree), proposal.state, flags_of(proposal)[0].check) == (
        ["Old"],
        "pending",
        "budget",
    )
    assert proposals.accept(proposal, ADA, in_place_of=old).card.number == 2


def test_undo_goes_back_decision_by_decision(tree):
    target = card(tree)
    first, rival, rejected = change(target, title="One"), change(target, title="Rival"), suggest(tree, "No")
    proposals.accept(first, ADA)
    target.refresh_from_db()
    proposals.accept(change(target, title="Two"), ADA)
    proposals.reject(rejected, ADA, "False")
    seen = []
    while last := proposals.last_decision(tree, ADA):
        proposals.undo_decision(last, ADA)
        with pytest.raises(Conflict, match="ada has already undone"):
            proposals.undo_decision(last, ADA)
        seen += titles(tree)
    assert seen == ["Two", "One", "Vieta"]
    assert flags_of(first) == flags_of(rival) == []
    assert target.revisions.count() == 5


def test_undo_never_discards_a_later_edit(tree):
    proposal = suggest(tree)
    proposals.accept(proposal, ADA)
    proposals.apply(tree, "edit", BOB, card=proposal.card, draft=draft("Bob's"))
    with pytest.raises(Conflict, match="changed since"):
        proposals.undo(proposal, ADA)
    assert titles(tree) == ["Bob's"]


def test_a_bulk_accept_takes_what_fits_and_says_why_not(tree):
    target = card(tree, size=100)
    asked = [suggest(tree, name, size=400) for name in "ABC"] + [change(target, title=name) for name in "DE"]
    outcome = proposals.accept_many(tree, [each.pk for each in asked], ADA)
    assert titles(tree) == ["D", "A", "B"]
    assert "over its budget" in outcome.refused[asked[2].pk]
    assert "changed card 1" in outcome.refused[asked[4].pk]
    proposals.undo(asked[0], ADA)
    assert titles(tree) == ["Vieta"]


def test_undoing_a_round_spares_what_people_changed_since(tree):
    older, replaced = card(tree, "Older"), card(tree, "Replaced")
    add, refine = batch(tree), batch(tree, "refine")
    proposals.accept(suggest(tree, "Added", batch=add), ADA, in_place_of=replaced)
    kept = taught_card(tree, "Kept", batch=add)
    proposals.accept(change(older, batch=refine, title="Reworded"), ADA)
    proposals.apply(tree, "edit", BOB, card=kept, draft=draft("Bob's"))
    result = proposals.undo_round(tree, 1, ADA)
    assert (sorted(result.undone), result.kept) == ([1, 2, 3], [4])
    assert titles(tree) == ["Older", "Replaced", "Bob's"]
    assert proposals.undo_round(tree, 1, ADA).undone == []


def test_merge_and_revert_write_new_revisions(tree):
    one, other = card(tree, "One", size=500), card(tree, "Other", size=500)
    first = one.latest
    proposals.merge(first, other.latest, draft("Both", size=900), ADA)
    assert titles(tree) == ["Both"]
    assert proposals.revert(first, ADA).number == 3
    assert titles(tree) == ["One"]


def test_autopilot_accepts_only_what_passes_every_check(tree):
    add = batch(tree)
    good, twin, false, harmful, same = (suggest(tree, name, batch=add) for name in "AABCD")
    suggest(tree, "Broken", body=r"$\frac{1}{2$", batch=add)
    suggest(tree, "Huge", size=1001, batch=add)
    flagging.record_opinion(false, model="m", counterexample="n = 4", same_card=None, same_proposal=None)
    flagging.record_opinion(good, model="m", counterexample="", same_card=None, same_proposal=same)
    flagging.record_harm(harmful, "Broke 9 of 10")
    assert (proposals.autopilot(add), proposals.autopilot(add), titles(tree)) == (1, 0, ["A"])
    assert Revision.objects.get().accepter_kind == "autopilot"
    assert flags_of(twin)[0].check == "duplicate"
    flagging.record_harm(harmful, "")
    proposals.undo(good, ADA)
    assert (proposals.autopilot(add), titles(tree)) == (1, ["C"])


def test_autopilot_never_overrides_a_person(tree):
    written, taught, refine = card(tree, "Written"), taught_card(tree, "Taught"), batch(tree, "refine")
    amended = proposals.accept(suggest(tree, "Rough"), ADA, draft=draft("Amended")).card
    for target in (written, taught, amended):
        change(target, action="deprecate", batch=refine)
    assert (proposals.autopilot(refine), titles(tree)) == (1, ["Written", "Amended"])
