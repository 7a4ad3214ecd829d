from datetime import date
from functools import cached_property

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from cards.models import Deployment, Tree, Version
from solver.jobs.caps import Amount, Caps


class Role(models.TextChoices):
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    @property
    def state(self) -> str:
        if not self.is_active:
            return "deactivated"
        return "active" if self.has_usable_password() or self.last_login else "invited"

    def has_role(self, needed: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(needed)


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    hash = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    revoked = models.DateTimeField(null=True, blank=True)


class Link(models.Model):
    """A one-time link. Only the hash of its secret is kept."""

    class Purpose(models.TextChoices):
        SETUP = "setup"
        PASSWORD = "password"
        LOGIN = "login"

    purpose = models.CharField(max_length=10, choices=Purpose)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    hash = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()


class LoginAttempt(models.Model):
    """A recent failed login, for rate limiting. The keys are hashes of the user name and the client."""

    name_key = models.CharField(max_length=64, db_index=True)
    source_key = models.CharField(max_length=64)
    created = models.DateTimeField(auto_now_add=True, db_index=True)


class Key(models.Model):
    """Lets a program ask, and give feedback, and nothing else. Only its hash is kept.

    What it has used includes the worst case of its calls in flight, while it has a cap.
    """

    name = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4, help_text="Its last characters, to tell keys apart.")
    every_tree = models.BooleanField(help_text="Also those that are made later.")
    trees = models.ManyToManyField(Tree, related_name="keys")
    max_calls = models.BigIntegerField(null=True, help_text="Model calls. A request makes several.")
    max_cost = models.FloatField(null=True)
    monthly = models.BooleanField(default=False, help_text="The caps are for each calendar month, in UTC.")
    total_calls = models.BigIntegerField(default=0)
    total_cost = models.FloatField(default=0)
    month = models.DateField(null=True, help_text="The month that the next two are of.")
    month_calls = models.BigIntegerField(default=0)
    month_cost = models.FloatField(default=0)
    last_used = models.DateTimeField(null=True)
    created_by = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)
    revoked = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(revoked=None), name="one_working_key_for_each_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def caps(self) -> Caps:
        return Caps(self.max_calls, None, self.max_cost)

    @property
    def used(self) -> Amount:
        """In the time that its caps are for."""
        if not self.monthly:
            return Amount(self.total_calls, 0, self.total_cost)
        return Amount(self.month_calls, 0, self.month_cost) if self.month == this_month() else Amount()


def this_month() -> date:
    return timezone.now().date().replace(day=1)


class ServedRequest(models.Model):
    """The figures of one request to /v1. Nothing that the caller or the model wrote is in this row."""

    class Rank(models.IntegerChoices):
        REPORTED_WRONG = 0
        SPLIT_VOTES = 1
        OTHER = 2

    class Decision(models.TextChoices):
        ACCEPTED = "accepted"
        DISMISSED = "dismissed"

    completion_id = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)
    key = models.ForeignKey(Key, models.PROTECT, null=True, related_name="requests")
    user = models.CharField(max_length=150, blank=True, help_text="Whose token it came with, if no key.")
    tree = models.ForeignKey(Tree, models.CASCADE, null=True, related_name="requests")
    label = models.CharField(max_length=100, blank=True)
    deployment = models.ForeignKey(
        Deployment,
        models.SET_NULL,
        null=True,
        db_index=False,
        related_name="+",
        help_text="Null if it named a version's number, or another solver.",
    )
    version = models.ForeignKey(Version, models.CASCADE, null=True, db_index=False, related_name="+")
    solver = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=200, blank=True, help_text="The solver's, at that time.")
    classifier = models.CharField(max_length=100, blank=True)
    method = models.CharField(max_length=40, blank=True)

    tier = models.CharField(max_length=10, blank=True, help_text="The exit. Empty for methods with no tiers.")
    domain = models.TextField(blank=True)
    votes = models.PositiveIntegerField(default=0, help_text="Attempts that gave the answer.")
    attempts = models.PositiveIntegerField(default=0)
    cards = models.JSONField(default=list, help_text="The numbers of the cards read.")
    calls = models.PositiveIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(null=True, help_text="Null where it is not known, for lack of prices.")
    seconds = models.FloatField(default=0)
    status = models.PositiveSmallIntegerField(default=200, help_text="499: it was broken off.")
    error = models.TextField(blank=True)

    correct = models.BooleanField(null=True, help_text="What the feedback said.")
    kept_until = models.DateTimeField(null=True, help_text="When its text is erased. Null if it has none.")
    rank = models.SmallIntegerField(choices=Rank, null=True, help_text="Null unless it waits in the inbox.")
    decision = models.CharField(max_length=10, choices=Decision, blank=True)
    decided_by = models.CharField(max_length=200, blank=True)
    # Not foreign keys, which would keep a dataset's problems from being removed.
    problem = models.BigIntegerField(null=True, help_text="The problem that it became.")
    addition = models.PositiveIntegerField(null=True, help_text="Null if the dataset had the problem.")

    class Meta:
        indexes = [
            models.Index(
                fields=["tree", "rank", "-id", "kept_until"],
                condition=models.Q(rank__isnull=False),
                name="requests_in_the_inbox",
            ),
            models.Index(
                fields=["kept_until"], condition=models.Q(kept_until__isnull=False), name="requests_with_text"
            ),
            models.Index(
                fields=["problem"], condition=models.Q(problem__isnull=False), name="accepted_requests"
            ),
            models.Index(fields=["id"], condition=models.Q(status__gt=200), name="failed_requests"),
        ]

    @property
    def has_text(self) -> bool:
        return self.kept_until is not None and self.kept_until > timezone.now()

    @property
    def decision_mark(self) -> str:
        """Tells one decision on it from another."""
        return f"{self.decision} {self.problem} {self.decided_by}"

    @cached_property
    def text(self) -> "KeptText | None":
        return getattr(self, "kept", None) if self.has_text else None


def _one_page() -> bytes:
    return bytes(4096)


class KeptText(models.Model):
    """What was said in a request, where its label keeps that."""

    request = models.OneToOneField(ServedRequest, models.CASCADE, primary_key=True, related_name="kept")
    # SQLite leaves stray copies of the start of a row when it moves rows between pages, even with
    # secure_delete. This must come before the text: it pushes that onto overflow pages, which are wiped.
    padding = models.BinaryField(default=_one_page)
    problem = models.TextField()
    context = models.TextField(blank=True, help_text="The system and earlier messages, if passed on.")
    reply = models.TextField(blank=True)
    answer = models.TextField(blank=True)
    answers = models.JSONField(default=list, help_text="Each answer that an attempt gave, with its votes.")
    error = models.TextField(blank=True, help_text="In full. An endpoint's message may quote the prompt.")
    suggestion = models.TextField(blank=True, help_text="The corrected answer that the feedback gave.")
    comment = models.TextField(blank=True)


class TrafficSum(models.Model):
    """Sums over the requests of an hour or a day, so that charts need not read each. An id of 0 is none."""

    hours = models.PositiveSmallIntegerField()
    start = models.DateTimeField()
    tree_id = models.BigIntegerField()
    label = models.CharField(max_length=100)
    deployment_id = models.BigIntegerField()
    key_id = models.BigIntegerField()
    sums = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["hours", "start", "tree_id", "label", "deployment_id", "key_id"],
                name="one_traffic_sum_each",
            )
        ]


class Inbox(models.Model):
    """Where the requests go that a tree's reviewers accept."""

    tree = models.OneToOneField(Tree, models.CASCADE, primary_key=True, related_name="inbox")
    dataset_name = models.CharField(max_length=100, help_text="It is created with its first problem.")
    held_out_share = models.PositiveSmallIntegerField(default=20, help_text="Percent, for the test split.")
