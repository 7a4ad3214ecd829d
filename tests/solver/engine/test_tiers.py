import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver.engine.domains import read_domain
from solver.engine.llm.calls import Completion
from solver.engine.policy import method_named
from solver.engine.solve import Solver
from solver.engine.tree import DOMAIN_PRESETS, Card, Policy, Tree
from solver.errors import InvalidInput


def card(number, tier, domain):
    return Card(
        number=number,
        title=f"[{tier} {domain}]",
        use_when="",
        body="b",
        type="lemma",
        tier=tier,
        domain=domain,
    )


PLACES = [(tier, domain) for tier in ("MS", "HS", "universal") for domain in ("algebra", "geometry", "any")]
FULL = Tree(cards=tuple(card(number, *place) for number, place in enumerate(PLACES, 1)))
NO_AGREEMENT = "1 2 3 4 5 6 7 8 9 10"


def solve(answers, method="tiered", tree=None, sizes=None, domain="geometry", subject="", order=None):
    """An answer of "-" is a reply with none, and one that ends in "…" was cut off."""
    answers, requests = answers.split(), []

    async def ask(request):
        requests.append(request)
        if request.purpose == "classify":
            return Completion(domain)
        for _ in range(order[request.attempt] if order else 0):
            await asyncio.sleep(0)
        answer = answers[request.attempt]
        text = "I give up." if answer == "-" else f"\\boxed{{{answer.rstrip('…')}}}"
        size = sizes[request.attempt] if sizes else 10
        return Completion(text, "length" if answer.endswith("…") else "stop", output_tokens=size)

    solver = Solver(tree or Tree(), method_named(method))
    return asyncio.run(solver.solve("The problem.", ask, subject=subject)), requests


@pytest.mark.parametrize(
    ("method", "answers", "tier", "answer"),
    [
        ("tiered", "7 7", "ES", "7"),
        ("tiered", "0.5 \\frac12", "ES", "0.5"),
        ("tiered", "1 2 3 4 4", "MS", "4"),
        ("tiered", "1 2 1 3 4 5 6 6 7 8", "HS", "6"),  # an ES vote does not count at MS
        ("tiered", "1 2 3 4 5 6 6 7 7 7", "HS", "7"),
        ("tiered", "7 2 3 4 5 6 6 7 7 8", "fallback", "7"),  # 2-2-1 is a tie
        ("tiered", "1 2 3 4 5 5 6 7 8 9", "fallback", "5"),  # an MS vote does not count at HS
        ("tiered", "- - - - - - - - - -", "fallback", None),
        ("tiered", "- - - - 3 - - - - -", "fallback", "3"),
        ("tiered", "7… 7… 1 1 2", "MS", "1"),
        ("single", "4", "", "4"),
        ("best-of-5", "1 1 2 2 2", "", "2"),
        ("lean", "7 7", "ES", "7"),
        ("lean", "1 2 1", "MS", "1"),
        ("lean", "1 2 3 4 5", "fallback", "1"),
        ("lean-10", "1 2 3 4 5 6 3", "HS", "3"),
    ],
)
def test_a_method_exits_where_its_gate_says_and_draws_no_more(method, answers, tier, answer):
    solution, requests = solve(answers, method)
    assert (solution.tier, solution.answer) == (tier, answer)
    assert [request.attempt for request in requests] == list(range(len(answers.split())))


def test_a_tie_goes_to_the_shortest_attempt_then_the_earliest():
    assert solve("1 1 2 2 3", "best-of-5", sizes=[9, 9, 9, 5, 1])[0].answer == "2"
    assert solve("1 1 2 2 3", "best-of-5", sizes=[9, 5, 5, 9, 1])[0].answer == "1"


@given(st.lists(st.sampled_from("123-"), min_size=10, max_size=10), st.permutations(range(10)))
def test_the_order_in_which_replies_arrive_changes_nothing(answers, order):
    one, other = solve(" ".join(answers))[0], solve(" ".join(answers), order=order)[0]
    assert (one.tier, one.answer, one.attempts) == (other.tier, other.answer, other.attempts)


def shown(method, tree=FULL):
    prompts = {
        r.attempt: r.messages[0]["content"]
        for r in solve(NO_AGREEMENT, method, tree)[1]
        if r.purpose == "attempt"
    }
    return [
        {place for place in PLACES if "[{} {}]".format(*place) in prompts[number]}
        for number in sorted(prompts)
    ]


def places(tiers, domains):
    return {(tier, domain) for tier in tiers.split() for domain in domains.split()}


def test_each_tier_reads_exactly_its_block():
    medium, hard = places("MS universal", "geometry any"), places("HS universal", "geometry any")
    assert shown("kace") == shown("lean-10") == [set()] * 2 + [medium] * 3 + [hard] * 5


def test_each_ablation_drops_its_own_axis():
    everywhere = "algebra geometry any"
    by_tier = [places("MS universal", everywhere)] * 3 + [places("HS universal", everywhere)] * 5
    assert shown("no-domain") == [set()] * 2 + by_tier
    assert shown("no-difficulty") == [places("MS HS universal", "geometry any")] * 10
    assert shown("playbook") == [set(PLACES)] * 10
    assert shown("tiered") == [set()] * 10


def test_an_empty_block_gives_exactly_the_es_prompt():
    requests = solve(NO_AGREEMENT, "kace", Tree(cards=(card(1, "MS", "algebra"),)))[1]
    assert len({request.messages[0]["content"] for request in requests if request.purpose == "attempt"}) == 1


@pytest.mark.parametrize(
    ("answers", "cards", "calls"),
    [
        ("7 7", FULL.cards, 0),
        (NO_AGREEMENT, (), 0),
        (NO_AGREEMENT, (card(1, "MS", "any"),), 0),
        ("1 2 3 3 3", (card(1, "HS", "algebra"),), 0),
        (NO_AGREEMENT, FULL.cards, 1),
    ],
)
def test_the_classifier_is_asked_only_when_the_domain_changes_what_is_read(answers, cards, calls):
    requests = solve(answers, "kace", Tree(cards=cards))[1]
    assert sum(request.purpose == "classify" for request in requests) == calls


def test_an_unreadable_domain_is_asked_for_once_more_and_then_marked():
    solution, requests = solve(NO_AGREEMENT, "kace", FULL, domain="It is 42.")
    assert [request.attempt for request in requests if request.purpose == "classify"] == [0, 1]
    assert (solution.domain, solution.domain_unread) == ("other", True)


def test_a_dataset_label_is_taken_only_by_a_tree_that_trusts_it():
    trusting = Tree(cards=FULL.cards, policy=Policy(trust_labels=True))
    assert solve(NO_AGREEMENT, "kace", trusting, subject="Algebra")[0].domain == "algebra"
    assert solve(NO_AGREEMENT, "kace", trusting, subject="Astronomy")[0].domain == "geometry"
    assert solve(NO_AGREEMENT, "kace", FULL, subject="Algebra")[0].domain == "geometry"


@pytest.mark.parametrize(
    ("preset", "reply", "domain"),
    [
        ("default", "**Number Theory**", "number theory"),
        ("default", "Domain: geometry.", "geometry"),
        ("default", "\\boxed{\\text{other}}", "other"),
        ("default", "It has some algebra, but mostly counting.\n\ncombinatorics", "combinatorics"),
        ("default", "The problem belongs to geometry, and no other.", "geometry"),
        ("default", "Either algebra or geometry.", None),
        ("default", "- algebra\n- number theory\n- geometry", None),
        ("default", "He has 5 apples and the other has 3.", None),
        ("default", "", None),
        ("math", "This is Intermediate Algebra.", "intermediate algebra"),
        ("math", "Counting and Probability", "counting & probability"),
    ],
)
def test_a_domain_is_read_from_a_reply(preset, reply, domain):
    assert read_domain(reply, DOMAIN_PRESETS[preset]) == domain


@pytest.mark.parametrize("name", ["best-of-0", "best-of-65", "lean-1", "lean-11", "KACE", ""])
def test_an_unknown_method_is_refused(name):
    with pytest.raises(InvalidInput, match="no method"):
        method_named(name)
