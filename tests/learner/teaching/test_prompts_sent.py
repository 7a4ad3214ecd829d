"""What each model is shown, read from the requests that reach the endpoint."""

import re
from dataclasses import replace

from cards import proposals, versions
from cards.models import Proposal
from kace_web.demo.simulator.server import completion
from learner.teaching import rounds
from learner.teaching.prompting import PROMPT_LIMIT
from solver.datasets.store import add_problems
from solver.models import Problem
from tests.endpoint import error, role_of
from tests.launching import ADA, add_card, evaluate, learn, new_tree
from tests.learner.conftest import card_reply, diagnosis_reply, puzzle, puzzles, puzzles_in


def titles(prompt):
    return set(re.findall(r"### (\[.*?\])", prompt))


def planted_tree():
    tree = new_tree()
    for tier in ("MS", "HS", "universal"):
        for domain in ("algebra", "geometry", "any"):
            add_card(tree, f"[{tier} {domain}]", tier, domain)
    return tree


def block(tier, domain):
    return {f"[{t} {d}]" for t in (tier, "universal") for d in (domain, "any")}


def test_es_reads_no_card_and_the_others_exactly_their_block(worker, staged, endpoint):
    tree = planted_tree()
    gone = add_card(tree, "[deprecated]", "MS", "geometry")
    proposals.accept(proposals.propose(tree, "deprecate", ADA, card=gone), ADA)
    worker.wait(evaluate(puzzles(("geometry", "fallback")), endpoint, version=versions.freeze(tree, ADA)))
    read = [titles(prompt) for prompt in staged.prompts("solver")]
    assert read == [set()] * 2 + [block("MS", "geometry")] * 3 + [block("HS", "geometry")] * 5


def test_a_frozen_version_is_unchanged_by_later_edits(worker, staged, endpoint):
    tree, dataset = planted_tree(), puzzles(("algebra", "fallback"))
    version = versions.freeze(tree, ADA)
    worker.wait(evaluate(dataset, endpoint, version=version))
    before = staged.prompts("solver")
    add_card(tree, "[later]", "universal", "any")
    for card in tree.cards.all()[:4]:
        edited = replace(proposals.Draft.of(card.current), body="Rewritten.")
        proposals.accept(proposals.propose(tree, "edit", ADA, card=card, draft=edited), ADA)
    staged.forget()
    worker.wait(evaluate(dataset, endpoint, version=versions.resolve("tree@1"), fresh=True))
    assert staged.prompts("solver") == before


def test_a_teacher_sees_only_its_own_block(worker, staged, endpoint):
    places = [
        ("algebra", "MS"),
        ("algebra", "HS"),
        ("algebra", "fallback"),
        ("geometry", "MS"),
        ("geometry", "ES"),
    ]
    staged.replies["teacher"] = lambda prompt: card_reply(" ".join(sorted(puzzles_in(prompt))))
    tree = planted_tree()
    worker.wait(learn(tree, puzzles(*places), endpoint))
    seen = {frozenset(puzzles_in(prompt)): titles(prompt) for prompt in staged.prompts("teacher")}
    assert seen == {
        frozenset({"train algebra MS"}): block("MS", "algebra"),
        frozenset({"train algebra HS", "train algebra fallback"}): block("HS", "algebra"),
        frozenset({"train geometry MS"}): block("MS", "geometry"),
    }
    assert all(
        "<correct_answer>777<" in p and "Worked solution" in p and "Attempt at" in p
        for p in staged.prompts("diagnosis")
    )
    proposed = tree.proposals.filter(state="pending")
    assert {(p.tier, p.domain_name, p.traces.get().domain) for p in proposed} == {
        ("MS", "algebra", "algebra"),
        ("HS", "algebra", "algebra"),
        ("MS", "geometry", "geometry"),
    }
    assert tree.rounds.get().notes["add"]["set_aside"] == {"confidently wrong at ES, which reads no cards": 1}


def test_a_round_may_file_confident_mistakes_under_ms(worker, staged, endpoint):
    staged.replies["teacher"], tree = card_reply("From ES"), new_tree()
    worker.wait(learn(tree, puzzles(("geometry", "ES")), endpoint, learn_from_es=True))
    assert (tree.proposals.get().tier, tree.proposals.get().domain_name) == ("MS", "geometry")


def test_held_out_problems_and_their_duplicates_reach_no_teacher_or_curator(worker, staged, endpoint):
    splits = ["train", "train", "train", "validation", "test"]
    dataset = puzzles(*(("algebra", "MS", split) for split in splits))
    twin = puzzle(1, "algebra", "MS")
    add_problems(
        "elsewhere", [replace(twin, text=twin.text + " Think step by step.", split="test")], actor="tests"
    )
    staged.replies["teacher"] = card_reply("General")
    tree = new_tree()
    job = learn(tree, dataset, endpoint, validation=dataset.pk)
    worker.wait(job)
    # One more is held out while the round waits: it is solved again, but the curator must not see it.
    Problem.objects.filter(text__contains="#2]").update(split="validation")
    proposals.accept(tree.proposals.get(), ADA)
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    assert worker.wait(job).state == "done"
    numbers = {
        role: set(re.findall(r"#(\d)", " ".join(staged.prompts(role))))
        for role in ("diagnosis", "teacher", "curator", "solver")
    }
    assert numbers.pop("diagnosis") == {"0", "2"}
    assert numbers == {"teacher": {"0", "2"}, "curator": {"0"}, "solver": {"0", "2", "3"}}


def test_failures_that_show_no_missing_knowledge_are_set_aside(worker, staged, endpoint):
    script = staged.script
    broken = {
        "#0]": lambda: completion("", "We begin by", "length"),
        "#1]": lambda: completion("", None),
        "#2]": lambda: error(400, "maximum context length"),
    }

    def unreliable(prompt, body):
        fault = next(
            (make for mark, make in broken.items() if mark in prompt and role_of(prompt) == "solver"), None
        )
        return fault() if fault else script(prompt, body)

    staged.script, tree = unreliable, new_tree()
    assert worker.wait(learn(tree, puzzles(*[("algebra", "MS")] * 3), endpoint)).state == "done"
    assert not staged.prompts("teacher")
    assert sorted(tree.rounds.get().notes["add"]["set_aside"].values()) == [1, 1]


def test_later_batches_see_earlier_proposals_and_reasons_for_rejection(worker, staged, endpoint):
    tree, dataset = new_tree(), puzzles(*[("algebra", "MS")] * 10)
    staged.replies["teacher"] = lambda prompt: "<no_cards/>" if "Zebra" in prompt else card_reply("Zebra")
    job = worker.wait(learn(tree, dataset, endpoint, rounds=2))
    first, second = staged.prompts("teacher")
    assert (first.count("<statement>"), second.count("<statement>"), "Zebra" in second) == (8, 2, True)
    proposals.reject(tree.proposals.get(), ADA, "Stripes prove nothing.")
    rounds.continue_round(rounds.waiting_round(tree), "ada")
    worker.wait(job)
    assert "Stripes prove nothing." in staged.prompts("teacher")[-1]


def test_the_curator_sees_its_cards_an_index_and_what_changed(worker, staged, endpoint):
    tree = new_tree()
    add_card(tree, "[here]", "MS", "algebra")
    add_card(tree, "[elsewhere]", "HS", "geometry", body="Its body stays out.")
    worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint))
    (prompt,) = staged.prompts("curator")
    assert titles(prompt) == {"[here]"}
    assert "[HS · geometry] [elsewhere]" in prompt
    assert "Its body stays out" not in prompt
    assert "Of the 1 that were wrong before, 0 became right" in prompt
    assert "any new draw" in prompt
    assert puzzles_in(prompt) == {"train algebra MS"}


def test_refine_cannot_add(worker, staged, endpoint):
    tree = new_tree()
    add_card(tree, "Only", "MS", "algebra")
    new = "<title>New</title><body>New.</body>"
    staged.replies["curator"] = (
        f"{card_reply('New')}<change><action>add</action>{new}</change><change><id>2</id><action>edit</action>{new}</change>"
    )
    assert worker.wait(learn(tree, puzzles(("algebra", "MS")), endpoint, autopilot=True)).state == "done"
    assert (tree.cards.count(), Proposal.objects.count()) == (1, 1)
    assert "cards cannot be added" in staged.prompts("curator")[1]


def test_prompts_keep_to_their_limit_however_long_the_attempts_were(worker, staged, endpoint):
    script = staged.script

    def long_winded(prompt, body):
        reply = script(prompt, body)
        return (
            f"<think>Private.</think>Start. {'On and on. ' * 9000} {reply}"
            if role_of(prompt) == "solver"
            else reply
        )

    staged.script, dataset = long_winded, puzzles(*[("algebra", "fallback")] * 4)
    dataset.problems.update(solution="Step. " * 20_000)
    for limit in (PROMPT_LIMIT, 6000):
        tree = new_tree(f"tree {limit}", budget=None)
        for number in range(25):
            add_card(tree, f"Card {number}", "HS", "algebra", body=f"Fact {number}. " * 150)
        staged.forget()
        assert worker.wait(learn(tree, dataset, endpoint, prompt_limit=limit)).state == "done"
        sent = [prompt for role in ("diagnosis", "teacher", "curator") for prompt in staged.prompts(role)]
        assert max(map(len, sent)) <= limit
        taught = " ".join(staged.prompts("diagnosis"))
        assert taught.count("<statement>") == 4
        assert all(part in taught for part in ("Start.", "This is part 1 of"))
        assert "Private" not in taught
        assert " ".join(staged.prompts("curator")).count("<card id=") == 25


def test_a_model_with_a_small_context_gets_smaller_prompts(worker, staged, endpoint):
    def teacher(prompt):
        if len(prompt) > 16_000:
            return error(400, "maximum context length")
        # As Ollama does: it drops the beginning, and only the token count shows it.
        truncated = {**completion("", diagnosis_reply("Confused")), "usage": {"prompt_tokens": 1000}}
        return truncated if len(prompt) > 8000 else diagnosis_reply("Sound")

    staged.replies["diagnosis"], tree, dataset = teacher, new_tree(), puzzles(("algebra", "MS"))
    dataset.problems.update(solution="Step. " * 20_000)
    worker.wait(learn(tree, dataset, endpoint))
    assert tree.rounds.get().diagnoses.get().mistake == "Sound"
