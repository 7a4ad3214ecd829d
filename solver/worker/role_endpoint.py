"""The endpoint that plays one role in a job: the most that a call to it can cost, and what one did cost."""

import asyncio
import string
from dataclasses import replace
from typing import Any

from solver import endpoints, prices
from solver.engine.llm.calls import Completion, Request
from solver.jobs.caps import Amount, Need
from solver.worker.connection_pool import ConnectionPool

# Output tokens allowed to a reply where the endpoint has no token cap. Short replies come back first, so
# what a call waits for shrinks slowly from the first figure to the second.
_LONG_REPLY, _SHORT_REPLY = 32_000, 8_192
_HALVED_AFTER_REPLIES = 10
_TIMES_THE_LONGEST = 4
_FEWEST_TOKENS = 16  # OpenAI refuses a lower limit
_CHAT_TEMPLATE_TOKENS = 100
_PROSE = f"{string.ascii_letters} ".encode()


class RoleEndpoint:
    def __init__(self, pool: ConnectionPool, launched: dict[str, Any]) -> None:
        self.pool = pool
        # Reserving only for calls that are next in line keeps what is known of their size fresh.
        self.reserving = asyncio.Semaphore(pool.endpoint.concurrency + 8)
        self._replies = self._written = self._longest = 0
        # What a server has done beyond the worst case: added a prompt, charged more, or ignored a limit.
        self._added_tokens, self._markup, self._ignores_limits = 0, 1.0, False
        self.configure(launched)

    def configure(self, launched: dict[str, Any]) -> None:
        """Takes the settings that the job was launched with."""
        self.launched = launched
        self.client = self.pool.client(endpoints.connection(self.pool.endpoint, launched))

    def need(self, request: Request, cut_at: int = 0) -> Need:
        """`cut_at` is the limit that cut an earlier draw short."""
        read = _most_prompt_tokens(request)
        prompt = Amount(1, read + self._added_tokens, self._markup * endpoints.cost(self.launched, read, 0))
        if request.purpose == "embed":
            return Need(prompt)
        if cap := self.client.connection.token_cap:
            wanted = most = cap
        else:
            prior = _LONG_REPLY * _HALVED_AFTER_REPLIES // (_HALVED_AFTER_REPLIES + self._replies)
            wanted = max(prior, _SHORT_REPLY, _TIMES_THE_LONGEST * self._longest)
            most = max(wanted, _LONG_REPLY)
        least = min(max(_FEWEST_TOKENS, cut_at + 1, self._longest * self._ignores_limits), wanted)
        price = self._markup * endpoints.cost(self.launched, 0, 1)
        return Need(prompt, price, least, wanted, most, self.pool.endpoint.concurrency)

    def was_cut_by_limit(self, request: Request, reply: Completion) -> bool:
        """Whether the job's caps ended the reply, and not the model or the endpoint's own token cap."""
        if reply.finish != "length" or not request.limit or request.limit == self.client.connection.token_cap:
            return False
        return reply.output_size >= request.limit * (0.3 if reply.output_tokens is None else 0.95)

    def spent(self, request: Request, reply: Completion) -> tuple[Amount, prices.Charge]:
        if request.limit:
            reply = self._at_its_most(request, reply, request.limit)
        charge = prices.charge(self.launched, request, reply)
        return Amount(1, reply.input_size(request) + reply.output_size, charge.cost), charge

    def _at_its_most(self, request: Request, reply: Completion, limit: int) -> Completion:
        """A cap has to hold where the server reports no usage, so what is missing is not guessed low."""
        if reply.input_tokens is None:
            reply = replace(reply, input_tokens=_most_prompt_tokens(request))
        if reply.output_tokens is not None:
            return reply
        thinks_unseen = self.client.connection.reasoning_effort not in ("", "none") and not reply.thinking
        seen = min(_most_tokens(reply.text + reply.thinking), limit)
        return replace(reply, output_tokens=limit if thinks_unseen else seen)

    def learn_from(self, request: Request, reply: Completion, cost: float) -> None:
        self._replies += 1
        self._written += reply.output_size
        self._longest = max(self._longest, reply.output_size)
        if request.limit:
            read = _most_prompt_tokens(request)
            self._added_tokens = max(self._added_tokens, reply.input_size(request) - read)
            self._ignores_limits |= (reply.output_tokens or 0) > request.limit
            if worst := endpoints.cost(self.launched, read, reply.output_size):
                self._markup = max(self._markup, cost / worst)

    def presumed(self, request: Request, so_far: Completion) -> Completion:
        """What a reply may have come to after its connection was lost. Under a limit, the worst case."""
        usual = self._written // (self._replies or 1)
        return replace(so_far, output_tokens=request.limit or max(so_far.output_size, usual))


def _most_prompt_tokens(request: Request) -> int:
    return _most_tokens("".join(message["content"] for message in request.messages)) + _CHAT_TEMPLATE_TOKENS


def _most_tokens(text: str) -> int:
    """Digits, symbols and other scripts can take a token for each byte, and prose far fewer than half."""
    data = text.encode(errors="replace")
    return (len(data) + len(data.translate(None, _PROSE))) // 2
