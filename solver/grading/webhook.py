"""Asks a user's own server for a verdict, with a signed POST. KACE never runs users' code."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable
from typing import Any

from cryptography.fernet import InvalidToken

from solver.encryption import cipher
from solver.engine.answers import Verdict
from solver.engine.text import clean, digest
from solver.errors import InvalidInput
from solver.grading.verdicts import MAX_REASON, Grade, GraderError
from solver.models import Dataset, WebhookVerdict

SIGNATURE_HEADER = "X-KACE-Signature"
TIMEOUT_SECONDS = 30
CONCURRENCY = 4
RETRY_DELAYS = (0.2, 1.0)
_LONGEST_RESPONSE = 1 << 16

# Calls a function that uses the database, away from the event loop. Raises Halted once the job has stopped.
RunInThread = Callable[..., Awaitable[Any]]


def secret_of(dataset: Dataset) -> str:
    try:
        return cipher().decrypt(dataset.encrypted_webhook_secret).decode()
    except InvalidToken:
        raise InvalidInput(
            f"The webhook secret of “{dataset}” was stored under another secret key. "
            "An admin must set it again."
        ) from None


class Webhook:
    def __init__(self, dataset: Dataset, run: RunInThread) -> None:
        self._dataset = dataset
        self._secret = secret_of(dataset).encode()
        self._run = run
        self._slots = asyncio.Semaphore(CONCURRENCY)
        self._in_flight: dict[str, asyncio.Future[Grade]] = {}

    async def grade(self, problem: str, gold: str, answer: str, reply: str) -> Grade:
        """A verdict is stored under the problem, the reference and the answer, so each is asked for once."""
        key = digest([problem, gold, answer])
        if key not in self._in_flight:
            body = {"problem": problem, "reply": reply, "answer": answer, "reference": gold}
            asking = asyncio.ensure_future(self._with_retries(key, json.dumps(body).encode()))
            self._in_flight[key] = asking
            asking.add_done_callback(lambda _: self._in_flight.pop(key))
        return await asyncio.shield(self._in_flight[key])

    async def _with_retries(self, key: str, body: bytes) -> Grade:
        for delay in RETRY_DELAYS:
            try:
                return await self._stored_or_asked(key, body)
            except GraderError:
                await asyncio.sleep(delay)
        return await self._stored_or_asked(key, body)

    async def _stored_or_asked(self, key: str, body: bytes) -> Grade:
        verdicts = WebhookVerdict.objects.filter(dataset=self._dataset, key=key)
        # Looked up only once it has a slot, so that a job that was paused meanwhile posts nothing more.
        async with self._slots:
            if not (stored := await self._run(verdicts.first)):
                passed, reason = await self._post(body)
                stored = WebhookVerdict(dataset=self._dataset, key=key, passed=passed, reason=reason)
                await self._run(WebhookVerdict.objects.bulk_create, [stored], ignore_conflicts=True)
        return Grade(Verdict.of(stored.passed), stored.reason)

    async def _post(self, body: bytes) -> tuple[bool, str]:
        import aiohttp  # slow to import, and pages import this module

        signature = hmac.new(self._secret, body, "sha256").hexdigest()
        headers = {"Content-Type": "application/json", SIGNATURE_HEADER: f"sha256={signature}"}
        url, received = self._dataset.webhook_url, b""
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                aiohttp.request("POST", url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                while len(received) <= _LONGEST_RESPONSE and (part := await response.content.readany()):
                    received += part
        except TimeoutError:
            raise GraderError(f"The webhook did not answer within {TIMEOUT_SECONDS} s.") from None
        except aiohttp.ClientError:
            # The error names the address, which only admins may see.
            raise GraderError("The webhook could not be reached, or broke off its answer.") from None
        if response.status != 200:
            raise GraderError(f"The webhook answered with HTTP {response.status}.")
        if len(received) > _LONGEST_RESPONSE:
            raise GraderError(f"The webhook's answer is longer than {_LONGEST_RESPONSE // 1024} KB.")
        return _read_verdict(received)


def _read_verdict(received: bytes) -> tuple[bool, str]:
    try:
        said = json.loads(received)
    except (ValueError, RecursionError):
        said = None
    if not isinstance(said, dict) or not isinstance(said.get("pass"), bool):
        raise GraderError('The webhook must answer with JSON such as {"pass": true, "reason": "…"}.')
    return said["pass"], clean(str(said.get("reason") or ""))[:MAX_REASON]
