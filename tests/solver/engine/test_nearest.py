import pytest

from solver.engine.nearest import NearestCards
from solver.engine.policy import method_named
from solver.engine.tree import Card
from solver.errors import InvalidInput

USES = [
    "An itchy rash.",
    "Coughing and wheezing.",
    "Coughing up blood.",
    "三角形的面积",
    "Stiff joints.",
    "Sneezing.",
]
CARDS = [
    Card(number=number, title="", use_when=use, body="Not a rash.", type="rule", tier="MS", domain="any")
    for number, use in enumerate(USES, 1)
]


@pytest.mark.parametrize(
    ("problem", "numbers"),
    [
        ("My arms ITCH.", [1]),
        ("I cough, with blood in it.", [3, 2]),
        ("求这个三角形的高", [4]),
        ("12 + 5", []),
    ],
)
def test_the_nearest_cards_share_parts_of_words_with_the_problem(problem, numbers):
    assert [card.number for card in NearestCards(CARDS).nearest(problem)] == numbers


@pytest.mark.parametrize(
    ("name", "attempts", "reads_at_first"),
    [("auto", 10, False), ("lean-3", 3, False), ("auto-playbook-lean", 5, True), ("nearest-single", 1, True)],
)
def test_a_method_names_its_reading_and_its_attempts(name, attempts, reads_at_first):
    method = method_named(name)
    assert (sum(stage.attempts for stage in method.stages), not method.reading.by_tier) == (
        attempts,
        reads_at_first,
    )


@pytest.mark.parametrize("name", ["kace-single", "auto-single", "auto-auto", "auto-", "nearest-lean-1"])
def test_a_method_that_would_read_no_card_or_does_not_exist_is_refused(name):
    with pytest.raises(InvalidInput, match="no method"):
        method_named(name)
