"""Fills an empty workspace with a tree, rounds, an evaluation, a comparison, a trial, effects and traffic."""

from django.db import connection, transaction
from django.utils import timezone

from benchmarks.workspace import traffic
from benchmarks.workspace.prose import DOMAINS, Prose
from benchmarks.workspace.solving import Solving
from cards import proposals, trees, versions
from cards.actors import Actor
from cards.checks.similarity import BITS, word_bits
from cards.models import Batch, Event, Proposal, Revision, TreeRun
from kace_web.accounts import tokens, users
from kace_web.demo.workspace import SPLITS, generated_problems
from learner.measuring import (
    comparisons,
    curves,
    effect_jobs,
    effects,
    evaluations,
    reports,
    trial_results,
    trials,
)
from learner.measuring.arms import arm_of, working_arm
from learner.models import Consultation, MethodProposal, Round
from learner.plans import LearningPlan, RoleEndpoints, Selection
from learner.teaching import rounds
from solver import endpoints
from solver.bulk import insert_rows
from solver.datasets.store import add_problems
from solver.jobs import lifecycle, runs
from solver.models import Endpoint

ADA = Actor("ada")
NAME = "big"
_CARD_FIELDS = ("title", "use_when", "body", "type", "tier")


def build(size):
    prose = Prose(0)
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        # Checking a million foreign keys, one at a time, would double the time.
        connection.cursor().execute("SET session_replication_role = replica; SET synchronous_commit = off")
    tokens.create_token(users.create_user(ADA.name, "admin"))
    add_problems("demo", generated_problems(SPLITS), actor=ADA.name)
    dataset = add_problems(NAME, prose.problems(size.problems), actor=ADA.name).dataset
    _update_statistics()
    builder = Builder(size, prose, dataset)
    builder.learn()
    builder.measure()
    traffic.serve(builder.tree.labels.get(), size.problems, prose, ADA)
    _update_statistics()


def _update_statistics():
    """PostgreSQL does this by itself within a minute. Nothing does it for SQLite, so neither do we."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE" if connection.in_atomic_block else "VACUUM ANALYZE")


class Builder:
    def __init__(self, size, prose, dataset):
        self.size, self.prose, self.dataset = size, prose, dataset
        endpoint = Endpoint(name="model", base_url="http://127.0.0.1:9/v1", model="simulated", concurrency=32)
        self.models = RoleEndpoints(endpoints.save(endpoint))
        self.tree = trees.create(NAME, ADA, budget=500 * size.cards + 20_000)
        self.domains = {domain.name: domain.pk for domain in self.tree.domains.all()}
        self.solving = Solving(prose, replies=size.cards)

    def learn(self):
        """The proposals of the last quarter of the rounds still wait for review."""
        size = self.size
        plan = LearningPlan(
            self.tree.pk, self.dataset.pk, size.rounds, limit=size.problems // 2 // size.rounds
        )
        job, decided = rounds.launch(plan, self.models, ADA.name), size.rounds * 3 // 4
        problems = runs.sample(plan.problems(), None)
        for index in range(size.rounds):
            with transaction.atomic():
                round_ = self._round(job, index, problems[index * plan.limit :][: plan.limit])
                if index < decided:
                    accepted, frozen = (
                        _share(total, index, decided) for total in (size.cards, size.versions)
                    )
                    self._decide(self._propose(round_, accepted), frozen)
                else:
                    self._propose(round_)
            if index in (0, 3):
                _update_statistics()
            curves.flips(round_)
        Round.objects.filter(pk=round_.pk).update(phase=Round.Phase.REVIEW_REFINE)
        lifecycle.wait_for_review(job, "Review, then continue the round.")
        curves.learning_curve(self.tree)
        for version in (self.tree.versions.earliest("number"), self.tree.versions.latest("number")):
            versions.set_label(version, "prod", ADA)

    def _round(self, job, index, problems):
        arm, passes = working_arm(self.tree), {}
        for name in ("first_pass", "second_pass"):
            plan = runs.RunPlan(f"Round {index + 1}, {name}", arm.content, arm.method, problems)
            passes[name] = self.solving.finish(runs.start(job, f"{index}-{name}", plan))
            TreeRun.objects.create(run=passes[name], tree=self.tree, training=True)
        selection = Selection(self.dataset.pk, "validation", self.size.problems // 100 + 5)
        validation = self.solving.finish(evaluations.start(job, f"{index}-validation", selection, arm))
        round_ = self.tree.rounds.create(
            number=index + 1, job=job, index=index, phase=Round.Phase.DONE, validation=validation, **passes
        )
        said = {"prompt": self.prose.reply() * 4, "reply": self.prose.reply()}
        Consultation.objects.bulk_create(
            Consultation(round=round_, role="teacher", block=f"MS · {DOMAINS[0]}", part=part, **said)
            for part in range(self.size.cards // 40 + 1)
        )
        compared = {"old_run": round_.first_pass, "run": round_.second_pass, "split": "train"}
        state = "pending" if round_.number == self.size.rounds else "rejected"
        MethodProposal.objects.create(
            round=round_, old_method=self.tree.method, method="auto-lean", state=state, **compared
        )
        return round_

    def _propose(self, round_, keep=None):
        """Rejects all but the first `keep`. If it rejects none, one in ten is an edit. Returns the rest."""
        batch = self.tree.batches.create(kind=Batch.Kind.ADD, round_number=round_.number, source="simulated")
        edited = list(Revision.objects.filter(current_of__tree=self.tree).values_list("card", "pk"))
        rows, similarity_group = [], 0
        for place in range(self.size.proposals // self.size.rounds):
            draft = self.prose.card()
            similarity_group = similarity_group if place % 20 == 19 else self.prose.getrandbits(56)
            edits = keep is None and place % 10 == 9
            change = (
                ("edit", "curator", *self.prose.choice(edited)) if edits else ("add", "teacher", None, None)
            )
            text = (getattr(draft, name) for name in _CARD_FIELDS)
            computed = (
                self.domains[draft.domain],
                len(draft.text),
                word_bits(draft).to_bytes(BITS // 8),
                similarity_group,
            )
            rows.append(
                (self.tree.pk, batch.pk, "simulated", self.prose.words(20), *change, *text, *computed)
            )
        names = ("tree_id", "batch_id", "author", "reason", "action", "author_kind", "card_id", "base_id")
        _insert(Proposal, (*names, *_CARD_FIELDS, "domain_id", "size", "word_bits", "similarity_group"), rows)
        ids = list(batch.proposals.order_by("pk").values_list("pk", flat=True))
        wrong = list(
            round_.first_pass.traces.order_by("correct", "-attempt_count").values_list("pk", flat=True)
        )
        links = [(pk, trace) for pk in ids for trace in self.prose.sample(wrong[: len(wrong) // 4 + 2], 2)]
        insert_rows(Proposal.traces.through, ("proposal_id", "trace_id"), links)
        if keep is not None:
            self._reject(ids[keep:])
        return ids[:keep]

    def _reject(self, ids):
        decision = {"decided_by": "bob", "decider_kind": "person", "decided": timezone.now()}
        step = self.tree.decisions.create(kind="rejected", actor="bob", actor_kind="person")
        Proposal.objects.filter(pk__in=ids).update(state="rejected", decision=step, **decision)
        rows = [(self.tree.pk, "reject", "bob", "person", "rejected a proposal", pk) for pk in ids]
        _insert(Event, ("tree_id", "kind", "actor", "actor_kind", "text", "proposal_id"), rows)

    def _decide(self, ids, frozen):
        for part in range(steps := max(frozen, 1)):
            proposals.accept_many(self.tree, ids[part::steps], ADA)
            if frozen:
                versions.freeze(self.tree, ADA)

    def measure(self):
        """An evaluation of half as many traces as there are problems, a comparison, a trial and effects."""
        arm = arm_of(None, self.tree.versions.latest("number"))
        whole = Selection(self.dataset.pk, "test", repeats=2)
        job = evaluations.launch(whole, arm, self.models, ADA.name)
        reports.statistics_of(self.solving.finish(evaluations.start(job, "evaluation", whole, arm)))
        lifecycle.finish(job)

        some = Selection(self.dataset.pk, "test", self.size.problems * 3 // 20)
        arms = [arm_of("best-of-5"), arm_of("tiered"), arm]
        job = comparisons.launch(some, arms, self.models, ADA.name)
        for index, each in enumerate(arms):
            self.solving.finish(evaluations.start(job, f"arm-{index}", some, each))
        _update_statistics()
        comparisons.result(job)
        lifecycle.finish(job)

        job = trials.launch(self.tree.cards.earliest("number"), self.models, ADA.name)
        trials._start(trial := job.trials.get(), trials.DEFAULT_CALLS, job.seed)
        for run in job.runs.all():
            self.solving.finish(run)
        trial_results.conclude(trial)
        lifecycle.finish(job)

        plan = effect_jobs.EffectPlan(self.tree.pk, 2000)
        if self.tree.cards.count() < 100:
            # Tests build small workspaces often, and need only the card whose page they read.
            plan = effect_jobs.EffectPlan(self.tree.pk, 64, *self.tree.cards.earliest("number").latest.block)
        job, design = effect_jobs.launch(plan, self.models, ADA.name), plan.design()
        measurement = effect_jobs._start(job, plan, design, plan.problems(design), plan.calls, job.seed)
        for run in job.runs.all():
            self.solving.finish(run)
        effects.conclude(measurement)
        lifecycle.finish(job)


def _share(total, index, parts):
    return total * (index + 1) // parts - total * index // parts


def _insert(model, names, rows):
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    insert_rows(model, (*names, "created"), [(*row, now) for row in rows])
