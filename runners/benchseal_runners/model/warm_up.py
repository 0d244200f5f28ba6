"""Wait for the server to load, send a warm-up request, and check its context size."""

import time

from msgspec import UNSET

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import Ready
from benchseal_runners.api import Attachments
from benchseal_runners.model.context import NeededContext, stated_context, stated_slots
from benchseal_runners.model.endpoint import WARM_UP, Endpoint
from benchseal_runners.model.tokens import token_fields
from benchseal_runners.model.wire import LOOK_SECONDS, Response


def warm_up(endpoint: Endpoint, needed: NeededContext | None, known: int | None) -> None:
    """Wait for the model to load, send one request, and check its context size.

    `known` is the context of a model whose files benchseal has read.
    """
    clock = time.monotonic_ns()
    _wait(endpoint)
    load_ms = (time.monotonic_ns() - clock) // 10**6
    attachments: Attachments = {}
    with endpoint.calls("warm-up", attachments) as calls:
        # Some servers load a model only at its first request. A reasoning model may be cut off here.
        reply = calls.send(WARM_UP, "warm-up", endpoint.settings.startup_seconds)
    endpoint.token_fields.update(token_fields(reply.body.decode()))
    context = known or stated_context(endpoint.wire, endpoint.name)
    at_once = endpoint.settings.concurrency
    ready = Ready(
        load_ms, reply.exchange.duration_ms, context, calls.exchanges, at_once if at_once > 1 else UNSET
    )
    endpoint.note(ready, attachments)
    if at_once > 1 and (slots := stated_slots(endpoint.wire)) and slots < at_once:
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
