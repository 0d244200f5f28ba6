"""From a server that may still be loading to one that has answered, with a context that is large enough."""

import json
import time
from collections.abc import Iterator
from typing import Any

from benchseal.cli.output import say
from benchseal.errors import CannotProceed
from benchseal.protocols.model import Ready
from benchseal_runners.model.endpoint import WARM_UP, Endpoint
from benchseal_runners.model.wire import Response, Wire
from benchseal_runners.runner import Attachments

LOOK_SECONDS = 20
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


def warm_up(endpoint: Endpoint, needed: int | None, known: int | None) -> None:
    """`known` is the context of a model whose files benchseal has read."""
    clock = time.monotonic_ns()
    _wait(endpoint)
    load_ms = (time.monotonic_ns() - clock) // 10**6
    attachments: Attachments = {}
    with endpoint.calls("warm-up", attachments) as calls:
        # Some servers load a model only at its first request.
        reply = calls.send(WARM_UP, "warm-up", endpoint.settings.startup_seconds)
    context = known or next(_stated_contexts(endpoint.wire, endpoint.name), None)
    endpoint.note(Ready(load_ms, reply.exchange.duration_ms, context, calls.exchanges), attachments)
    require_context(context, needed)
    if needed and context is None:
        say(f"The endpoint does not state its context, so make sure that it has {needed:,} tokens.")


def require_context(context: int | None, needed: int | None) -> None:
    if needed and context and context < needed:
        raise CannotProceed(
            f"The model's context is {context:,} tokens, but the run is set up for {needed:,}.",
            "Start the server with a larger one (llama.cpp divides --ctx-size among --parallel slots), "
            "or lower the runner's context setting, which is a deviation.",
        )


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


def _look(wire: Wire, url: str, field: str) -> Any:
    response = wire.request(url, LOOK_SECONDS)
    try:
        return json.loads(response.text)[field]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _entries(listing: Any, key: str, *names: str) -> list[dict[str, Any]]:
    models = [entry for entry in listing if isinstance(entry, dict)] if isinstance(listing, list) else []
    return [entry for entry in models if entry.get(key) in names]


def _stated_contexts(wire: Wire, name: str) -> Iterator[int]:
    """There is no standard for this: llama.cpp, Ollama and the rest each have their own route."""
    address, stated = wire.address, []
    if not address.service:
        slot = _look(wire, address.server_route("/props"), "default_generation_settings")
        stated.append(slot.get("n_ctx") if isinstance(slot, dict) else None)
        loaded = _entries(
            _look(wire, address.server_route("/api/ps"), "models"), "name", name, f"{name}:latest"
        )
        stated += [entry.get("context_length") for entry in loaded]
    listed = _entries(_look(wire, address.route("/models"), "data"), "id", name)
    stated += [entry.get(field) for entry in listed for field in _CONTEXT_FIELDS]
    return (tokens for tokens in stated if type(tokens) is int and 0 < tokens < 2**31)
