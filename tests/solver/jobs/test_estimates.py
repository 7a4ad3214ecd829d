"""Estimates against what is then paid. The simulated runs use the real solver and stored replies."""

import asyncio
import random

from learner import estimates
from learner.plans import LearningPlan, RoleEndpoints
from learner.teaching import rounds
from solver import endpoints
from solver.engine.llm.calls import Completion
from solver.engine.policy import method_named
from solver.engine.solve import Solver
from solver.engine.tree import Card, Tree
from solver.jobs import replies, runs
from solver.jobs.caps import Amount
from solver.jobs.dry_run import DryRun
from solver.jobs.tallies import Tally
from solver.models import Endpoint, Job, Problem, Trace
from solver.prices import Charge
from tests.launching import new_tree, sums

METHODS = ("single", "best-of-5", "tiered", "lean", "kace")


def tree_with_cards_in(*domains):
    cards = [
        Card(
            number=number,
            title="T",
            use_when="W",
            body="Facts. " * 40,
            type="lemma",
            tier="universal",
            domain=domain,
        )
        for number, domain in enumerate(domains, 1)
    ]
    return Tree(cards=tuple(cards))


class Simulation:
    """A model with a chance of solving each problem, and longer replies to the hard ones."""

    def __init__(self, dataset, seed):
        self.rng, self.dataset, self.stored = random.Random(seed), dataset, {}
        endpoint = Endpoint.objects.create(name=str(seed), base_url="http://127.0.0.1/v1", model="m")
        self.roles = {"solver": endpoints.launch_settings(endpoint)}
        self.job = Job.objects.create(arguments={}, endpoints=self.roles, state="done")
        self.problems = Problem.objects.in_bulk()
        skill = self.rng.choice([0.5, 1.5, 5])
        self.chance = {pk: self.rng.betavariate(skill, 1) for pk in self.problems}

    def estimate(self, tree, method, limit):
        chosen = runs.sample(self.dataset.problems.all(), limit)
        return DryRun(self.roles, self.dataset.pk).estimate(tree, method_named(method), chosen)

    def run(self, tree, method, limit):
        """The calls and tokens that it newly paid for."""
        chosen, paid = runs.sample(self.dataset.problems.all(), limit), []
        run = runs.start(self.job, str(self.job.runs.count()), runs.RunPlan("", tree, method, chosen))
        traces, solver = list(run.traces.all()), Solver(tree, method_named(method))

        async def solve(trace):
            async def ask(request):
                key = replies.reply_key(self.roles["solver"], request, 0, 0)
                if key not in self.stored:
                    self.stored[key] = self.reply(tree, trace.problem_id, request, key)
                    paid.append(self.stored[key])
                return self.stored[key]

            solution = await solver.solve(self.problems[trace.problem_id].text, ask)
            trace.tier, trace.attempt_count, trace.correct = solution.tier, len(solution.attempts), True
            trace.output_tokens = solution.output_tokens

        async def solve_all():
            for trace in traces:
                await solve(trace)

        asyncio.run(solve_all())
        Trace.objects.bulk_create(
            traces, update_conflicts=True, unique_fields=["id"], update_fields=["tier", "attempt_count"]
        )
        (tally := Tally()).add(traces)
        run.tally, run.solved = tally.as_json(), len(traces)
        run.save()
        replies.store(
            "", [replies.PaidCall(each, self.job.pk, None, Amount(1), Charge(), None) for each in paid]
        )
        return len(paid), sum(each.input_tokens + each.output_tokens for each in paid)

    def reply(self, tree, problem, request, key):
        chance = self.chance[problem]
        text = f"\\boxed{{{1 if self.rng.random() < chance else self.rng.randint(2, 20)}}}"
        written = round((3000 - 2000 * chance) * self.rng.lognormvariate(0, 0.4))
        if request.purpose == "classify":
            text, written = tree.domains[problem % len(tree.domains)], 3
        return Completion(text, input_tokens=request.size // 3, output_tokens=written, key=key)


def test_the_range_holds_what_is_paid_nine_times_in_ten(db):
    dataset, held = sums(120), []
    for seed in range(5):
        simulation = Simulation(dataset, seed)
        for limit in (20, simulation.rng.choice([50, 120]), 120):
            tree = tree_with_cards_in(*simulation.rng.sample(Tree().domains, simulation.rng.randint(1, 3)))
            launch = tree, simulation.rng.choice(METHODS), limit
            expected, (calls, tokens) = simulation.estimate(*launch), simulation.run(*launch)
            low, high = expected.as_json()["calls"]
            held.append((low <= calls <= high, expected.tokens.low <= tokens <= expected.tokens.high))
    assert min(map(sum, zip(*held, strict=True))) >= 0.9 * len(held)


def test_unclassified_problems_may_be_of_any_domain(db):
    simulation, tree = Simulation(sums(100), 0), tree_with_cards_in(*Tree().domains[1:])
    simulation.run(tree, "tiered", None)
    expected, (calls, _) = simulation.estimate(tree, "kace", None), simulation.run(tree, "kace", None)
    assert 0 < expected.calls.low <= calls <= expected.calls.high < 3 * calls


def test_a_pilots_replies_are_known_to_be_stored(db):
    simulation = Simulation(sums(60), 0)
    simulation.run(Tree(), "best-of-5", 20)
    expected = simulation.estimate(Tree(), "best-of-5", None).as_json()
    assert (expected["calls_stored"], expected["calls"]) == (100, [200, 200])


def test_a_rounds_estimate_holds_what_it_pays(worker, endpoint, demo_dataset):
    plan = LearningPlan(new_tree().pk, demo_dataset.pk, autopilot=True, limit=12)
    expected = estimates.of_learning(plan, RoleEndpoints(endpoint))
    job = worker.wait(rounds.launch(plan, RoleEndpoints(endpoint), "ada"))
    assert expected.calls.low <= job.calls_paid <= expected.calls.high
