import pytest

from cards import trees
from tests.cards.build import ADA


@pytest.fixture
def tree(db):
    return trees.create("aime", ADA, budget=1000)
