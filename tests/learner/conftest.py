import itertools
import re

import pytest

from solver.datasets.store import NewProblem, add_problems
from tests.endpoint import role_of

WORDS = "apple bridge castle desert engine forest garden harbour island jungle kettle lantern".split()  # noqa: SIM905


def card_reply(title, body="A fact that holds in general.", problems="1"):
    text = f"<title>{title}</title><use_when>Often.</use_when><body>{body}</body>"
    return f"<card>{text}<problems>{problems}</problems></card>"


def diagnosis_reply(mistake, problem=1, cause="knowledge", **more):
    fields = {"problem": problem, "mistake": mistake, "cause": cause, **more}
    return f"<diagnosis>{''.join(f'<{name}>{text}</{name}>' for name, text in fields.items())}</diagnosis>"


def puzzle(number, domain, tier, split="train"):
    """The `staged` model gets it wrong at that tier, and files it under that domain."""
    story = " ".join(f"{WORDS[(number + step * step) % 12]}{number}" for step in range(12))
    return NewProblem(
        f"[{split} {domain} {tier} #{number}] {story}?", "777", f"Worked solution #{number}.", split=split
    )


def puzzles(*places, name="puzzles"):
    return add_problems(
        name, [puzzle(number, *place) for number, place in enumerate(places)], actor="tests"
    ).dataset


def puzzles_in(prompt):
    return set(re.findall(r"\[(\w+ \w+ \w+) #\d+\]", prompt))


@pytest.fixture
def staged(model):
    """Fails each puzzle where its label says. `replies[role]` scripts the other roles."""
    counter, draws = itertools.count(1000), {}
    model.replies = {
        "diagnosis": None,
        "teacher": "<no_cards/>",
        "curator": "<no_changes/>",
        "opinion": "<counterexample>none</counterexample>",
    }

    def script(prompt, body):
        role = role_of(prompt)
        if role in model.replies:
            reply = model.replies[role]
            return reply(prompt) if callable(reply) else reply
        domain, tier, number = re.search(r"\[\w+ (\w+) (\w+) #(\d+)\]", prompt).groups()
        if role == "classifier":
            return domain
        draws[number] = drawn = draws.get(number, -1) + 1
        agrees = {"ES": True, "MS": drawn >= 2, "HS": drawn >= 5 and "[MS " not in prompt, "fallback": False}[
            tier
        ]
        return f"Attempt at #{number}. \\boxed{{{5 if agrees else next(counter)}}}"

    model.script = script
    return model
