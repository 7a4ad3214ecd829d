from typing import Any

from django.core.exceptions import FullResultSet
from django.db import connection, models

from solver.engine.answers.kinds import AnswerKind


class Split(models.TextChoices):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


HELD_OUT = (Split.VALIDATION, Split.TEST)


class _ShownDatasets(models.Manager["Dataset"]):
    def get_queryset(self) -> models.QuerySet["Dataset"]:
        return super().get_queryset().filter(hidden=False)


class Dataset(models.Model):
    class Grader(models.TextChoices):
        """What grades in place of the kind of answer. Votes always follow the kind."""

        JUDGE = "judge"
        WEBHOOK = "webhook"

    name = models.CharField(max_length=100, unique=True)
    source = models.TextField(blank=True)
    answer_kind = models.JSONField(default=dict, help_text="An AnswerKind, without its defaults.")
    grader = models.CharField(max_length=10, choices=Grader, blank=True)
    judge = models.ForeignKey("solver.Endpoint", models.PROTECT, null=True, related_name="judged_datasets")
    webhook_url = models.CharField(max_length=500, blank=True)
    encrypted_webhook_secret = models.TextField(blank=True)
    deleted_evaluations = models.JSONField(default=dict, help_text="How many there were, for each split.")
    archived = models.DateTimeField(null=True, blank=True)
    created_by = models.CharField(max_length=150, blank=True)
    created = models.DateTimeField(auto_now_add=True)
    hidden = models.BooleanField(default=False, help_text="While its first import or its deletion runs.")

    objects = _ShownDatasets()
    with_hidden = models.Manager()

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> AnswerKind:
        return AnswerKind(**self.answer_kind)


class WebhookVerdict(models.Model):
    """What a dataset's webhook said of one answer to one problem."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="webhook_verdicts", db_index=False)
    key = models.CharField(max_length=64, help_text="A digest of the problem, the reference and the answer.")
    passed = models.BooleanField()
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "key"], name="one_webhook_verdict_each")]


class ProblemQuerySet(models.QuerySet["Problem"]):
    def in_use(self) -> "ProblemQuerySet":
        return self.filter(excluded=False)

    def held_out(self) -> "ProblemQuerySet":
        """Validation and test problems, and their duplicates in any dataset."""
        return self.filter(self._has_held_out_duplicate())

    def withheld(self) -> "ProblemQuerySet":
        """Training problems hidden from the teacher, because they have a validation or test duplicate."""
        return self.filter(split=Split.TRAIN).held_out()

    def teachable(self) -> "ProblemQuerySet":
        """The only problems that a teacher or curator may see."""
        return self.in_use().filter(~self._has_held_out_duplicate(), split=Split.TRAIN)

    @staticmethod
    def _has_held_out_duplicate() -> models.Exists:
        return models.Exists(Problem.objects.filter(family=models.OuterRef("family"), split__in=HELD_OUT))


def hidden_additions() -> list[int]:
    # Plain SQL, since it comes before every query of problems.
    with connection.cursor() as cursor:
        cursor.execute("SELECT number FROM solver_addition WHERE hidden IS NOT NULL")
        return [number for (number,) in cursor.fetchall()]


class _IsShown(models.Func):
    """Left out of the SQL while nothing is hidden, so that counts are still read from an index alone."""

    output_field = models.BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        if not (hidden := hidden_additions()):
            raise FullResultSet
        column, parameters = compiler.compile(self.source_expressions[0])
        return f"COALESCE({column}, 0) NOT IN ({', '.join(map(str, hidden))})", parameters


class _ShownProblems(models.Manager["Problem"]):
    def get_queryset(self) -> ProblemQuerySet:
        return ProblemQuerySet(self.model, using=self._db).filter(_IsShown("addition"))


ProblemManager = _ShownProblems.from_queryset(ProblemQuerySet)


class Problem(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="problems")
    split = models.CharField(max_length=10, choices=Split, default=Split.TRAIN)
    imported_split = models.CharField(
        max_length=10,
        choices=Split,
        blank=True,
        default="",
        help_text="Where it was added. Empty if unknown.",
    )
    excluded = models.BooleanField(default=False)
    family = models.BigIntegerField(help_text="Shared by problems that are the same or nearly so.")
    subject = models.TextField(blank=True)
    level = models.TextField(blank=True)
    source_id = models.TextField(blank=True)
    answer = models.TextField()
    text = models.TextField()
    solution = models.TextField(blank=True)
    columns = models.JSONField(default=dict, help_text="The file's other short columns, such as the year.")
    search_text = models.TextField(default="", help_text="The text and source id, case-folded for search.")
    addition = models.PositiveIntegerField(null=True, help_text="The number of the addition that brought it.")

    objects = ProblemManager()
    with_hidden = models.Manager()

    class Meta:
        indexes = [
            models.Index(fields=["family", "split"]),
            models.Index(fields=["dataset", "split", "excluded", "level", "subject"]),
            models.Index(fields=["addition", "id"], name="problems_by_addition"),
        ]


class Fingerprint(models.Model):
    """The hashes that find a problem's duplicates. See `solver/datasets/duplicates/fingerprints.py`."""

    problem = models.OneToOneField(Problem, models.CASCADE, primary_key=True, related_name="fingerprint")
    whole = models.BigIntegerField(db_index=True)
    answer = models.BigIntegerField()
    numbers = models.BigIntegerField()
    opening = models.BigIntegerField()
    number_bits = models.BigIntegerField()
    band_0 = models.BigIntegerField()
    band_1 = models.BigIntegerField()
    band_2 = models.BigIntegerField()
    band_3 = models.BigIntegerField()
    band_4 = models.BigIntegerField()
    band_5 = models.BigIntegerField()
    band_6 = models.BigIntegerField()
    band_7 = models.BigIntegerField()

    class Meta:
        # They hold all that a lookup tests, so that it reads only the rows that it wants.
        indexes = [
            models.Index(
                fields=[
                    *("answer", "numbers", "band_1", "band_0", "band_2", "band_3"),
                    *("band_4", "band_5", "band_6", "band_7", "opening", "problem"),
                ],
                name="fingerprints_by_answer",
            ),
            models.Index(
                fields=["numbers", "band_0", "band_1", "band_2", "band_3", "problem"],
                name="fingerprints_by_numbers",
            ),
        ]


class _ShownAdditions(models.Manager["Addition"]):
    def get_queryset(self) -> models.QuerySet["Addition"]:
        return super().get_queryset().filter(hidden=None)


class Addition(models.Model):
    """A batch of problems added together.

    Numbers are consecutive, so two concurrent imports collide on the primary key, and the loser repeats
    its duplicate check. The row is kept when its dataset is deleted, so that no number is reused.
    A correction takes a number too, in a row with no dataset, since it changes what is a duplicate.
    So does the write that shows a hidden addition.
    """

    number = models.PositiveIntegerField(primary_key=True)
    dataset = models.ForeignKey(Dataset, models.SET_NULL, null=True, related_name="additions")
    source = models.TextField(blank=True)
    content = models.CharField(max_length=64, default="", help_text="A digest of what was offered.")
    size = models.PositiveIntegerField()
    column_names = models.JSONField(default=list)
    labels = models.JSONField(default=dict, help_text="The subjects and the levels that occur.")
    skipped = models.JSONField(default=list, help_text="File, number and fault of each row left out.")
    corrections = models.JSONField(default=list, help_text="Problem, old and new answer of each update.")
    boilerplate = models.JSONField(default=list, help_text="Sentences that many of its problems share.")
    created_by = models.CharField(max_length=150, blank=True)
    created = models.DateTimeField(auto_now_add=True)
    problem_ids = models.BinaryField(help_text="What this write showed or corrected, for imports under way.")
    merged = models.JSONField(default=list, help_text="The old and new id of each family that it merged.")
    unusable = models.PositiveIntegerField(default=0, help_text="Rows left out. `skipped` lists the first.")
    job = models.PositiveBigIntegerField(null=True, help_text="The id of the job that imported it.")
    has_boilerplate = models.BooleanField(default=False)
    hidden = models.DateTimeField(
        null=True, help_text="While its problems are being written or removed: when that last went on."
    )

    objects = _ShownAdditions()
    with_hidden = models.Manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["number"], condition=models.Q(hidden__isnull=False), name="hidden_additions"
            ),
            models.Index(
                fields=["number"], condition=models.Q(has_boilerplate=True), name="additions_with_boilerplate"
            ),
        ]


class ProblemChange(models.Model):
    """One entry in a problem's history: its answer was corrected, or it was excluded or included again."""

    class Kind(models.TextChoices):
        CORRECTED = "corrected"
        EXCLUDED = "excluded"
        INCLUDED = "included"

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="changes")
    kind = models.CharField(max_length=10, choices=Kind)
    old_answer = models.TextField(blank=True)
    new_answer = models.TextField(blank=True)
    actor = models.CharField(max_length=150)
    created = models.DateTimeField(auto_now_add=True)
