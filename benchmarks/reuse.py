"""Measures reply reuse: the calls sent to the demo's endpoint, against all the calls that the work uses.

python -m benchmarks.reuse. The model is simulated: these are counts of calls, not scores.
"""

import json
from collections import Counter

from benchmarks.harness import workspace
from kace_web.demo.simulator import topics
from kace_web.demo.simulator.model import SimulatedModel
from kace_web.demo.simulator.server import SimulatedEndpoint

STORED = "from solver.models import Reply; print(Reply.objects.count())"


class AlwaysAddsCards(SimulatedModel):
    """Its teacher adds a useless card wherever it is asked, so every block changes in every round."""

    def __init__(self):
        super().__init__()
        self.asked = Counter()

    def reply(self, prompt):
        self.asked[prompt] += 1
        if prompt.startswith("You are the teacher"):
            words = " ".join(f"note {len(self.asked) * 100 + step}" for step in range(5))
            return f"<card><title>{words}</title><body>{words}</body></card>"
        return "<no_changes/>" if prompt.startswith("You are the curator") else super().reply(prompt)


def main():
    rows = [{"problem": made["text"], "answer": made["answer"]} for made in topics.problems(1000)]
    with workspace() as place, SimulatedEndpoint() as endpoint:
        endpoint.model = AlwaysAddsCards()
        place.add_problems("demo", rows[:500], "train")
        place.add_problems("demo", rows[500:], "test")
        place.add_endpoint("simulated", endpoint.url, 64)
        place.kace("tree", "create", "t")
        solver = ("--solver", "simulated", "--json")

        learned = place.kace("learn", "t", "--dataset", "demo", "--rounds", 3, "--autopilot", *solver)
        show("Three rounds", learned["calls_used"], endpoint.calls)
        place.kace("tree", "freeze", "t")
        place.kace("tree", "export", "t@1", "-o", path := place.folder / "t.json")
        tree = json.loads(path.read_text())
        filled = Counter((card["tier"], card["domain"]) for card in tree["cards"])
        print(f"  {len(filled)} blocks changed, each at least {min(filled.values())} times")

        place.kace("eval", "demo", "--tree", "t@1", *solver)
        next(card for card in tree["cards"] if card["tier"] == "MS")["body"] += " Edited."
        path.write_text(json.dumps(tree))
        place.kace("tree", "import", path, "--name", "edited")
        before = endpoint.calls
        again = place.kace("eval", "demo", "--tree", "edited@1", *solver)
        show(
            "Evaluating again after editing one (MS, domain) card",
            again["calls_used"],
            endpoint.calls - before,
        )
        print(f"Keys paid twice: {endpoint.calls - int(place.kace('shell', '--no-imports', '-c', STORED))}")


def show(what, used, paid):
    print(f"{what}: {used:,} calls used, {paid:,} paid, {used / paid:.2f}x fewer")


if __name__ == "__main__":
    main()
