"""One try of a request, whose fault a failed one is, and what to tell the user about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchseal.protocols.shared.model import (
    BUSY,
    FINAL,
    GENERATED,
    OUTPUT_LIMITS,
    OWN_PURPOSES,
    Exchange,
    last_asked,
)
from benchseal.protocols.shared.replies import Message
from benchseal_runners.model.responses import blames_account, is_busy
from benchseal_runners.model.streams import Stream
from benchseal_runners.model.wire import TOO_LARGE, NoResponse, Response

LONGEST_ASKED_PAUSE = 600
STALL_SECONDS = 120
SOONEST_CUT_MS = 10_000
"""No proxy gives up on a connection sooner."""
STOPS_BEFORE_REFUSAL = 2
"""How often a request that always breaks stops the run, before the next session records it as refused."""

_NEXT_STEPS = {
    401: "Put a valid key into an environment variable, and name that in model.api_key_env.",
    402: "Check the account's credit.",
    403: "Check that the key may use this model.",
    404: "Check that model.base_url ends as the service says, usually in /v1, and check model.name. "
    "If tasks are already finished, another name needs a new --out.",
    429: "This is not scored. Check the account's quota and rate limits, and continue with --resume. "
    "A higher model.retries waits longer.",
}


@dataclass(frozen=True)
class Try:
    exchange: Exchange
    message: Message
    response: Response | NoResponse

    @property
    def arrived(self) -> bool:
        return isinstance(self.response, Response) or self.response.outcome != "transient"

    @property
    def settled(self) -> bool:
        """Whether the request needs no further try. A warm-up or a probe must have reached the model."""
        return self.exchange.outcome in (GENERATED if self.exchange.purpose in OWN_PURPOSES else FINAL)

    @property
    def is_silent_timeout(self) -> bool:
        return self.exchange.outcome == "timeout" and self.response.stream is None

    @property
    def may_be_about_request(self) -> bool:
        """Whether it failed for another cause than the account, the load or the way to the server."""
        response = self.response
        if not isinstance(response, Response):
            return self.arrived
        if blames_account(response.status, response.text) or is_busy(response.status, response.text):
            return False
        return response.retry_after <= LONGEST_ASKED_PAUSE

    @property
    def is_stated_refusal(self) -> bool:
        """Whether the server said no. A connection or a stream that just broke says nothing."""
        return self.exchange.status not in (None, 200) or self.response.text == TOO_LARGE

    @property
    def may_be_cut_by_proxy(self) -> bool:
        return self.exchange.status is None and self.exchange.duration_ms >= SOONEST_CUT_MS


def may_be_caused_by_request(tries: Sequence[Try]) -> bool:
    """Whether a request arrived and failed the same way each time, for no cause that others would share."""
    arrived = [attempt for attempt in tries if attempt.arrived]
    if not arrived or not arrived[-1].may_be_about_request:
        return False
    if tries[-1].exchange.outcome == "refused":
        return True
    return len({attempt.exchange.status for attempt in arrived}) == 1


def broke_despite_probe(exchanges: Sequence[Exchange]) -> bool:
    """Whether these requests ended in a broken connection or stream, just after a probe was answered."""
    last = last_asked(exchanges)
    if last is None or last.outcome in FINAL or last.status not in (None, 200):
        return False
    return any(item.purpose == "probe" and item.outcome in GENERATED for item in exchanges[-2:])


def has_stalled(stream: Stream, seconds: float) -> bool:
    """Whether a stream that was open at its time limit had stopped, so that the model was not just slow."""
    silence = seconds - stream.last_piece
    return silence > max(min(seconds / 2, STALL_SECONDS), 2 * stream.longest_wait)


def slowness(stream: Stream, exchange: Exchange, setting: str) -> str:
    """Say how long the limit would have to be, at the speed of a reply that ran out of time."""
    said = f"The model was still writing after {exchange.duration_ms / 1000:,.0f} s, which is a timeout."
    limits = [limit for name in OUTPUT_LIMITS if type(limit := exchange.parameters.get(name)) is int]
    writing = stream.last_piece - stream.first_piece
    if not limits or writing <= 0:
        return said
    speed = (stream.pieces - 1) / writing
    needed = math.ceil(stream.first_piece + max(limits) / speed)
    return (
        f"{said} At {speed:,.1f} tokens a second, a reply of {max(limits):,} tokens "
        f"needs {setting}={needed} or more."
    )


def next_step(failed: Try, url: str) -> str:
    exchange = failed.exchange
    if exchange.status in _NEXT_STEPS:
        return _NEXT_STEPS[exchange.status]
    step = f"This is not scored. Check the server at {url}"
    if exchange.outcome == "timeout":
        setting = "startup_seconds" if exchange.purpose == "warm-up" else "request_seconds"
        return f"{step}; if it is only slow, raise model.{setting}."
    may_be_cut = exchange.status in BUSY or failed.may_be_cut_by_proxy
    if may_be_cut and failed.response.stream is None:
        remedy = (
            "reach it without the proxy" if exchange.parameters.get("stream") else "stream (model.stream)"
        )
        return f"{step}. If a proxy cuts requests that stay silent, {remedy}."
    return f"{step}."
