"""Tokens per second, derived for display from the records and transcripts. No summary holds them."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Self

import msgspec

from benchseal.analysis.transcripts import AnyEvidence
from benchseal.format.records import Count, Record
from benchseal.protocols.shared.model import OWN_PURPOSES, Exchange
from benchseal.protocols.shared.replies import exchanges_with_bodies

Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=2**53)]


class Rate(Record, frozen=True):
    """Tokens, and the time that they took."""

    tokens: int = 0
    ms: float = 0.0

    def __add__(self, other: Self) -> "Rate":
        return Rate(self.tokens + other.tokens, self.ms + other.ms)

    @property
    def per_second(self) -> float | None:
        """None if there were no tokens, or too little time to measure."""
        return 1000 * self.tokens / self.ms if self.tokens and self.ms >= 1 else None


class Speed(Record, frozen=True):
    """Totals over some replies. They add up, so that a long reply weighs more than a short one."""

    replies: int = 0
    timed_by_server: int = 0
    prompt: Rate = Rate()
    """By the server's timings, without the tokens that it had cached."""
    generation: Rate = Rate()
    """By the server's timings."""
    end_to_end: Rate = Rate()
    """Output tokens over the requests' whole time, with the prompt, any queue and the network."""
    streamed: int = 0
    first_token_ms: int = 0
    """The sum over the streamed replies."""

    def __add__(self, other: Self) -> "Speed":
        return Speed(
            self.replies + other.replies,
            self.timed_by_server + other.timed_by_server,
            self.prompt + other.prompt,
            self.generation + other.generation,
            self.end_to_end + other.end_to_end,
            self.streamed + other.streamed,
            self.first_token_ms + other.first_token_ms,
        )

    def per_second(self) -> "TokensPerSecond":
        """Give the rates. The server's count only if it timed every reply, since a part could be any part."""
        if self.timed_by_server < self.replies:
            return TokensPerSecond(None, None, self.end_to_end.per_second)
        return TokensPerSecond(self.prompt.per_second, self.generation.per_second, self.end_to_end.per_second)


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


def _timings(response: str) -> _Timings | None:
    try:
        return msgspec.convert(json.loads(response)["timings"], _Timings)
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError):
        return None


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
            total += Speed(end_to_end=Rate(exchange.usage.output_tokens, exchange.duration_ms))
        timings = _timings(response) if response else None
        if timings:
            prompt = Rate(timings.prompt_n, timings.prompt_ms)
            generation = Rate(timings.predicted_n, timings.predicted_ms)
            total += Speed(timed_by_server=1, prompt=prompt, generation=generation)
    return total


def speed_of_units(evidence: AnyEvidence, units: Iterable[str]) -> Speed:
    """Add up the replies of these finished units. The evidence must be open, for their transcripts."""

    def responses() -> Iterator[tuple[Exchange, str | None]]:
        for unit in units:
            for exchange, bodies in exchanges_with_bodies(evidence, evidence.units[unit]):
                yield exchange, bodies.response if bodies else None

    return speed_of(responses())
