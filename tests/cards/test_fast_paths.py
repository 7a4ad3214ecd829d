"""Each optimised code path gives the same result as the simple one."""

import random
from functools import partial

import pytest
from django.db import transaction

from cards import domains, proposals, trees, versions
from cards.checks import flagging
from cards.checks.budget import BudgetUsage
from cards.checks.similarity import BITS, overlap, similar_cards
from cards.checks.word_index import WordIndex
from cards.exchange import exports
from kace_web.rendering import evidence
from solver.datasets.editing import correct_answer
from tests.cards.build import ADA, card, draft, suggest, trace


def test_the_nearest_text_is_the_one_with_most_overlap():
    rng = random.Random(0)
    texts = {group: sum(1 << bit * 80 for bit in rng.sample(range(12), 5)) for group in range(1, 700)}
    known, earlier = WordIndex([], BITS), {}
    for group, bits in texts.items():
        best = max(earlier, key=lambda other: overlap(bits, earlier[other]), default=None)
        expected = best if best and overlap(bits, earlier[best]) >= 0.6 else None
        assert known.nearest(bits.to_bytes(BITS // 8), 0.6) == expected
        known.add(group, bits.to_bytes(BITS // 8))
        earlier[group] = bits


def test_the_cards_kept_in_memory_follow_changes_and_rollbacks(db):
    tree = trees.create("kept", ADA)
    add = partial(card, tree, body="Shared words.")
    first, second = add("First"), add("Second", tier="universal", domain="any")

    def check():
        content, usage = trees.working_tree(tree), BudgetUsage.of(tree)
        assert {block: usage.shown[block] for block in usage.blocks} == {
            block: sum(len(each.text) for each in content.cards if block.shows(each.tier, each.domain))
            for block in usage.blocks
        }
        similar = similar_cards(tree, first.latest, except_card=None, count=9)
        assert {each.revision.text for each in similar} == {each.text for each in content.cards}

    check()
    with transaction.atomic():
        add("Rolled back")
        check()
        transaction.set_rollback(True)
    add("Third", tier="HS")  # on SQLite, with the id that was rolled back
    check()
    proposals.apply(
        tree, "edit", ADA, card=first, draft=draft("First, moved", body="Shared.", domain="geometry")
    )
    proposals.apply(tree, "deprecate", ADA, card=second)
    domains.rename(tree.domains.get(name="geometry"), "shapes", ADA)
    check()


def test_the_budget_filter_finds_the_proposals_that_are_flagged(db):
    tree = trees.create("tight", ADA, budget=300)
    card(tree, body="x" * 150, tier="MS", domain="algebra")
    for tier, domain in (("MS", "algebra"), ("HS", "algebra"), ("universal", "any"), ("MS", "any")):
        for length in (10, 200, 400):
            suggest(tree, body="y" * length, tier=tier, domain=domain)
    flags = flagging.flags(tree.proposals.all(), BudgetUsage.of(tree))
    flagged = {pk for pk, own in flags.items() if any(flag.check == "budget" for flag in own)}
    pending, failing = tree.proposals.filter(state="pending"), flagging.failing(tree, "budget")
    assert len(flagged) == 7
    assert {each.pk for each in pending.filter(failing)} == flagged
    assert {each.pk for each in pending.exclude(failing)} == flags.keys() - flagged


@pytest.mark.parametrize("with_problems", [False, True])
def test_a_streamed_export_has_the_bytes_of_a_whole_one(db, with_problems):
    card(tree := trees.create("tree", ADA), "Viète", trace_ids=[trace().pk])
    version = versions.freeze(tree, ADA)
    streamed = b"".join(exports.export_file(version, with_problems=with_problems).chunks)
    assert streamed == exports.export_of(version, with_problems=with_problems).to_bytes()


def test_evidence_reads_the_verdicts_that_regrading_stored(db):
    wrong = trace(answers=("1", "2", "3", "3", "42"))
    correct_answer(wrong.problem, "2", actor="ada")
    wrong.refresh_from_db()
    assert [shown.correct for shown in evidence.evidence_of(wrong).attempts] == [
        False,
        True,
        False,
        False,
        False,
    ]
