from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from solver.engine.llm.calls import DEFAULT_TEMPERATURE, DEFAULT_TIMEOUT
from solver.storage.compression import CompressedTextField

MAX_CONCURRENCY = 2048
# Starts the keys of the empty replies that attempts are left with when theirs are pruned.
PRUNED = "pruned-"


def _price() -> "models.FloatField[float | None, float | None]":
    limits = [MinValueValidator(0), MaxValueValidator(1_000_000)]
    return models.FloatField(null=True, blank=True, validators=limits, help_text="For a million tokens.")


class Endpoint(models.Model):
    name = models.CharField(max_length=100, unique=True)
    base_url = models.CharField("base URL", max_length=500)
    model = models.CharField(max_length=200)
    encrypted_key = models.TextField(blank=True, editable=False)
    epoch = models.PositiveIntegerField(
        default=1, editable=False, help_text="Raised when the model changes, which retires its replies."
    )
    last_epoch = models.PositiveIntegerField(default=1, editable=False, help_text="The highest so far.")
    earlier_epoch = models.PositiveIntegerField(
        null=True, blank=True, editable=False, help_text="The one to go back to, if it is the same model."
    )
    concurrency = models.PositiveIntegerField(
        default=8,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_CONCURRENCY)],
        help_text="Calls in flight at once, over all runs and workers.",
    )
    temperature = models.FloatField(
        default=DEFAULT_TEMPERATURE,
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(2)],
        help_text="Attempts must differ for agreement to mean something. Empty: the server's default.",
    )
    max_tokens = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10_000_000)],
        help_text="A reply that is cut off casts no vote. Empty: no cap.",
    )
    reasoning_effort = models.CharField(max_length=20, blank=True)
    timeout = models.PositiveIntegerField(
        default=DEFAULT_TIMEOUT,
        validators=[MinValueValidator(1), MaxValueValidator(86_400)],
        help_text="Seconds that one whole reply may take.",
    )
    extra_body = models.JSONField(default=dict, blank=True, help_text="More fields for every request.")
    embedding_model = models.CharField(max_length=200, blank=True, help_text="For the embedding method.")
    input_price = _price()
    output_price = _price()
    cached_input_price = _price()
    flex = models.BooleanField(default=False, help_text="Ask for the provider's slower, half-price tier.")
    adaptations = models.JSONField(
        default=list, blank=True, editable=False, help_text="Parameters that the model has refused."
    )
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def has_key(self) -> bool:
        return bool(self.encrypted_key)


class Reply(models.Model):
    """What a model said, under the key that keeps it from being paid for twice."""

    key = models.CharField(primary_key=True, max_length=32)
    finish = models.CharField(max_length=10)
    model = models.TextField(blank=True, help_text="The name that the server reported.")
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cached_tokens = models.BigIntegerField(null=True)
    cache_write_tokens = models.BigIntegerField(null=True)
    service_tier = models.TextField(null=True)
    cost = models.FloatField(null=True, help_text="What the server said that it charged.")
    created = models.DateTimeField()
    text = CompressedTextField()
    thinking = CompressedTextField(blank=True)
