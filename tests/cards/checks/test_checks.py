import json

import pytest

from cards import proposals
from cards.checks import flagging, latex
from cards.checks.flagging import Check
from cards.checks.similarity import similar_cards
from cards.exchange.imports import import_cards
from solver.models import Problem
from tests.cards.build import ADA, CURATOR, card, draft, problem, suggest, trace
from tests.cards.checks import katex_names
from tests.launching import flags_of

SHOELACE = (
    "The area of a simple polygon with known vertex coordinates is half the absolute value of the "
    "cyclic sum of cross products, taken with the vertices in order around the boundary."
)
WALK = "Every morning Aya goes for a long walk and stops at a coffee shop afterwards for 204 minutes or 365."


def failed(proposal):
    """The filter and the flags on the screen must agree."""
    shown = [flag.check for flag in flags_of(proposal)]
    itself = proposal.tree.proposals.filter(pk=proposal.pk)
    assert shown == [check for check in Check if itself.filter(flagging.failing(proposal.tree, check))]
    assert bool(shown) == itself.filter(flagging.failing(proposal.tree)).exists()
    return shown


def test_a_near_duplicate_of_an_active_deprecated_or_rejected_card(tree):
    first = suggest(tree, "Shoelace", body=SHOELACE)
    again = suggest(tree, "Shoelace formula", body=SHOELACE.replace("boundary", "edge"))
    assert (failed(again), list(flagging.same_proposals(again))) == ([], [first])
    proposals.reject(first, ADA, "Too well known")
    assert failed(again) == ["duplicate"]
    assert "ada rejected: Too well known" in flags_of(again)[0].reason
    proposals.undo(first, ADA)
    proposals.accept(first, ADA)
    assert "card 1 in MS · algebra" in flags_of(again)[0].reason
    assert similar_cards(tree, again, except_card=None)[0].revision.card == first.card
    proposals.apply(tree, "deprecate", ADA, card=first.card)
    assert "deprecated card 1" in flags_of(again)[0].reason
    assert failed(suggest(tree, "Pick", body="The area of a lattice polygon is $I + B/2 - 1$.")) == []


@pytest.mark.parametrize(
    ("answer", "body", "leaks"),
    [
        ("7", "When Aya goes for a long walk and stops at a coffee shop afterwards, add.", True),
        ("7", "Work modulo 7, since $10^6$ is 1 there.", False),
        ("7", "So the answer is $7$.", True),
        ("007", r"This gives $\boxed{7}$.", True),
        ("7", "The answer is 70 at most.", False),
        ("371", "The count comes to 371.", True),
        ("371", "The count is 3710, or 0.371 of all.", False),
        ("1234", "There are 1,234 of them.", True),
        ("180", "The angles add up to 180 degrees.", False),
        ("365", "A year has 365 days.", False),
        (r"\frac{25}{8}", r"The radius is $\dfrac{25}{8}$.", True),
        (r"\frac{1}{2}", r"The area is $\frac{1}{2} ab \sin C$.", False),
    ],
)
def test_leaks(tree, answer, body, leaks):
    evidence = trace(problem(WALK, answer), answers=("1", "1"))
    assert failed(suggest(tree, body=body, trace_ids=[evidence.pk])) == ["leak"] * leaks


def test_among_the_problems_of_an_import_a_mere_number_is_no_leak(tree):
    sources = Problem.objects.filter(pk=problem(WALK, "371").pk)
    bodies = {"A": "371 is 7 times 53.", "B": "The answer is 371.", "C": WALK}
    file = json.dumps([{"title": title, "body": body} for title, body in bodies.items()])
    import_cards(tree, file.encode(), "cards.json", ADA, learned_on=sources)
    assert [failed(each) for each in tree.proposals.order_by("pk")] == [[], ["leak"], ["leak"]]


def test_too_long_over_budget_and_stale(tree):
    assert failed(suggest(tree, "Long", size=2001)) == ["long", "budget"]
    target = card(tree, size=900)
    edit = proposals.propose(tree, "edit", CURATOR, card=target, draft=draft(size=1000))
    assert failed(edit) == []
    proposals.apply(tree, "edit", ADA, card=target, draft=draft(size=800))
    assert failed(edit) == ["stale"]


def test_proposals_that_say_the_same_are_grouped_and_one_is_kept(tree):
    first, second, third = (suggest(tree, name) for name in "ABC")
    for one, other in ((third, second), (second, first)):
        flagging.record_opinion(one, model="m", counterexample="", same_card=None, same_proposal=other)
    assert [failed(each) for each in (first, second, third)] == [[], ["same"], ["same"]]
    proposals.accept(second, ADA, reject_same=True)
    assert list(tree.proposals.order_by("pk").values_list("state", flat=True)) == [
        "rejected",
        "accepted",
        "rejected",
    ]
    proposals.undo(second, ADA)
    assert tree.proposals.filter(state="pending").count() == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r"$\left(\frac{a}{b}\right)^2 \le \{x\}$ costs $5 and $10", ""),
        (r"\begin{eqnarray*} a &=& b \\ c &=& d \end{eqnarray*} and `\foo{`", ""),
        (r"$\frac{a}{b$", "never closed"),
        (r"$\left( a$", "never closed"),
        (r"$a}$", "closes nothing"),
        (r"$x^$", "nothing after it"),
        (r"$\fraction{a}{b}$", r"Unknown command \fraction"),
        (r"\[\begin{tikzpicture}\end{tikzpicture}\]", "Unknown environment"),
        (r"Let \(x = 1.", "no partner"),
        ("Let $x be odd.", "no partner"),
        (r"It is \frac{1}{2}.", "outside a formula"),
        ("$\frac{1}{2}$", r"“\frac” may have lost"),
        ("$2 \times 3$", r"“\times” may have lost"),
    ],
)
def test_latex_that_will_not_render(text, cause):
    assert cause in latex.fault(text) if cause else latex.fault(text) == ""


def test_the_known_commands_are_those_of_the_pages():
    assert latex.known_names() == katex_names.names(), katex_names.__doc__
