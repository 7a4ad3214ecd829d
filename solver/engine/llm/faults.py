"""Reads a server's errors: what went wrong, what to do about it, and whether trying again can help."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from solver.engine.llm.calls import EndpointError, Fault
from solver.engine.text import clean

CHECK_URL = "Check the endpoint's base URL, which usually ends in /v1."
_NO_MONEY = re.compile(r"insufficient_quota|credit.balance|(usage|spend)_limit|insufficient (credit|balance)")
_IN_FLIGHT = re.compile(r"in.flight")
_FLEX_IS_FULL = re.compile(r"resource.unavailable")
_SHARED_CACHE_IS_FULL = re.compile(r"context size has been exceeded|kv cache")
_TOO_LONG = re.compile(r"context.(length|window|size)|(prompt|input) is too long|maximum model length")
_PER_MINUTE = re.compile(r"request too large.{0,200}per min")
_CAP_TOO_HIGH = re.compile(
    r"max_(completion_)?tokens.{0,60}(too large|at most|less than or equal|> \d|valid range|exceeds)"
)
_CAP_REACHED = re.compile(r"max_tokens or model output limit was reached")
_MOST_TOKENS = re.compile(r"(?:context length is|at most|or equal to|tokens: \d+ >|is \[1,) `?(\d{3,9})")
_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt|moderation|flagged")
_NO_MODEL = re.compile(
    r"model_not_found|not a valid model|(invalid|unknown) model|model.{0,80}not (found|exist)"
)
# Refusals that no prompt escapes: the server's words, the cause, and the setting to change.
_WRONG_SETTINGS = (
    (
        re.compile(r"v1/responses|responses api|not a chat model"),
        "The model does not take chat completions",
        "Choose another model.",
    ),
    (
        re.compile(r"deploymentnotfound"),
        "Azure has no such deployment",
        "Give the deployment's name as the model, and check the base URL.",
    ),
    (
        re.compile(r"data policy"),
        "No provider of the model meets the account's data policy",
        "Change the account's privacy settings, or choose another model.",
    ),
    (re.compile(r"service.tier"), "The model has no such service tier", "Turn off the endpoint's flex tier."),
    (_NO_MODEL, "The endpoint has no such model", "Correct its name."),
)
_GATEWAY_GAVE_UP = (408, 504, 524)
_OVERLOADED = (409, 503, 529)


def status_error(status: int, body: str, headers: Mapping[str, str]) -> EndpointError:
    lowered = body[:5000].lower()
    said = f"HTTP {status}: {_server_message(body)}"
    if _is_passing(status, lowered):
        return EndpointError(f"The endpoint is busy ({said}).", Fault.THROTTLED, _wait(headers))
    if status == 402 or _NO_MONEY.search(lowered):
        return EndpointError(f"The endpoint's quota or credit is used up ({said}). Add credit.", Fault.FATAL)
    if status in (413, 429) and _PER_MINUTE.search(lowered):
        advice = "The token cap counts against that limit: give the endpoint a token cap well below it."
        message = f"The request passes the account's tokens for a minute ({said})."
        return EndpointError(message, Fault.TOO_LONG, advice=advice)
    if status == 429 and _FLEX_IS_FULL.search(lowered):
        return EndpointError(f"The flex tier is full ({said}).", Fault.NO_CAPACITY, _wait(headers))
    if status == 429:
        return EndpointError(f"The endpoint is rate-limiting ({said}).", Fault.THROTTLED, _wait(headers))
    if status == 413 or _TOO_LONG.search(lowered):
        return EndpointError(f"The prompt is too long for the model ({said}).", Fault.TOO_LONG)
    if status in (400, 403) and _FILTERED.search(lowered):
        return EndpointError(f"The endpoint's filter refused the prompt ({said}).", Fault.FILTERED)
    if status == 401:
        return EndpointError(f"The endpoint refused the API key ({said}). Enter a valid key.", Fault.FATAL)
    if status == 403:
        advice = "Enter a valid key that may use this model."
        return EndpointError(f"The endpoint blocked the request ({said}).", Fault.FILTERED, advice=advice)
    for words, cause, advice in _WRONG_SETTINGS:
        if 400 <= status < 500 and words.search(lowered):
            return EndpointError(f"{cause} ({said}). {advice}", Fault.FATAL)
    if status in (404, 405) or 300 <= status < 400:
        return EndpointError(f"Nothing answers at that address ({said}). {CHECK_URL}", Fault.FATAL)
    if status in _GATEWAY_GAVE_UP:
        return EndpointError(f"A gateway gave up waiting for the reply ({said}).", Fault.LOST)
    if 400 <= status < 500 and status not in _OVERLOADED:
        advice = "Lower its token cap." if _CAP_TOO_HIGH.search(lowered) else "Check its settings."
        return EndpointError(f"The endpoint refused the request ({said}).", Fault.REJECTED, advice=advice)
    billed = status not in _OVERLOADED
    return EndpointError(f"The endpoint failed ({said}).", Fault.TRANSIENT, _wait(headers), billed=billed)


def _is_passing(status: int, lowered: str) -> bool:
    """OpenRouter's budget for calls in flight, llama.cpp's cache for all slots, and Groq's capacity."""
    words = {402: _IN_FLIGHT, 500: _SHARED_CACHE_IS_FULL}.get(status)
    return status == 498 or bool(words and words.search(lowered))


def reached_token_cap(error_text: str) -> bool:
    """OpenAI may report a reply that was cut off, and billed, as a 400."""
    return bool(_CAP_REACHED.search(error_text.lower()))


def cannot_write_that_much(error_text: str) -> bool:
    """Whether the error says that the model's longest reply to this prompt is below the token cap."""
    lowered = error_text.lower()
    return bool(_TOO_LONG.search(lowered) or _CAP_TOO_HIGH.search(lowered))


def most_tokens(error_text: str) -> float:
    """The context length or longest reply that an error names."""
    found = _MOST_TOKENS.search(error_text.lower())
    return int(found[1]) if found else math.inf


def _server_message(body: str) -> str:
    found: Any = "a web page" if body.lstrip().startswith("<") else body
    with suppress(ValueError, RecursionError):
        found = json.loads(body)
    if isinstance(found, list) and found:
        found = found[0]
    for key in ("error", "message", "detail"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return " ".join(clean(str(found)).split())[:300].rstrip(".") or "no message"


def _wait(headers: Mapping[str, str]) -> float | None:
    readers = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readers:
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := read()):
                return max(seconds, 0)
    return None
