import pytest

from solver.engine.nearest import NearestCards
from solver.engine.policy import method_named, reading_of
from solver.engine.tree import Card, Prompts, Tree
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
        ("I cough, with blood in it.", [3]),
        ("Coughing at night.", [3, 2]),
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


def test_the_nearest_cards_follow_the_problem_and_a_reminder_follows_any_cards():
    tree, card = (
        Tree(prompts=Prompts(instructions="Do.", reminder="Mind.")),
        CARDS[0].model_copy(update={"title": "T"}),
    )
    nearest, playbook = (reading_of(name) for name in ("nearest", "playbook"))
    assert nearest.messages(tree, [card], "P")[0]["content"] == (
        "Do.\n\nProblem:\nP\n\nNotes that may help with this problem:\n- T: Not a rash.\n\nMind."
    )
    assert playbook.messages(tree, [card], "P")[0]["content"].endswith("Not a rash.\n\nProblem:\nP\n\nMind.")
    assert nearest.messages(tree, [], "P") == playbook.messages(
        Tree(prompts=Prompts(instructions="Do.")), [], "P"
    )
