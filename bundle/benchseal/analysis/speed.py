"""Tokens per second, derived for display from the records and transcripts. No summary holds them."""

import json
from collections.abc import Iterable
from operator import add
from typing import Annotated, Self

import msgspec
from msgspec.structs import asdict, astuple

from benchseal.format.records import Count, Record
from benchseal.protocols.shared.model import OWN_PURPOSES, Exchange

Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=2**53)]


class Speed(Record, frozen=True):
    """Totals over some replies. They add up, so that a long reply weighs more than a short one."""

    replies: int = 0
    output_tokens: int = 0
    request_ms: int = 0
    """With the prompt, any queue and the network."""
    streamed: int = 0
    first_token_ms: int = 0
    timed_by_server: int = 0
    prompt_n: int = 0
    """This and the rest are the server's timings, without the tokens that it had cached."""
    prompt_ms: float = 0
    predicted_n: int = 0
    predicted_ms: float = 0

    def __add__(self, other: Self) -> "Speed":
        return Speed(*map(add, astuple(self), astuple(other)))

    def per_second(self) -> "TokensPerSecond":
        """Give the rates. The server's count only if it timed every reply, since a part could be any part."""
        end_to_end = _rate(self.output_tokens, self.request_ms)
        if self.timed_by_server < self.replies:
            return TokensPerSecond(None, None, end_to_end)
        prompt = _rate(self.prompt_n, self.prompt_ms)
        return TokensPerSecond(prompt, _rate(self.predicted_n, self.predicted_ms), end_to_end)


def _rate(tokens: int, milliseconds: float) -> float | None:
    return 1000 * tokens / milliseconds if tokens and milliseconds >= 1 else None


class TokensPerSecond(Record, frozen=True):
    """The rates of a `Speed`. None stands for one that is not known."""

    prompt: float | None
    generation: float | None
    end_to_end: float | None

    def __str__(self) -> str:
        if self.generation is None:
            return f"{tokens_text(self.end_to_end)} tokens/s end to end" if self.end_to_end else ""
        prompt = f"prompt {tokens_text(self.prompt)} tokens/s, " if self.prompt else ""
        return f"{prompt}generation {tokens_text(self.generation)} tokens/s"


def tokens_text(per_second: float | None) -> str:
    """Give a rate such as `8.3` or `1,204`, or nothing for an unknown one."""
    if per_second is None:
        return ""
    if per_second < 1:
        return f"{per_second:.2g}"
    return f"{per_second:,.{1 if per_second < 100 else 0}f}"


class _Timings(msgspec.Struct):
    """What llama.cpp adds to a response."""

    prompt_n: Count
    prompt_ms: Milliseconds
    predicted_n: Count
    predicted_ms: Milliseconds


def _timed(response: str) -> Speed:
    try:
        timings = msgspec.convert(json.loads(response)["timings"], _Timings)
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError):
        return Speed()
    return Speed(timed_by_server=1, **asdict(timings))


def speed_of(exchanges: Iterable[tuple[Exchange, str | None]]) -> Speed:
    """Add up the tasks' replies, each given with its response's text if that is at hand.

    Warm-ups, probes and failed requests are left out.
    """
    total = Speed()
    for exchange, response in exchanges:
        if exchange.outcome != "reply" or exchange.purpose in OWN_PURPOSES:
            continue
        total += Speed(replies=1)
        if isinstance(exchange.first_token_ms, int):
            total += Speed(streamed=1, first_token_ms=exchange.first_token_ms)
        if exchange.usage:
            total += Speed(output_tokens=exchange.usage.output_tokens, request_ms=exchange.duration_ms)
        if response:
            total += _timed(response)
    return total
