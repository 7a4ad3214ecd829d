from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from cards import proposals, trees
from cards.actors import Actor
from solver.errors import InvalidInput
from tests.cards.build import card, draft, suggest

pytestmark = pytest.mark.django_db(transaction=True)
PEOPLE = 8


def successes(action):
    start = Barrier(PEOPLE)

    def attempt(index):
        start.wait()
        try:
            return bool(action(index, Actor(f"person {index}")))
        except InvalidInput:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(PEOPLE) as pool:
        return sum(pool.map(attempt, range(PEOPLE)))


def test_people_accepting_at_once_cannot_pass_the_budget(tree):
    waiting = [suggest(tree, f"Card {index}", size=300) for index in range(PEOPLE)]
    assert successes(lambda index, actor: proposals.accept(waiting[index], actor)) == 3
    assert [each.number for each in trees.working_tree(tree).cards] == [1, 2, 3]


def test_one_of_many_edits_of_a_revision_wins(tree):
    base = card(tree).latest

    def edit(index, actor):
        own = tree.cards.get()
        return proposals.apply(tree, "edit", actor, card=own, base=base, draft=draft(actor.name))

    assert successes(edit) == 1
    assert base.card.revisions.count() == 2
