import pytest

from cards import trees
from tests.cards.build import ADA


@pytest.fixture
def tree(db):
    return trees.create("aime", ADA, budget=1000)


@pytest.fixture
def reviewer(client_for):
    return client_for("reviewer")
