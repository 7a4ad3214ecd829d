"""Reads the replies that OpenAI-compatible servers really send, whole or streamed. The SDK validates none."""

import json
import re
from typing import Any

from solver.engine.answers import split_thinking
from solver.engine.llm.calls import Completion, EndpointError, Fault, PartialReply
from solver.engine.llm.faults import CHECK_URL, status_error
from solver.engine.text import clean

# Servers have many words for a reply that ended by itself, so the other endings are the ones listed.
_CUT_OFF = re.compile(r"length|max_|limit|time|repetition")
_REFUSED = re.compile(r"filter|refus|safety|block|prohibit|recitation|sensitive|guardrail|spii|tool|function")
_SERVER_GAVE_UP = re.compile(r"error|abort|cancel|insufficient")
_REPEATING = re.compile(r"(.{1,20}?)\1{29,}\s*\Z", re.DOTALL)
_STREAM_OPENINGS = (b"d", b":", b"e", b"i", b"r")  # data, a comment, event, id, retry
_decode = json.JSONDecoder().raw_decode


class BodyReader:
    """Takes a 200's body as it arrives. A server may answer a streamed request with a whole reply."""

    def __init__(self, partial: PartialReply) -> None:
        self.done = False
        self._partial = partial
        self._streamed: bool | None = None
        self._unread = bytearray()
        self._characters = 0
        self._facts: dict[str, Any] = {}
        self._reason = self._refusal = ""

    @property
    def streamed(self) -> bool:
        return bool(self._streamed)

    @property
    def finished(self) -> bool:
        """Whether the stream has said that the reply ended, so that losing the rest does no harm."""
        return self.done or bool(self._reason)

    @property
    def size(self) -> int:
        """What is held. A stream's framing is many times its text, and is not."""
        return self._characters + len(self._unread)

    def feed(self, data: bytes) -> None:
        if self._streamed is None and (opening := data.lstrip()):
            self._streamed = opening.startswith(_STREAM_OPENINGS)
        if not (self._streamed and (end := data.rfind(b"\n") + 1)):
            self._unread += data
            return
        lines: bytes | bytearray = data
        if self._unread or end < len(data):  # most pieces are whole lines, which need no copy
            lines, self._unread = self._unread + data[:end], bytearray(data[end:])
        for line in lines.decode("utf-8", "replace").split("\n"):
            if line and line.startswith(("data:", "error:")):
                self._read_event(line)

    def body(self) -> dict[str, Any]:
        """In the form of a whole reply."""
        if not self._streamed:
            return _parse_whole(self._unread)
        self.feed(b"\n")
        if not self.finished:
            raise EndpointError("The endpoint's stream ended before its reply did.", Fault.LOST)
        text, thinking = "".join(self._partial.text), "".join(self._partial.thinking)
        message = {"content": text, "reasoning": thinking, "refusal": self._refusal}
        return {**self._facts, "choices": [{"message": message, "finish_reason": self._reason}]}

    def _read_event(self, line: str) -> None:
        name, _, data = line.partition(":")
        if (data := data.strip()) in ("", "[DONE]"):
            self.done |= bool(data)
            return
        try:
            event = _decode(data)[0]
            if name == "error" or "error" in event:
                _raise_if_error({"error": event} if name == "error" else event)
            for choice in event.get("choices") or ():
                self._read_delta(choice.get("delta") or choice.get("message") or {})
                self._reason = "error" if choice.get("error") else choice.get("finish_reason") or self._reason
            if self._reason or "model" not in self._facts or event.get("usage"):
                self._facts |= {name: value for name, value in event.items() if value}
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise EndpointError(
                "The endpoint's stream held a line that cannot be read.", Fault.LOST
            ) from None

    def _read_delta(self, delta: dict[str, Any]) -> None:
        if content := delta.get("content"):
            self._partial.text.append(text := _text_of(content))
            self._characters += len(text)
        if thinking := delta.get("reasoning") or delta.get("reasoning_content"):
            self._partial.thinking.append(text := _text_of(thinking))
            self._characters += len(text)
        if refusal := delta.get("refusal"):
            self._refusal += refusal
            self._characters += len(refusal)


def _text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)


def _parse_whole(raw: bytearray) -> dict[str, Any]:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        page = raw.lstrip()[:1] == b"<"
        what = "a web page" if page else "something that is not JSON"
        raise EndpointError(
            f"The endpoint answered with {what}. {CHECK_URL}", Fault.TRANSIENT, billed=not page
        )
    _raise_if_error(body)
    return body


def _raise_if_error(body: dict[str, Any]) -> None:
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise status_error(code if isinstance(code, int) else 200, json.dumps(body), {})


def read_completion(body: dict[str, Any]) -> Completion:
    try:
        choice = body["choices"][0]
        reason = str(choice.get("finish_reason") or "").lower()
        message = choice.get("message") or {}  # Gemini sends none with a filtered reply
        thinking, text, closed = split_thinking(clean(_text_of(message.get("content") or "")))
        thinking = clean(message.get("reasoning") or message.get("reasoning_content") or "") or thinking
    except (LookupError, TypeError, AttributeError):
        raise EndpointError("The endpoint's answer held no reply.", Fault.TRANSIENT, billed=True) from None
    if _SERVER_GAVE_UP.search(reason) or choice.get("error"):
        raise EndpointError("The endpoint broke off its reply.", Fault.TRANSIENT, billed=True)
    usage = _usage(body)
    if refusal := message.get("refusal"):
        finish, text = "refused", text or clean(str(refusal))
    elif _REFUSED.search(reason):
        finish = "refused"
    elif _CUT_OFF.search(reason) or not closed:
        finish = "length"
    elif not (reason or text.strip() or thinking or usage["output_tokens"]):
        billed = bool(usage["input_tokens"] or usage["cost"])
        raise EndpointError("The endpoint sent an empty reply.", Fault.TRANSIENT, billed=billed)
    else:
        # Ollama breaks off a reply that repeats itself, and then gives no reason and counts no tokens.
        broken = not reason and (usage["output_tokens"] == 0 or _REPEATING.search(text[-700:]))
        finish = "length" if broken else "stop"
    if (text or thinking) and not (usage["input_tokens"] or usage["output_tokens"]):
        usage["input_tokens"] = usage["output_tokens"] = None
    model, tier = (clean(str(body.get(name) or ""))[:200] for name in ("model", "service_tier"))
    return Completion(text, finish, thinking, model, service_tier=tier or None, **usage)


def read_embedding(body: dict[str, Any]) -> Completion:
    """The vector travels as a reply's text, so that it is stored and reused like any other."""
    try:
        vector = [round(float(value), 6) for value in body["data"][0]["embedding"]]
    except (LookupError, TypeError, ValueError):
        raise EndpointError("The endpoint's answer held no embedding.", Fault.TRANSIENT) from None
    usage = _usage(body)
    return Completion(
        json.dumps(vector), input_tokens=usage["input_tokens"], output_tokens=0, cost=usage["cost"]
    )


def _usage(body: dict[str, Any]) -> dict[str, Any]:
    usage = _object(body, "usage") or _object(_object(body, "x_groq"), "usage")
    details = _object(usage, "prompt_tokens_details")
    read, written, total = (_count(usage.get(f"{name}_tokens")) for name in ("prompt", "completion", "total"))
    cached = _count(details.get("cached_tokens", usage.get("prompt_cache_hit_tokens")))
    if read is not None and cached and cached > read:  # a gateway that counts cached tokens apart
        read += cached
    # Some gateways leave thinking out of completion_tokens, but bill it.
    if read is not None and total is not None:
        written = max(written or 0, total - read)
    cost = _dollars(usage.get("cost"))
    # With the user's own key, OpenRouter's figure is only its fee.
    if cost is not None and usage.get("is_byok"):
        upstream = _dollars(_object(usage, "cost_details").get("upstream_inference_cost"))
        cost = None if upstream is None else cost + upstream
    return {
        "input_tokens": read,
        "output_tokens": written,
        "cached_tokens": cached,
        "cache_write_tokens": _count(details.get("cache_write_tokens")),
        "cost": cost,
    }


def _object(parent: dict[str, Any], name: str) -> dict[str, Any]:
    return found if isinstance(found := parent.get(name), dict) else {}


def _dollars(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e6 else None


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**31 else None
