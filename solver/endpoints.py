"""Sets up endpoints, and keeps their keys secret."""

import asyncio
import json
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cryptography.fernet import InvalidToken
from django.core.exceptions import ValidationError
from django.db import transaction

from solver.encryption import cipher
from solver.engine.llm.addresses import OPENAI_URL, check_url, is_hosted_by, tidy_url
from solver.engine.llm.calls import Connection, EndpointError, Request, user_message
from solver.engine.llm.retries import PROBE
from solver.engine.text import clean, clean_name
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models import Endpoint, Job

SAMPLING = ("temperature", "max_tokens", "reasoning_effort", "extra_body", "embedding_model")
# "n" and "seed" would undo the independence of attempts; the others are ours to set.
_RESERVED_FIELDS = {"model", "messages", "stream", "n", "seed"}
_TEST_SECONDS = 60
PRICES = ("input_price", "output_price", "cached_input_price")
FLEX_DISCOUNT = 0.5
# A server's refusal of a parameter may depend on any of these.
_SHAPE_REQUESTS = ("base_url", "model", "epoch", "encrypted_key", "flex", *SAMPLING)


class Preset(NamedTuple):
    name: str
    base_url: str
    concurrency: int
    hint: str


PRESETS = (
    Preset("OpenAI", OPENAI_URL, 32, "Needs an API key."),
    Preset("Ollama", "http://127.0.0.1:11434/v1", 2, "Raise OLLAMA_CONTEXT_LENGTH, or long prompts are cut."),
    Preset("vLLM", "http://127.0.0.1:8001/v1", 64, "Start it with --port 8001, as KACE uses 8000."),
    Preset("OpenRouter", "https://openrouter.ai/api/v1", 32, "Pin one provider in the extra body fields."),
)


def find(name: str) -> Endpoint:
    if endpoint := Endpoint.objects.filter(name=clean(name)).first():
        return endpoint
    known = ", ".join(Endpoint.objects.order_by("name").values_list("name", flat=True))
    raise NotFound(
        f'There is no endpoint "{name}". ' + (f"There are: {known}." if known else "Add one first.")
    )


def save(
    endpoint: Endpoint, *, api_key: str | None = None, same_model: bool = False, model_changed: bool = False
) -> Endpoint:
    """Stores a new or edited endpoint. An `api_key` of None keeps the stored key, unless the URL changed.

    `same_model` may also be said afterwards, of the last change that stopped the reuse of replies.
    """
    _validate(endpoint)
    with transaction.atomic():
        if Endpoint.objects.filter(name=endpoint.name).exclude(pk=endpoint.pk).exists():
            raise Conflict(f'There is already an endpoint named "{endpoint.name}".')
        if old := Endpoint.objects.select_for_update().filter(pk=endpoint.pk).first():
            _set_epoch(endpoint, old, same_model, model_changed)
            endpoint.encrypted_key = old.encrypted_key if old.base_url == endpoint.base_url else ""
        if api_key is not None:
            endpoint.encrypted_key = _encrypt(api_key)
        unchanged = old and all(getattr(old, name) == getattr(endpoint, name) for name in _SHAPE_REQUESTS)
        endpoint.adaptations = old.adaptations if old and unchanged else []
        endpoint.save()
    return endpoint


def _set_epoch(endpoint: Endpoint, old: Endpoint, same_model: bool, model_changed: bool) -> None:
    endpoint.epoch, endpoint.earlier_epoch = old.epoch, old.earlier_epoch
    endpoint.last_epoch = max(old.last_epoch, old.epoch)
    changed = _names_another_model(endpoint, old)
    if model_changed or (changed and not same_model):
        endpoint.epoch = endpoint.last_epoch = endpoint.last_epoch + 1
        # A new name is most likely a new model, so its replies can be taken back only to save a job.
        before = old.epoch if _jobs_using(old) else old.earlier_epoch or old.epoch
        stranded = any(job.unfinished for job in _jobs_using(old, before))
        reversible = not model_changed and (old.model == endpoint.model or stranded)
        endpoint.earlier_epoch = before if reversible else None
    elif same_model and not changed and old.earlier_epoch:
        if job := next((job for job in _jobs_using(old) if job.unfinished and job.calls_paid), None):
            raise Conflict(f"Job {job.pk} uses the replies since the change. Cancel it or let it finish.")
        endpoint.epoch, endpoint.earlier_epoch = old.earlier_epoch, None


def _names_another_model(endpoint: Endpoint, old: Endpoint) -> bool:
    return (tidy_url(endpoint.base_url), endpoint.model.strip()) != (old.base_url, old.model)


def _jobs_using(endpoint: Endpoint, epoch: int | None = None) -> list[Job]:
    wanted = endpoint.pk, epoch or endpoint.epoch
    jobs = Job.objects.only("endpoints", "state", "calls_paid").order_by("pk")
    return [
        job for job in jobs if any((used["id"], used["epoch"]) == wanted for used in job.endpoints.values())
    ]


def loss_on_saving(endpoint: Endpoint) -> str:
    """What saving this edit costs unless it is the same model. Empty if nothing."""
    old = Endpoint.objects.filter(pk=endpoint.pk).first()
    if not (old and _names_another_model(endpoint, old)):
        return ""
    paid = [job for job in _jobs_using(old) if job.calls_paid]
    stranded = ", ".join(f"job {job.pk}" for job in paid if job.unfinished)
    if stranded:
        return f"Its stored replies are no longer reused, and {stranded} cannot go on."
    return "Its stored replies are no longer reused." if paid else ""


@transaction.atomic
def delete(endpoint: Endpoint) -> None:
    for job in Job.objects.filter(state__in=Job.UNFINISHED):
        if any(used["id"] == endpoint.pk for used in job.endpoints.values()):
            raise Conflict(f'"{job.title}" still uses this endpoint. Cancel it or let it finish.')
    if dataset := endpoint.judged_datasets.first():
        raise Conflict(f'This endpoint judges the dataset "{dataset}". Change its grading first.')
    endpoint.delete()


def launch_settings(endpoint: Endpoint) -> dict[str, Any]:
    """What a job copies, so that later edits leave its attempts comparable."""
    copied = ("id", "name", "model", "epoch", "flex", *PRICES, *SAMPLING)
    discount = 0 if is_hosted_by(endpoint.base_url, "groq.com") else FLEX_DISCOUNT
    return {**{name: getattr(endpoint, name) for name in copied}, "flex_discount": discount}


def solver_of(launched: dict[str, dict[str, Any]]) -> list[Any]:
    """Of a job's endpoints, what decides the solver's replies. Jobs that differ in it do not compare."""
    return _what_decides_replies(launched.get("solver", {}))


def replies_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two endpoints' launch settings are the same model, sampled in the same way."""
    return _what_decides_replies(one) == _what_decides_replies(other)


def _what_decides_replies(used: dict[str, Any]) -> list[Any]:
    return [used.get(name) for name in ("id", "epoch", *SAMPLING) if name != "embedding_model"]


def connection(endpoint: Endpoint, launched: dict[str, Any] | None = None) -> Connection:
    sampling = {name: (launched or vars(endpoint))[name] for name in SAMPLING}
    key = _decrypt(endpoint)
    return Connection(
        endpoint.base_url, endpoint.model, key, timeout=endpoint.timeout, flex=endpoint.flex, **sampling
    )


def cost(launched: dict[str, Any], input_tokens: float, output_tokens: float) -> float:
    return (
        input_tokens * (launched["input_price"] or 0) + output_tokens * (launched["output_price"] or 0)
    ) / 1e6


def is_priced(launched: dict[str, Any]) -> bool:
    return launched["input_price"] is not None or launched["output_price"] is not None


@transaction.atomic
def save_refused_parameters(endpoint_id: int, used: Connection, refused: set[str]) -> None:
    """Only while the endpoint still has the settings that they were refused with."""
    endpoint = Endpoint.objects.select_for_update(no_key=True).filter(pk=endpoint_id).first()
    if endpoint and connection(endpoint) == used:
        endpoint.adaptations = sorted(refused.union(endpoint.adaptations))
        endpoint.save(update_fields=["adaptations"])


@dataclass
class Probe:
    ok: bool
    message: str
    models: list[str] = field(default_factory=list)  # what the server offers, when the call failed


def probe(endpoint: Endpoint, api_key: str | None = None) -> Probe:
    """One small real call, with the settings as given, saved or not."""
    from solver.engine.llm.client import Client  # openai takes most of a second to import

    _validate(endpoint)
    stored = Endpoint.objects.filter(pk=endpoint.pk, base_url=endpoint.base_url).first()
    kept_key = stored.encrypted_key if stored else ""
    trying = Endpoint(**{item.attname: getattr(endpoint, item.attname) for item in Endpoint._meta.fields})
    trying.encrypted_key = kept_key if api_key is None else _encrypt(api_key)
    trying.timeout = min(endpoint.timeout, _TEST_SECONDS)

    async def call() -> Probe:
        client, started = Client(connection(trying)), time.monotonic()
        try:
            reply = await client.send(Request("test", user_message(PROBE)))
        except EndpointError as error:
            offered = await asyncio.gather(asyncio.wait_for(client.models(), 5), return_exceptions=True)
            return Probe(False, str(error), offered[0][:200] if isinstance(offered[0], list) else [])
        finally:
            await client.close()
        notes = [f"{reply.model or endpoint.model} answered in {time.monotonic() - started:.1f} s."]
        if reply.model and endpoint.model not in reply.model:
            notes.append(f'You named "{endpoint.model}": check that this is the model you meant.')
        notes += [f"It refuses {name}, so KACE adapts." for name in sorted(client.refused)]
        if endpoint.flex and reply.service_tier != "flex":
            notes.append("The reply did not name the flex tier, so it counts at the full price.")
        if reply.finish == "length":
            notes.append("Even this short reply was cut off: raise the token cap.")
        return Probe(True, " ".join(notes))

    return asyncio.run(call())


def _validate(endpoint: Endpoint) -> None:
    endpoint.name = clean_name(endpoint.name, "endpoint")
    endpoint.base_url = tidy_url(clean(endpoint.base_url))
    for name in ("model", "reasoning_effort", "embedding_model"):
        setattr(endpoint, name, clean(getattr(endpoint, name)).strip())
    check_url(endpoint.base_url)
    endpoint.extra_body = _checked_extra_body(endpoint.extra_body or {})
    try:
        endpoint.clean_fields()
    except ValidationError as error:
        faults = (f"{name.replace('_', ' ')}: {said[0]}" for name, said in error.message_dict.items())
        raise InvalidInput(" ".join(faults).capitalize()) from None
    numbers = (getattr(endpoint, name) for name in ("temperature", *PRICES))
    if any(number != number for number in numbers):
        raise InvalidInput("The temperature and the prices must be numbers.")


def _checked_extra_body(body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise InvalidInput('The extra body fields must be a JSON object, such as {"top_k": 20}.')
    if reserved := sorted(_RESERVED_FIELDS & set(body)):
        raise InvalidInput(
            f"The extra body may not set {', '.join(reserved)}: attempts must be independent draws."
        )
    text = json.dumps(body, ensure_ascii=False)
    if text != clean(text) or "\\u0000" in text or json.loads(text, parse_constant=str) != body:
        raise InvalidInput("The extra body fields hold a value that cannot be stored, such as NUL or NaN.")
    return body


def _encrypt(api_key: str) -> str:
    api_key = api_key.strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise InvalidInput("The API key contains a non-ASCII or control character. Copy it again.")
    return cipher().encrypt(api_key.encode()).decode() if api_key else ""


def _decrypt(endpoint: Endpoint) -> str:
    try:
        return cipher().decrypt(endpoint.encrypted_key).decode() if endpoint.encrypted_key else ""
    except InvalidToken:
        raise InvalidInput(
            f'The API key of "{endpoint.name}" was stored under another secret key. Enter it again, '
            "or give every machine the same KACE_SECRET_KEY."
        ) from None
