"""Undo through the pages' own buttons, with a colleague working at the same time."""

import re

from django.urls import reverse

from cards import domains, proposals, trees
from learner.models import Round
from tests.cards.build import ADA, BOB, CURATOR, batch, card, draft, run, suggest
from tests.kace_web.pages.review.reading import HTMX, decide, text, titles


def listing(tree):
    return reverse("review_list", args=[tree.pk])


def decide_all(client, tree, made, decision, **data):
    return client.post(listing(tree), {"decision": decision, "id": [each.pk for each in made], **data})


def undo_button(client, tree):
    """Loads the list now, and returns a function that presses its Undo."""
    address = re.search(r'action="(/decisions/\d+/undo/)"', client.get(listing(tree)).text)[1]
    return lambda: client.post(address, headers=HTMX)


def queued(tree):
    rows = tree.proposals.filter(direct=False).order_by("pk")
    return [(each.state, each.domain_name) for each in rows]


def test_undo_takes_back_a_move_and_then_the_acceptance_before_it(tree, reviewer):
    first, *rest = (suggest(tree, name) for name in "ABC")
    decide_all(reviewer, tree, [first], "accept")
    decide_all(reviewer, tree, rest, "refile", place="HS|geometry")
    decide(reviewer, rest[0], "refile", place="MS|other")
    undo_button(reviewer, tree)()
    assert queued(tree) == [("accepted", "algebra"), ("pending", "geometry"), ("pending", "geometry")]
    assert "“B” is back in MS · algebra" in text(undo_button(reviewer, tree)())
    assert queued(tree) == [("accepted", "algebra"), ("pending", "algebra"), ("pending", "algebra")]
    undo_button(reviewer, tree)()
    assert titles(tree) == []
    assert "/undo/" not in reviewer.get(listing(tree)).text


def test_a_stale_undo_never_takes_back_a_colleagues_decision(tree, reviewer):
    made = [suggest(tree, name) for name in "ABC"]
    decide(reviewer, made[0], "accept")
    press = undo_button(reviewer, tree)
    proposals.undo(made[0], BOB)
    proposals.reject_many(tree, [each.pk for each in made], BOB, "Vague")
    refused = press()
    assert refused.status_code == 409
    assert "bob has already undone that decision" in text(refused) and "Undone." not in text(refused)
    assert tree.proposals.filter(state="rejected", rejection="Vague").count() == 3


def test_a_proposals_page_offers_to_undo_one_or_all(tree, reviewer):
    made = [suggest(tree, name) for name in "ABC"]
    step = proposals.reject_many(tree, [each.pk for each in made], BOB, "Vague").decision
    page = text(reviewer.get(reverse("proposal_detail", args=[made[1].pk])))
    assert "for this one" in page and "Undo all 3 that bob decided at once" in page
    address = reverse("decision_undo", args=[step.pk])
    reviewer.post(address, {"only": made[1].pk})
    assert [state for state, _ in queued(tree)] == ["rejected", "pending", "rejected"]
    reviewer.post(address)
    assert [state for state, _ in queued(tree)] == ["pending"] * 3


def test_undone_cards_flag_nothing(tree, reviewer):
    made = [suggest(tree, name) for name in "AABBC"]
    decide_all(reviewer, tree, made, "accept")
    undo_button(reviewer, tree)()
    assert len(reviewer.get(listing(tree), {"flag": "none"}).context["rows"]) == 5


def test_a_card_that_changed_since_stays_and_is_named(tree, reviewer):
    earlier, *made = (suggest(tree, name) for name in "ABCD")
    decide(reviewer, earlier, "accept")
    decide_all(reviewer, tree, made, "accept")
    proposals.relocate(tree.cards.get(current__title="C"), BOB, tier="HS", domain="algebra")
    assert "Card 3, “C”, has changed since" in text(undo_button(reviewer, tree)())
    assert titles(tree) == ["A", "C"]
    undo_button(reviewer, tree)()
    assert titles(tree) == ["C"]


def test_undo_keeps_the_rewrite_in_the_editor(tree, reviewer):
    decide(reviewer, suggest(tree, "Rough"), "edit", **vars(draft("Polished")))
    undone = undo_button(reviewer, tree)()
    assert "reviewer's rewrite, which was undone" in text(undone)
    assert (undone.context["draft"].title, undone.context["form"]["title"].value()) == ("Rough", "Polished")
    assert '<pre class="mb-0">Polished</pre>' in undone.text


def test_undoing_a_round_keeps_a_persons_text_and_happens_once(tree, reviewer):
    add, written = batch(tree), card(tree, "Written")
    taught, plain = (proposals.accept(suggest(tree, name, batch=add), ADA).card for name in "AB")
    proposals.merge(taught.latest, written.latest, both := draft("Both"), ADA)
    taught.refresh_from_db()
    moved = draft(**vars(both) | {"tier": "HS"})
    refine = batch(tree, "refine")
    proposals.accept(
        proposals.propose(tree, "relocate", CURATOR, card=taught, draft=moved, batch=refine), ADA
    )
    round_ = Round.objects.create(tree=tree, number=1, job=run().job, index=0, phase="done")

    def undo():
        return text(reviewer.post(reverse("tree_undo_round", args=[tree.pk]), {"round": 1}, follow=True))

    assert "card 2, “Both”" in undo()
    assert titles(tree) == ["Both"]
    assert "Undone</strong> by reviewer" in text(reviewer.get(reverse("round_detail", args=[round_.pk])))
    plain.refresh_from_db()
    proposals.apply(tree, "restore", BOB, card=plain)
    assert "Round 1 has nothing left to undo" in undo()
    assert titles(tree) == ["Both", "B"]


def test_a_proposal_reopens_in_the_domain_that_its_own_was_merged_into(tree, reviewer):
    decide(reviewer, suggest(tree, domain="geometry"), "accept")
    named = {domain.name: domain for domain in domains.current(tree)}
    domains.merge(named["geometry"], named["combinatorics"], BOB)
    assert undo_button(reviewer, tree)().context["form"]["domain"].value() == "combinatorics"
    assert (queued(tree), trees.working_tree(tree).cards) == ([("pending", "combinatorics")], ())
