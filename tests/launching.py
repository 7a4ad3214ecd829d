"""Short ways to set up and launch the jobs that tests look at."""

from cards import proposals, trees
from cards.actors import Actor
from cards.checks.budget import BudgetUsage
from cards.checks.flagging import flags
from cards.models import Proposal
from cards.proposals import Draft
from learner.measuring import evaluations, reports
from learner.measuring.arms import arm_of
from learner.plans import LearningPlan, RoleEndpoints, Selection
from learner.teaching import rounds
from solver.datasets.store import NewProblem, add_problems
from solver.jobs.caps import Caps

ADA = Actor("ada")


def sums(count, name="sums", split="test"):
    """Problem n has the answer n + 1."""
    problems = [
        NewProblem(f"Sum {number}: what is {number} + 1?", str(number + 1)) for number in range(count)
    ]
    return add_problems(name, problems, split=split, actor="tests").dataset


def right_sum(prompt, body=None):
    return f"\\boxed{{{int(prompt.split()[-3]) + 1}}}"


def evaluate(dataset, endpoint, method=None, version=None, *, repeats=1, limit=None, fresh=False, **caps):
    selection = Selection.of(dataset, None, limit, repeats)
    return evaluations.launch(
        selection, arm_of(method, version), RoleEndpoints(endpoint), "ada", Caps(**caps), fresh
    )


def report_of(job):
    return reports.report(job.runs.get())


def learn(tree, dataset, endpoint, **plan):
    return rounds.launch(LearningPlan(tree.pk, dataset.pk, **plan), RoleEndpoints(endpoint), "ada")


def new_tree(name="tree", method="kace", **settings):
    return trees.create(name, ADA, method=method, **settings)


def add_card(tree, title, tier, domain, body=None):
    draft = Draft(title, "Sometimes.", body or f"The body of {title}.", "lemma", tier, domain)
    proposal = proposals.propose(tree, "add", ADA, draft=draft)
    proposals.accept(proposal, ADA)
    proposal.refresh_from_db()
    return proposal.card


def flags_of(proposal):
    return flags(Proposal.objects.filter(pk=proposal.pk), BudgetUsage.of(proposal.tree)).get(proposal.pk, [])
