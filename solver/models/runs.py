from functools import lru_cache

from django.db import models

from solver.engine.tree import Card, Tree
from solver.models.endpoints import PRUNED, Reply
from solver.models.jobs import Job
from solver.models.problems import Problem


class Snapshot(models.Model):
    """An immutable tree, named by its content hash."""

    hash = models.CharField(primary_key=True, max_length=64)
    content = models.TextField()

    @staticmethod
    def store(tree: Tree) -> str:
        if not Snapshot.objects.filter(hash=tree.hash).exists():
            Snapshot.objects.bulk_create([Snapshot(tree.hash, tree.model_dump_json())], ignore_conflicts=True)
        return tree.hash

    @staticmethod
    @lru_cache(maxsize=16)
    def load(tree_hash: str) -> Tree:
        return Tree.model_validate_json(Snapshot.objects.get(hash=tree_hash).content)


class Run(models.Model):
    """One method, reading one snapshot, on a list of problems."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="runs")
    step = models.CharField(max_length=200)
    title = models.TextField()
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="runs")
    method = models.CharField(max_length=40)
    seed = models.BigIntegerField(default=0)
    repeats = models.PositiveIntegerField(default=1)
    options = models.JSONField(default=dict)

    total = models.PositiveIntegerField(help_text="Traces in all.")
    solved = models.PositiveIntegerField(default=0, help_text="Traces with an outcome, right or wrong.")
    failed = models.PositiveIntegerField(default=0, help_text="Traces whose model calls failed.")
    calls_paid = models.BigIntegerField(default=0)
    new_replies_cost = models.FloatField(null=True, default=0, help_text="Null for runs of release 0.1.0.")
    tally = models.JSONField(default=dict, help_text="Sums over solved traces, by exit tier and domain.")
    card_reads = models.JSONField(default=dict, help_text='Traces that read each card, under "c<number>".')
    report = models.JSONField(null=True, help_text="Statistics of the finished run. Regrading clears it.")
    recounts = models.PositiveIntegerField(default=0, help_text="How often regrading has changed its sums.")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "step"], name="one_run_for_each_step")]

    def __str__(self) -> str:
        return self.title

    def role(self, asked: str) -> str:
        """The job's role that plays `asked` in this run. An arm of a comparison may have its own models."""
        return self.options.get("roles", {}).get(asked, asked)

    @property
    def done(self) -> int:
        return self.solved + self.failed

    @property
    def complete(self) -> bool:
        return self.done >= self.total


class Trace(models.Model):
    """How one problem was solved once."""

    class State(models.TextChoices):
        PENDING = "pending"
        SOLVED = "solved"
        FAILED = "failed"

    run = models.ForeignKey(Run, models.CASCADE, related_name="traces")
    problem = models.ForeignKey(Problem, models.PROTECT, related_name="traces")
    repeat = models.PositiveIntegerField(default=0)
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)

    tier = models.CharField(max_length=10, blank=True, help_text="The exit. Empty for methods with no tiers.")
    domain = models.TextField(blank=True, help_text="Empty where no domain was needed.")
    domain_unread = models.BooleanField(default=False, help_text="The classifier named no known domain.")
    answer = models.TextField(blank=True)
    correct = models.BooleanField(null=True, help_text="Null until solved.")
    undecided = models.BooleanField(default=False, help_text="The grader could not decide: not correct.")
    attempt_count = models.PositiveIntegerField(default=0)
    votes = models.PositiveIntegerField(default=0, help_text="Attempts, of all tiers, that gave the answer.")
    cut_off = models.PositiveIntegerField(default=0)
    identical = models.BooleanField(default=False, help_text="The first two attempts had the same text.")
    truncated = models.BooleanField(default=False, help_text="The server read far less than was sent.")
    calls = models.PositiveIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(default=0)
    cards = models.JSONField(default=dict, help_text="For each tier reached, the numbers of the cards read.")
    error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "problem", "repeat"], name="one_trace_each")]
        indexes = [
            models.Index(fields=["run", "state", "id"], name="traces_by_state"),
            # Where most attempts agree on another answer than the given one, the label is suspect.
            models.Index(
                fields=["problem", "votes"],
                condition=models.Q(correct=False, votes__gte=2, attempt_count__lt=models.F("votes") * 2),
                name="outvoted_traces",
            ),
        ]

    @property
    def card_numbers(self) -> set[int]:
        return {number for numbers in self.cards.values() for number in numbers}

    def cards_read(self, tier: str) -> list[Card]:
        """As the run's snapshot has them. A trial's attempts have no tier, and read the block on trial."""
        numbers: list[int] = self.cards.get(tier, []) if tier else next(iter(self.cards.values()), [])
        held = {card.number: card for card in Snapshot.load(self.run.snapshot_id).cards} if numbers else {}
        return [held[number] for number in numbers]


class Doubt(models.Model):
    """A teacher's report that a trace's problem, given answer or grading is at fault."""

    trace = models.OneToOneField(Trace, models.CASCADE, primary_key=True, related_name="doubt")
    gold = models.TextField(help_text="The given answer then. A correction ends the doubt.")
    model = models.TextField()
    reason = models.TextField()


class Claim(models.Model):
    """A worker's hold on a pending trace. It ends with the result, or with the worker's heartbeat."""

    trace = models.OneToOneField(Trace, models.CASCADE, primary_key=True, related_name="claim")
    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    worker = models.CharField(max_length=32)
    endpoint_id = models.BigIntegerField()
    family = models.BigIntegerField()
    watched = models.DateTimeField(null=True, help_text="When a page last asked for the replies so far.")
    replies = models.JSONField(null=True, help_text="What has arrived of them, while they are watched.")


class Attempt(models.Model):
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="attempts", db_index=False)
    number = models.PositiveSmallIntegerField()
    tier = models.CharField(max_length=10, blank=True)
    # An index would slow each attempt, and without one a constraint scans them all for each pruned reply.
    reply = models.ForeignKey(Reply, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    answer = models.TextField(blank=True, help_text="Empty when the attempt casts no vote.")
    guessed = models.BooleanField(default=False, help_text="The reply marked no answer as final.")
    correct = models.BooleanField(null=True, help_text="Null where it casts no vote, or is unscored.")
    reason = models.TextField(blank=True, help_text="Why a judge or webhook gave its verdict.")
    group = models.PositiveSmallIntegerField(
        null=True, help_text="The number of the first attempt with an equal answer."
    )

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["trace", "number"], name="one_attempt_each")]

    @property
    def pruned(self) -> bool:
        return self.reply_id.startswith(PRUNED)
