"""Add up what calls to a model used and cost. Frozen with the protocols that use it."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import UNSET

from benchseal.format.records import Count, Record
from benchseal.protocols.shared.model import (
    FINAL,
    GENERATED,
    OUTPUT_LIMITS,
    OWN_PURPOSES,
    Exchange,
    ModelIdentity,
    Prices,
)


class ModelUse(Record, frozen=True):
    """Totals for a summary."""

    requests: Count = 0
    api_ms: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    cut_offs: Count = 0
    uncounted: Count = 0
    """Requests that may have been billed, but came with no token counts. They cost their worst case."""
    cost_microusd: Count | None = None
    """None without prices."""


def worst_case(prices: Prices, request_bytes: int, parameters: Mapping[str, Any]) -> int:
    """Give the most that a request can cost: a token for each byte, and all the output that it allows."""
    limits = [limit for name in OUTPUT_LIMITS if type(limit := parameters.get(name)) is int]
    return _microusd(request_bytes * prices.input + max([0, *limits]) * prices.output)


def _microusd(priced_tokens: int) -> int:
    return -(-priced_tokens // 10**6)


def _uncounted(exchange: Exchange) -> bool:
    may_be_billed = exchange.outcome in (*GENERATED, "timeout", "unanswered", "content-filter")
    dropped = exchange.outcome == "endpoint-refusal" and exchange.status is None
    had_begun = exchange.first_token_ms is not UNSET
    return exchange.usage is None and (may_be_billed or dropped or had_begun)


def cost(prices: Prices, exchange: Exchange) -> int:
    """Give a request's cost in millionths of a dollar, rounded up."""
    if usage := exchange.usage:
        written = usage.cache_write_tokens or 0
        write_price = prices.input * 5 // 4 if prices.cache_write is UNSET else prices.cache_write
        fresh = (usage.input_tokens - usage.cached_tokens - written) * prices.input
        cached = usage.cached_tokens * prices.cached_input + written * write_price
        return _microusd(fresh + cached + usage.output_tokens * prices.output)
    return worst_case(prices, exchange.request_bytes, exchange.parameters) if _uncounted(exchange) else 0


def model_use(model: ModelIdentity, exchanges: Iterable[Exchange]) -> ModelUse:
    """Add up all of these requests, whatever they were for."""
    every = list(exchanges)
    usages = [exchange.usage for exchange in every if exchange.usage]
    return ModelUse(
        requests=len(every),
        api_ms=sum(exchange.duration_ms for exchange in every),
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cut_offs=sum(item.cut_off for item in every if item.purpose not in OWN_PURPOSES),
        uncounted=sum(map(_uncounted, every)),
        cost_microusd=sum(cost(model.prices, exchange) for exchange in every) if model.prices else None,
    )


def task_use(model: ModelIdentity, exchanges: Iterable[Exchange]) -> ModelUse:
    """Add up what tasks used. Every figure that is shown for a task, or for all tasks, is defined here.

    Warm-ups and probes are left out. A failed try counts as a request, and may cost, but is not API time.
    """
    asked = [exchange for exchange in exchanges if exchange.purpose not in OWN_PURPOSES]
    return msgspec.structs.replace(model_use(model, asked), api_ms=api_ms(asked))


def api_ms(exchanges: Iterable[Exchange]) -> int:
    """Add up the time of the tasks' requests, without probes and failed tries."""
    asked = (exchange for exchange in exchanges if exchange.purpose not in OWN_PURPOSES)
    return sum(exchange.duration_ms for exchange in asked if exchange.outcome in FINAL)


def dollars(microusd: int) -> str:
    return f"${microusd / 10**6:,.{2 if microusd >= 10**5 or not microusd else 6}f}"
