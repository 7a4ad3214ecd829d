from typing import Any

from django.db import models

from solver.engine.answers.kinds import AnswerKind
from solver.engine.reading import Block
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS, DEFAULT_BUDGET, MATH_CARD_TYPES, card_text
from solver.errors import Conflict
from solver.models import Endpoint, Problem, Run, Snapshot, Trace

# People are recorded by user name: accounts live in kace_web, which this app must not depend on.


class AuthorKind(models.TextChoices):
    PERSON = "person"
    TEACHER = "teacher"
    CURATOR = "curator"
    IMPORT = "import"
    AUTOPILOT = "autopilot"


def _math_card_types() -> list[str]:
    return list(MATH_CARD_TYPES)


class Tree(models.Model):
    name = models.CharField(max_length=100, unique=True)
    description = models.TextField(blank=True)
    budget = models.PositiveIntegerField(default=DEFAULT_BUDGET, null=True, blank=True)
    method = models.CharField(max_length=40, default="kace")
    trust_labels = models.BooleanField(default=False)
    prompts = models.JSONField()
    task = models.TextField(blank=True)
    answer_kind = models.JSONField(default=dict, help_text="An AnswerKind, without its defaults.")
    card_types = models.JSONField(default=_math_card_types)
    origin = models.ForeignKey(
        "Version",
        models.PROTECT,
        null=True,
        related_name="forks",
        help_text="The version that it was forked from.",
    )
    changes = models.BigIntegerField(default=0, help_text="Counts writes, so readers can detect one.")
    archived = models.DateTimeField(null=True, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> AnswerKind:
        return AnswerKind(**self.answer_kind)


class FormerName(models.Model):
    """A name that a tree had. Programs that still ask for it get that tree."""

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="former_names")
    name = models.CharField(max_length=100, unique=True)


class SettingsRevision(models.Model):
    """A tree's settings after one change. Immutable."""

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="settings_revisions", db_index=False)
    number = models.PositiveIntegerField()
    values = models.JSONField(help_text="The tree's fields, by name.")
    author = models.CharField(max_length=200, blank=True)
    reason = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "number"], name="one_settings_revision_each")]


class Domain(models.Model):
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="domains")
    name = models.CharField(max_length=100)
    position = models.PositiveIntegerField()
    retired = models.BooleanField(default=False, help_text="Merged or renamed. Kept for old revisions.")
    retired_at = models.DateTimeField(null=True)
    renamed = models.BooleanField(default=False, help_text="The row is only a former name of its successor.")
    successor = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(
                fields=["tree", "name"], condition=models.Q(retired=False), name="one_domain_for_each_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def today(self) -> "Domain":
        """This domain, or the one that it has become by renames and merges."""
        return self.successor.today if self.retired and self.successor else self


class CardFields(models.Model):
    """A card's text and place, shared by revisions and proposals."""

    title = models.TextField()
    use_when = models.TextField(blank=True)
    body = models.TextField()
    type = models.CharField(max_length=20)
    tier = models.CharField(max_length=10, choices=[(name, name) for name in CARD_TIERS])
    domain = models.ForeignKey(Domain, models.PROTECT, null=True, related_name="+", help_text="Null: any.")
    size = models.PositiveIntegerField(default=0, help_text="Characters counted against the budget.")
    word_bits = models.BinaryField(default=b"", help_text="Its words hashed to bits, to compare texts.")
    similarity_group = models.BigIntegerField(default=0, help_text="Shared by near-duplicate texts.")

    class Meta:
        abstract = True

    @property
    def domain_name(self) -> str:
        return self.domain.name if self.domain else ANY_DOMAIN

    @property
    def block(self) -> Block:
        return Block(self.tier, self.domain_name)

    @property
    def text(self) -> str:
        return card_text(self.title, self.use_when, self.body)


class Card(models.Model):
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="cards")
    number = models.PositiveIntegerField()
    current = models.OneToOneField("Revision", models.PROTECT, null=True, related_name="current_of")
    inherited = models.JSONField(default=dict, help_text="Its provenance in the version that it came from.")
    sources = models.ManyToManyField(
        Problem, related_name="+", help_text="Problems behind the cards that it was copied or merged from."
    )
    imports = models.ManyToManyField(
        "Batch", related_name="+", help_text="The imports behind those cards, whose problems count too."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "number"], name="one_card_for_each_number")]

    def __str__(self) -> str:
        return f"Card {self.number}"

    @property
    def latest(self) -> "Revision":
        """The current revision. `current` is null only inside the transaction that creates the card."""
        assert self.current
        return self.current


class Revision(CardFields):
    """Immutable. Its proposal says who proposed it, and why."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    active = models.BooleanField(default=True)
    proposal = models.ForeignKey("Proposal", models.PROTECT, related_name="revisions")
    accepted_by = models.CharField(max_length=200, blank=True)
    accepter_kind = models.CharField(max_length=10, choices=AuthorKind, blank=True)
    approved_by = models.CharField(
        max_length=200, blank=True, help_text="Who accepted it, or approved the revision that it restores."
    )
    approved_by_person = models.BooleanField(default=False)
    amended = models.BooleanField(default=False, help_text="The reviewer edited it before accepting.")
    withdrawn = models.BooleanField(
        default=False, help_text="Its card's acceptance was undone, so the card counts as never added."
    )
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["card", "number"], name="one_revision_each")]
        indexes = [models.Index(fields=["similarity_group"])]


class Batch(models.Model):
    """The proposals of one phase of a round, or of one import."""

    class Kind(models.TextChoices):
        ADD = "add", "ADD"
        REFINE = "refine", "REFINE"
        IMPORT = "import"

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="batches")
    kind = models.CharField(max_length=10, choices=Kind)
    round_number = models.PositiveIntegerField(null=True)
    source = models.TextField(blank=True, help_text="The file imported, or the model that proposed.")
    undone = models.DateTimeField(null=True, help_text="When its round was last undone.")
    undone_by = models.CharField(max_length=200, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tree", "round_number", "kind"], name="one_batch_for_each_phase")
        ]

    def __str__(self) -> str:
        if self.round_number is None:
            return f"Import of {self.source}" if self.source else "Import"
        return f"Round {self.round_number} · {self.get_kind_display()}"


class LearnedOn(models.Model):
    """The problems that an import's cards were learned on. `cards/learned_on.py` reads and writes it."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="learned")
    packed_ids = models.BinaryField()
    additions = models.ManyToManyField(
        "solver.Addition", related_name="+", help_text="Those that hold them, which then cannot be undone."
    )


class Decision(models.Model):
    """One step of one reviewer, on one proposal or many. An undo names the decision that it takes back."""

    class Kind(models.TextChoices):
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        MOVED = "moved"
        DIRECT = "direct"

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="decisions", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    actor = models.CharField(max_length=200)
    actor_kind = models.CharField(max_length=10, choices=AuthorKind)
    undone_by = models.CharField(max_length=200, blank=True, help_text="Set even if some parts had to stay.")

    class Meta:
        indexes = [models.Index(fields=["tree", "actor", "id"])]


class Proposal(CardFields):
    class Action(models.TextChoices):
        ADD = "add"
        EDIT = "edit"
        RELOCATE = "relocate"
        DEPRECATE = "deprecate"
        RESTORE = "restore"

    class State(models.TextChoices):
        PENDING = "pending"
        ACCEPTED = "accepted"
        REJECTED = "rejected"

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="proposals")
    batch = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="proposals")
    origin_key = models.CharField(
        max_length=64, null=True, unique=True, help_text="Idempotency key: a retry creates no duplicate."
    )
    action = models.CharField(max_length=10, choices=Action)
    card = models.ForeignKey(Card, models.PROTECT, null=True, related_name="proposals")
    base = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    author = models.CharField(max_length=200)
    author_kind = models.CharField(max_length=10, choices=AuthorKind)
    reason = models.TextField(blank=True)
    traces = models.ManyToManyField(Trace, related_name="+")
    direct = models.BooleanField(default=False, help_text="Made and accepted in one step: never queued.")

    faults = models.JSONField(
        default=dict, help_text="The message of each stored check that it failed, by check name."
    )
    opinion = models.JSONField(null=True, help_text="A model's second opinion. Null until one is asked.")
    same_card = models.ForeignKey(Card, models.SET_NULL, null=True, related_name="+")
    group = models.BigIntegerField(null=True, help_text="The first proposal that a model says is the same.")

    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    decided_by = models.CharField(max_length=200, blank=True)
    decider_kind = models.CharField(max_length=10, choices=AuthorKind, blank=True)
    decided = models.DateTimeField(null=True)
    decision = models.ForeignKey(Decision, models.SET_NULL, null=True, related_name="proposals")
    result = models.ForeignKey(
        Revision, models.SET_NULL, null=True, related_name="+", help_text="What was accepted, while it is."
    )
    reopened = models.BooleanField(default=False, help_text="A decision on it was undone.")
    rejection = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["tree", "state", "id"]),
            models.Index(fields=["tree", "state", "batch", "tier", "domain"]),
            models.Index(fields=["similarity_group", "state"]),
            models.Index(fields=["group"]),
        ]

    @property
    def pending(self) -> bool:
        return self.state == self.State.PENDING

    @property
    def placement(self) -> str:
        """Stands for all that can change in a pending proposal. A decision sends back the one that it saw."""
        return f"{self.tier}:{self.domain_id or ANY_DOMAIN}:{self.type}"


class Move(models.Model):
    """A reviewer's move of a pending proposal, kept until it is undone."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="moves")
    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="moves")
    old_tier = models.CharField(max_length=10)
    old_domain = models.ForeignKey(Domain, models.PROTECT, null=True, related_name="+")
    new_tier = models.CharField(max_length=10)
    new_domain = models.ForeignKey(Domain, models.PROTECT, null=True, related_name="+")


class Presence(models.Model):
    """The proposal that a reviewer has open."""

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="presences", db_index=False)
    name = models.CharField(max_length=200)
    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="+")
    seen = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "name"], name="one_presence_each")]


class Version(models.Model):
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    tree_name = models.CharField(max_length=100, help_text="As it was when frozen. Exports carry this name.")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    revisions = models.ManyToManyField(Revision, related_name="versions")
    note = models.TextField(blank=True)
    card_count = models.PositiveIntegerField(default=0)
    approved_count = models.PositiveIntegerField(default=0, help_text="Cards that a person approved.")
    held_out = models.BooleanField(default=False, help_text="A card came from a validation or test problem.")
    provenance = models.JSONField(default=dict)
    created_by = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "number"], name="one_version_each")]

    def __str__(self) -> str:
        return f"{self.tree.name}@{self.number}"


def unless_served(collector: Any, field: Any, deployments: Any, using: str) -> None:
    """What deleting an endpoint does: it is refused while a label serves with it."""
    served = models.Q(deployment__in=deployments) | models.Q(candidate__in=deployments)
    if label := Label.objects.filter(served).first():
        raise Conflict(f"The label {label} serves with this endpoint. Move it to another, or remove it.")
    earlier = list(deployments)
    collector.add_field_update(field.model._meta.get_field("endpoint_deleted"), True, earlier)
    collector.add_field_update(field, None, earlier)


class Deployment(models.Model):
    """What a label serves, or has served. Moving the label makes a new one."""

    label_name = models.CharField(max_length=100)
    version = models.ForeignKey(Version, models.CASCADE, related_name="deployments")
    solver = models.ForeignKey(
        Endpoint, unless_served, null=True, related_name="+", help_text="Null until there is one to take."
    )
    classifier = models.ForeignKey(
        Endpoint, unless_served, null=True, related_name="+", help_text="Null: the solver."
    )
    method = models.CharField(max_length=40)
    endpoint_deleted = models.BooleanField(default=False)
    replaced = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="What a rollback goes to."
    )
    created_by = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.version} ({self.settings})"

    @property
    def setup(self) -> tuple[int, int | None, int | None, str]:
        """Equal for deployments that answer alike."""
        return self.version_id, self.solver_id, self.classifier_id, self.method

    @property
    def settings(self) -> str:
        missing = "a deleted endpoint" if self.endpoint_deleted else "no solver yet"
        solver = f"solver {self.solver}" if self.solver else missing
        classifier = f", classifier {self.classifier}" if self.classifier else ""
        return f"{solver}{classifier}, method {self.method}"


class Label(models.Model):
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="labels")
    name = models.CharField(max_length=100)
    version = models.ForeignKey(Version, models.CASCADE, related_name="labels")
    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="+")
    candidate = models.ForeignKey(Deployment, models.SET_NULL, null=True, related_name="+")
    candidate_share = models.PositiveSmallIntegerField(default=0, help_text="In percent of the requests.")
    keep_text_days = models.PositiveIntegerField(
        default=0, help_text="How long a request's text is kept. 0: it is never stored."
    )
    pass_context = models.BooleanField(
        default=True, help_text="Whether system and earlier messages reach the model."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "name"], name="one_label_for_each_name")]

    def __str__(self) -> str:
        return f"{self.tree.name}@{self.name}"


class TreeRun(models.Model):
    """Links a run to the tree that it read. It lives here because solver's models cannot refer to cards'."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="tree_run")
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="runs")
    version = models.ForeignKey(Version, models.PROTECT, null=True, related_name="runs")
    training = models.BooleanField(default=False, help_text="The run is a training pass of a round.")


class Event(models.Model):
    """The activity log, comments included."""

    tree = models.ForeignKey(Tree, models.CASCADE, related_name="events")
    kind = models.CharField(max_length=20)
    actor = models.CharField(max_length=200)
    actor_kind = models.CharField(max_length=10, choices=AuthorKind)
    text = models.TextField()
    card = models.ForeignKey(Card, models.CASCADE, null=True, related_name="events")
    proposal = models.ForeignKey(Proposal, models.CASCADE, null=True, related_name="events")
    version = models.ForeignKey(Version, models.CASCADE, null=True, related_name="events")
    created = models.DateTimeField(auto_now_add=True)
