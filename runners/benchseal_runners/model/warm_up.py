"""Wait for the server to load, send a warm-up request, and check its context size."""

import time

from msgspec import UNSET

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.records import brief
from benchseal.protocols.shared.model import Ready
from benchseal_runners.api import Attachments
from benchseal_runners.model.context import (
    NeededContext,
    is_transformers_serve,
    samplers_in,
    stated_context,
    stated_defaults,
    stated_slots,
)
from benchseal_runners.model.dialects import dialect_of
from benchseal_runners.model.endpoint import WARM_UP, Calls, Endpoint, Reply
from benchseal_runners.model.weights import Weights
from benchseal_runners.model.wire import LOOK_SECONDS, Response

THINKING_TOKENS = 512
"""Enough for most reasoning models to get to the warm-up's answer."""


def warm_up(endpoint: Endpoint, needed: NeededContext | None, weights: Weights | None) -> None:
    """Wait for the model to load, send one request, learn the server's ways, and check its context size.

    `weights` are those that benchseal serves itself.
    """
    wire, clock = endpoint.wire, time.monotonic_ns()
    _wait(endpoint)
    load_ms = (time.monotonic_ns() - clock) // 10**6
    attachments: Attachments = {}
    with endpoint.calls("warm-up", attachments) as calls:
        # Some servers load a model only at its first request. A reasoning model may be cut off here.
        reply = calls.send(WARM_UP, "warm-up", endpoint.settings.startup_seconds)
        _require_answer(calls, reply, endpoint.settings.startup_seconds)
    context = (weights and weights.context_tokens()) or stated_context(wire, endpoint.name)
    defaults = samplers_in(weights.generation_config()) if weights else stated_defaults(wire, endpoint.name)
    is_transformers = bool(weights) or is_transformers_serve(wire)
    endpoint.dialect = dialect_of(reply.body.decode(), defaults, is_transformers=is_transformers)
    endpoint.streams = reply.exchange.first_token_ms is not UNSET
    endpoint.context_tokens = context
    at_once = endpoint.settings.concurrency
    ready = Ready(
        load_ms,
        reply.exchange.duration_ms,
        context,
        calls.exchanges,
        concurrency=at_once if at_once > 1 else UNSET,
        defaults=defaults or UNSET,
    )
    endpoint.note(ready, attachments)
    if "stream" in endpoint.refused:
        say("The endpoint could not stream, so each reply comes whole.")
    if defaults and endpoint.dialect.always.keys() - endpoint.settings.extra_body.keys():
        say(f"The model's default penalty is turned off, with {brief(endpoint.dialect.always)}.")
    if at_once > 1 and (slots := stated_slots(wire, endpoint.name)) and slots < at_once:
        say(
            f"Warning: model.concurrency is {at_once}, but the server works on only {slots} at once, so the "
            f"others wait. Start llama.cpp with --parallel {at_once}, or lower model.concurrency."
        )
    if needed is None:
        return
    needed.require(context, served=bool(endpoint.settings.serve))
    if context is None:
        tokens = needed.context_tokens
        say(f"The endpoint does not report its context size, so make sure that it has {tokens:,} tokens.")


def _require_answer(calls: Calls, reply: Reply, seconds: int) -> None:
    """Stop at a server that files a finished answer as thinking. Every task would seem to get none."""
    if _is_only_thinking(reply) and reply.exchange.cut_off:
        reply = calls.send({**WARM_UP, "max_tokens": THINKING_TOKENS}, "warm-up", seconds)
    if _is_only_thinking(reply) and not reply.exchange.cut_off:
        raise CannotProceed(
            "The server sent the whole reply to the warm-up as thinking, with an empty answer.",
            "Its reasoning parser does not fit the model's chat template. Turn the parser off "
            "(llama.cpp: --reasoning-format none), and benchseal splits the thinking off itself.",
        )


def _is_only_thinking(reply: Reply) -> bool:
    return bool(reply.message.thinking) and not reply.text.strip()


def _wait(endpoint: Endpoint) -> None:
    """An endpoint that nobody is starting is waited for only if it is local and says that it is loading."""
    settings, address = endpoint.settings, endpoint.wire.address
    starting = bool(settings.serve or settings.command or settings.before)
    if not (starting or address.local):
        return
    url = address.server_route("/health") if address.local else address.route("/models")
    deadline, said = time.monotonic() + settings.startup_seconds, False
    while True:
        endpoint.require_server()
        response = endpoint.wire.request(url, LOOK_SECONDS)
        if not (response.status in (502, 503, 504) if isinstance(response, Response) else starting):
            return
        if time.monotonic() > deadline:
            raise CannotProceed(
                f"The model was not loaded after {settings.startup_seconds} s.",
                f"Check that the server listens at {address.url}, or raise model.startup_seconds.",
            )
        if not said:
            say(f"Waiting for {endpoint.name} to load.")
            said = True
        time.sleep(0.2)
