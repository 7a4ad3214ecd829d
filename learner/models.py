from typing import Any

from django.db import models, transaction

from cards.models import Batch, Card, Proposal, Tree
from solver.models import Dataset, Job, Run, Snapshot, Trace


class Round(models.Model):
    class Phase(models.TextChoices):
        FIRST_PASS = "first_pass", "First pass"
        ADD = "add", "ADD"
        REVIEW_ADD = "review_add", "Review of ADD"
        METHODS = "methods", "Ways of reading"
        SECOND_PASS = "second_pass", "Second pass"
        REFINE = "refine", "REFINE"
        REVIEW_REFINE = "review_refine", "Review of REFINE"
        CHECK = "check", "Check for harm"
        VALIDATION = "validation", "Validation"
        DONE = "done", "Done"

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    job = models.ForeignKey(Job, models.CASCADE, related_name="rounds")
    index = models.PositiveIntegerField(help_text="Its place among the rounds that the job runs on the tree.")
    phase = models.CharField(max_length=20, choices=Phase, default=Phase.FIRST_PASS)
    first_pass = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    second_pass = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    baseline = models.ForeignKey(
        Run, models.PROTECT, null=True, related_name="+", help_text="Validation of the tree before a job."
    )
    validation = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    snapshot = models.ForeignKey(
        Snapshot, models.PROTECT, null=True, related_name="+", help_text="The tree when the round ended."
    )
    notes = models.JSONField(default=dict, help_text="What each phase saw, skipped and measured.")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tree", "number"], name="one_round_for_each_number"),
            models.UniqueConstraint(fields=["job", "tree", "index"], name="one_round_for_each_index"),
        ]

    def __str__(self) -> str:
        return f"Round {self.number}"

    @transaction.atomic
    def note(self, key: str, value: Any) -> None:
        self.refresh_from_db(fields=["notes"], from_queryset=Round.objects.select_for_update(no_key=True))
        self.notes[key] = value
        self.save(update_fields=["notes"])


class Learning(models.Model):
    """A tree has one job of rounds at a time: this row names the latest."""

    tree = models.OneToOneField(Tree, models.CASCADE, primary_key=True, related_name="learning")
    job = models.ForeignKey(Job, models.CASCADE, related_name="+")


class Consultation(models.Model):
    """One question to the teacher or curator, with the raw reply. Its proposals are written with it."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="consultations")
    role = models.CharField(max_length=10)
    block = models.TextField()
    part = models.PositiveIntegerField()
    covered = models.JSONField(default=list, help_text="The teacher's traces, or the curator's cards.")
    prompt = models.TextField()
    reply = models.TextField()
    fault = models.TextField(blank=True, help_text="What in the reply could not be used.")
    proposed = models.PositiveIntegerField(default=0)
    drafts = models.JSONField(default=list, help_text="The block's cards so far, until they are proposed.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["round", "role", "block", "part"], name="one_consultation_each")
        ]


class Diagnosis(models.Model):
    """The teacher's account of one failure."""

    class Cause(models.TextChoices):
        KNOWLEDGE = "knowledge", "Missing knowledge"
        SLIP = "slip", "A slip"
        PROBLEM = "problem", "The problem is at fault"
        ANSWER = "answer", "The given answer is wrong"
        GRADING = "grading", "The grading is wrong"

    DOUBTS = (Cause.PROBLEM, Cause.ANSWER, Cause.GRADING)

    round = models.ForeignKey(Round, models.CASCADE, related_name="diagnoses")
    trace = models.OneToOneField(Trace, models.CASCADE, related_name="diagnosis")
    attempt_number = models.PositiveSmallIntegerField()
    answer = models.TextField(help_text="That attempt's.")
    step = models.TextField(blank=True, help_text="The faulty step, as the teacher quoted it.")
    mistake = models.TextField()
    cause = models.CharField(max_length=10, choices=Cause)
    topic = models.TextField(blank=True)
    card_number = models.PositiveIntegerField(null=True, help_text="A card that teaches the idea already.")


class MethodProposal(models.Model):
    """A round's proposal to read a tree in another way."""

    round = models.OneToOneField(Round, models.CASCADE, related_name="method_proposal")
    old_method = models.CharField(max_length=40)
    method = models.CharField(max_length=40)
    old_run = models.ForeignKey(Run, models.PROTECT, related_name="+")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+")
    split = models.CharField(max_length=10, help_text="Where the runs' problems came from.")
    state = models.CharField(max_length=10, choices=Proposal.State, default=Proposal.State.PENDING)
    decided_by = models.CharField(max_length=200, blank=True)
    decided = models.DateTimeField(null=True)
    rejection = models.TextField(blank=True)

    @property
    def pending(self) -> bool:
        return self.state == Proposal.State.PENDING


class Evaluation(models.Model):
    """A run that measures, as opposed to one that teaches."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="evaluation")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="evaluations")
    split = models.CharField(max_length=10)
    arm = models.TextField()


class Comparison(models.Model):
    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="comparison")
    result = models.JSONField(null=True)
    graded = models.CharField(max_length=64, blank=True, help_text="Tells when regrading outdates it.")


class Trial(models.Model):
    """A card or a proposal, run with and without. Read it through `trial_results.up_to_date`."""

    outdated = False  # whether the text or place has changed since

    job = models.ForeignKey(Job, models.CASCADE, related_name="trials")
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="trials")
    proposal = models.ForeignKey(Proposal, models.CASCADE, null=True, related_name="trials")
    plan = models.JSONField()
    result = models.JSONField(null=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "proposal"], name="one_trial_in_each_job")]

    @property
    def run_ids(self) -> list[int]:
        return [run for pair in self.plan.get("runs", {}).values() for run in pair]


class Measurement(models.Model):
    """Many cards and proposals, measured at once under subsets of them."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="measurements")
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="measurements")
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="+", help_text="In a round.")
    experiments = models.JSONField(default=list, help_text="For each, its subsets and their pairs of runs.")
    problems = models.PositiveIntegerField(
        default=0, help_text="Training problems that it could choose from."
    )
    left_out = models.PositiveIntegerField(
        default=0, help_text="Cards and proposals for which it had too few calls, or no problem."
    )
    graded = models.CharField(
        max_length=64, blank=True, help_text="Tells when regrading outdates it. Empty until it has ended."
    )
    created = models.DateTimeField(auto_now_add=True)

    @property
    def run_ids(self) -> list[int]:
        return [run for each in self.experiments for pair in each["pairs"] for run in pair["runs"]]

    @property
    def step_prefix(self) -> str:
        """Its runs' steps start with this."""
        return f"effects-{self.pk}-"


class CardEffect(models.Model):
    """What showing a card, or making a proposed change, does to the accuracy of one attempt."""

    # A card that is shown to gain less than this is listed as not needed.
    SMALL_GAIN = 0.03

    measurement = models.ForeignKey(Measurement, models.CASCADE, related_name="effects")
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="effects")
    proposal = models.ForeignKey(Proposal, models.CASCADE, null=True, related_name="effects")
    title = models.TextField(help_text="As it was measured.")
    fingerprint = models.CharField(max_length=64, help_text="Of the text and place that were measured.")
    columns = models.JSONField(help_text="Where the experiments vary it. Empty if no problem reaches it.")
    partial = models.BooleanField(default=False, help_text="It also acts in blocks that were not measured.")
    superseded = models.BooleanField(default=False, help_text="Another measurement of it is shown instead.")

    value = models.FloatField(default=0, help_text="The gain in accuracy, from -1 to 1.")
    low = models.FloatField(default=-1, help_text="Of the interval. A measurement's hold together at 95%.")
    high = models.FloatField(default=1)
    verdict = models.CharField(max_length=12, default="cannot tell")
    pairs = models.PositiveIntegerField(default=0, help_text="Of attempts at one problem, with and without.")
    fixed = models.PositiveIntegerField(default=0, help_text="Pairs that were right only with it.")
    broken = models.PositiveIntegerField(default=0, help_text="Pairs that were right only without it.")
    by_block = models.JSONField(default=list)

    def __str__(self) -> str:
        if not self.columns:
            return "Not needed: none of the training problems that were looked at reaches it."
        if not self.pairs:
            return "Not measured: no pair of attempts was graded."
        return (
            f"{self.finding.capitalize()}. {self.doing} changed accuracy by "
            f"{100 * self.value:+.1f} points ({100 * self.low:+.1f} to {100 * self.high:+.1f}) over "
            f"{self.pairs:,} pairs of attempts{', in some of its blocks' if self.partial else ''}."
        )

    @property
    def action(self) -> str:
        return self.proposal.action if self.proposal else Proposal.Action.ADD

    @property
    def doing(self) -> str:
        changes = {"edit": "The edit", "relocate": "Moving the card", "deprecate": "Removing the card"}
        return changes.get(self.action, "Showing the card")

    @property
    def finding(self) -> str:
        if self.verdict != "cannot tell":
            found = "helps" if self.verdict == "better" else "hurts"
            return f"removing it {found}" if self.action == Proposal.Action.DEPRECATE else found
        needless = not self.columns or (self.high < self.SMALL_GAIN and not self.partial)
        return "not needed" if needless and self.action in ("add", "restore") else self.verdict

    @property
    def harm(self) -> str:
        return str(self) if self.verdict == "worse" else ""
