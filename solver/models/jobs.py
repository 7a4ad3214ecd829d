from django.db import models


class Job(models.Model):
    """Something that a person launched. It owns the state, the caps and the spend of its runs."""

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        WAITING = "waiting", "Waiting for review"
        DONE = "done"
        CANCELLED = "cancelled"

    UNFINISHED = (State.RUNNING, State.PAUSED, State.WAITING)
    IMPORT = "import"  # the one kind that calls no model

    kind = models.CharField(max_length=20)
    title = models.TextField()
    arguments = models.JSONField()
    output = models.JSONField(null=True, help_text="What it found, for kinds that store it nowhere else.")
    arguments_key = models.CharField(max_length=64)
    seed = models.BigIntegerField(default=0)
    endpoints = models.JSONField(help_text="For each role, the endpoint's sampling settings at launch.")
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING, db_index=True)
    phase = models.TextField(blank=True)
    notice = models.TextField(blank=True, help_text="Why the job is paused or waiting, and what to do.")
    retrying = models.TextField(blank=True, help_text="The error that calls are being retried for.")
    worker = models.CharField(max_length=32, blank=True, help_text="The worker that runs the script.")

    max_calls = models.BigIntegerField(null=True, blank=True)
    max_tokens = models.BigIntegerField(null=True, blank=True)
    max_cost = models.FloatField(null=True, blank=True)
    calls_paid = models.BigIntegerField(default=0)
    tokens_paid = models.BigIntegerField(default=0)
    cost_paid = models.FloatField(default=0)
    calls_lost = models.BigIntegerField(default=0, help_text="Paid calls that gave no reply to keep.")
    saved_by_caching = models.FloatField(default=0)
    saved_by_flex = models.FloatField(default=0)
    retried_in_review = models.BooleanField(default=False, help_text="It goes back to that review.")

    created_by = models.CharField(max_length=150)
    created = models.DateTimeField(auto_now_add=True)
    resumed = models.DateTimeField(auto_now_add=True)
    calls_at_resume = models.BigIntegerField(default=0)
    finished = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["arguments_key"],
                condition=models.Q(state__in=["running", "paused", "waiting"]),
                name="one_unfinished_job_for_the_same_arguments",
            )
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def unfinished(self) -> bool:
        return self.state in self.UNFINISHED

    @property
    def failed(self) -> bool:
        """An import that is refused cancels itself."""
        return self.kind == self.IMPORT and bool((self.output or {}).get("error"))

    @property
    def reuse_note(self) -> str:
        """What becomes of its replies if it is cancelled."""
        if self.kind == self.IMPORT:
            return "Nothing is imported."
        if self.seed:
            return "It draws afresh, so a new launch pays for its attempts again."
        return "Its replies are kept, and a new launch reuses them."


# Claims name their worker by id, not by foreign key: one that slept past its lease may still write.


class Worker(models.Model):
    id = models.CharField(primary_key=True, max_length=32)
    heartbeat = models.DateTimeField()
    storage_fault = models.TextField(blank=True, default="", help_text="Why it cannot store its replies.")


class Lease(models.Model):
    """A worker's or web process's share of an endpoint's concurrency."""

    worker = models.CharField(max_length=32)
    endpoint = models.ForeignKey("solver.Endpoint", models.CASCADE)
    slots = models.PositiveIntegerField(default=0)
    # Only a web process sets these: the slots that its solves need, and its own heartbeat.
    wanted = models.PositiveIntegerField(null=True)
    renewed = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "endpoint"], name="one_lease_each")]


class Reservation(models.Model):
    """What a worker may be spending of a job's caps. A dead worker's stays, as it may have been paid."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="reservations")
    worker = models.CharField(max_length=32)
    calls = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "worker"], name="one_reservation_each")]
