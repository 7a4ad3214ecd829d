"""Reads what OpenAI-compatible servers really send. The SDK validates none of it."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from solver.engine.answers import split_thinking
from solver.engine.llm.calls import Completion, EndpointError, Fault
from solver.engine.text import clean

_FINISHES = {"stop": "stop", "eos": "stop", "end_turn": "stop", "length": "length", "max_tokens": "length"}
_SERVER_GAVE_UP = ("error", "abort", "aborted", "insufficient_system_resource")
_NO_MONEY = re.compile(r"insufficient_quota|credit_balance|(usage|spend)_limit|insufficient (credit|balance)")
_TOO_LONG = re.compile(r"context.(length|window|size)|(prompt|input) is too long|maximum model length")
_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt|moderation|flagged")
_NO_MODEL = re.compile(
    r"model_not_found|not a valid model|(invalid|unknown) model|model.{0,80}not (found|exist)"
)
_USAGE = ("prompt", "completion", "total")
_CHECK_URL = "Check the endpoint's base URL, which usually ends in /v1."


def parse_body(raw: bytes) -> dict[str, Any]:
    """The JSON of a 200, which may still be an error."""
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        what = "a web page" if raw.lstrip()[:1] == b"<" else "something that is not JSON"
        raise EndpointError(f"The endpoint answered with {what}. {_CHECK_URL}", Fault.TRANSIENT)
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise status_error(code if isinstance(code, int) else 200, json.dumps(body), {})
    return body


def read_completion(body: dict[str, Any]) -> Completion:
    try:
        choice = body["choices"][0]
        message = choice["message"]
        reason = str(choice.get("finish_reason") or "stop")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        thinking, text, closed = split_thinking(clean(content))
        thinking = clean(message.get("reasoning") or message.get("reasoning_content") or "") or thinking
    except (LookupError, TypeError, AttributeError):
        raise EndpointError("The endpoint's answer held no reply.", Fault.TRANSIENT) from None
    if reason in _SERVER_GAVE_UP or choice.get("error"):
        raise EndpointError("The endpoint broke off its reply.", Fault.TRANSIENT)
    finish = _FINISHES.get(reason, "refused") if closed else "length"
    if refusal := message.get("refusal"):
        finish, text = "refused", text or clean(str(refusal))
    return Completion(text, finish, thinking, clean(str(body.get("model") or ""))[:200], *_usage(body))


def read_embedding(body: dict[str, Any]) -> Completion:
    """The vector travels as a reply's text, so that it is stored and reused like any other."""
    try:
        vector = [round(float(value), 6) for value in body["data"][0]["embedding"]]
    except (LookupError, TypeError, ValueError):
        raise EndpointError("The endpoint's answer held no embedding.", Fault.TRANSIENT) from None
    return Completion(json.dumps(vector), input_tokens=_usage(body)[0], output_tokens=0)


def _usage(body: dict[str, Any]) -> tuple[int | None, int | None]:
    usage = body.get("usage")
    counts = [usage.get(f"{name}_tokens") if isinstance(usage, dict) else None for name in _USAGE]
    read, written, total = (
        count if isinstance(count, int) and 0 <= count < 2**31 else None for count in counts
    )
    # Some gateways leave thinking out of completion_tokens, but bill it.
    if read is not None and total is not None:
        written = max(written or 0, total - read)
    return read, written


def status_error(status: int, body: str, headers: Mapping[str, str]) -> EndpointError:
    """Says what went wrong, what to do about it, and whether trying again can help."""
    lowered = body[:5000].lower()
    said = f"HTTP {status}: {_server_message(body)}"
    if status == 402 or _NO_MONEY.search(lowered):
        return EndpointError(f"The endpoint's quota or credit is used up ({said}). Add credit.", Fault.FATAL)
    if status == 429:
        return EndpointError(f"The endpoint is rate-limiting ({said}).", Fault.THROTTLED, _wait(headers))
    if status == 413 or _TOO_LONG.search(lowered):
        return EndpointError(f"The prompt is too long for the model ({said}).", Fault.TOO_LONG)
    if status in (400, 403) and _FILTERED.search(lowered):
        return EndpointError(f"The endpoint's filter refused the prompt ({said}).", Fault.FILTERED)
    if status in (401, 403):
        return EndpointError(f"The endpoint refused the API key ({said}). Enter a valid key.", Fault.FATAL)
    if status < 500 and _NO_MODEL.search(lowered):
        return EndpointError(f"The endpoint has no such model ({said}). Correct its name.", Fault.FATAL)
    if status in (404, 405) or 300 <= status < 400:
        return EndpointError(f"Nothing answers at that address ({said}). {_CHECK_URL}", Fault.FATAL)
    if 400 <= status < 500 and status not in (408, 409):
        return EndpointError(
            f"The endpoint refused the request ({said}). Check its settings.", Fault.REJECTED
        )
    return EndpointError(f"The endpoint failed ({said}).", Fault.TRANSIENT, _wait(headers))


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
