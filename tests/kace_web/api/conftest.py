import pytest

from kace_web.accounts import tokens
from tests.kace_web.api.caller import CARD, Caller


@pytest.fixture
def caller_for(users):
    return lambda role: Caller(tokens.create_token(users[role]))


@pytest.fixture
def api(caller_for):
    return caller_for("admin")


@pytest.fixture
def tree(api):
    """Its address."""
    return f"trees/{api.post('trees/', name='maths')['id']}/"


@pytest.fixture
def card(api, tree):
    """Its address."""
    return f"cards/{api.post(tree + 'cards/', **CARD)['id']}/"
