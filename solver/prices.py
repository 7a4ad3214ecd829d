"""What a reply cost, and what the provider's cache and flex tier took off its list price."""

import math
from typing import Any, NamedTuple

from solver import endpoints
from solver.engine.llm.calls import Completion, Request

_CACHE_WRITE_PREMIUM = 0.25


class Charge(NamedTuple):
    cost: float = 0
    saved_by_caching: float = 0  # negative while more is written to the cache than read
    saved_by_flex: float = 0


def charge(launched: dict[str, Any], request: Request, reply: Completion) -> Charge:
    """The cost is the server's own figure where it gives one. The savings are at the endpoint's prices."""
    listed = endpoints.cost(launched, reply.input_size(request), reply.output_size)
    full, cached = launched["input_price"] or 0, launched.get("cached_input_price")
    read_cheaply = (reply.cached_tokens or 0) * (0 if cached is None else full - cached)
    caching = (read_cheaply - (reply.cache_write_tokens or 0) * full * _CACHE_WRITE_PREMIUM) / 1e6
    discount = launched.get("flex_discount", endpoints.FLEX_DISCOUNT) if reply.service_tier == "flex" else 0
    if cached is None and reply.cached_tokens and reply.cost is not None:
        # With no price for cached input, the server's own figure shows what it took off.
        caching = min(max(listed - reply.cost / (1 - discount), 0), reply.cached_tokens * full / 1e6)
    flex = (listed - caching) * discount
    return Charge(listed - caching - flex if reply.cost is None else reply.cost, caching, flex)


def lowest(launched: dict[str, Any], input_tokens: float, output_tokens: float) -> float:
    """If all the input is cached, and every reply comes from the flex tier where that is asked for."""
    cached = launched.get("cached_input_price")
    cheapest = launched if cached is None else {**launched, "input_price": cached}
    discount = launched["flex_discount"] if launched.get("flex") else 0
    return endpoints.cost(cheapest, input_tokens, output_tokens) * (1 - discount)


def dollars(amount: float) -> str:
    """To the cent, and below a dollar with three significant digits."""
    size = abs(amount)
    places = 2 - math.floor(math.log10(size)) if 1e-9 < size < 1 else 2
    whole, _, fraction = f"{size:,.{places}f}".partition(".")
    return f"{'−' * (amount < 0)}${whole}.{fraction.rstrip('0'):0<2}"
