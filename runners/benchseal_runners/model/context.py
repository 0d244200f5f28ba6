"""The size of a server's context: how to ask for it, and whether it is enough."""

import json
from dataclasses import dataclass
from typing import Any

from benchseal.errors import CannotProceed
from benchseal_runners.model.wire import LOOK_SECONDS, Wire

_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


@dataclass(frozen=True)
class NeededContext:
    """A runner's settings `context_tokens` and `output_tokens`, and the section that holds them."""

    section: str
    context_tokens: int
    output_tokens: int

    def require(self, context: int | None, *, served: bool) -> None:
        """Refuse a smaller context, naming settings that fit it. `served` means by `model.serve`."""
        if context is None or context >= self.context_tokens:
            return
        lower = f"--set {self.section}.context_tokens={context}"
        # The output is part of the context, and must leave room for the task.
        if self.output_tokens > context // 2:
            lower += f" --set {self.section}.output_tokens={max(1, context // 4)}"
        larger = (
            "Serve a model with a larger context"
            if served
            else "Start the server with a larger one (llama.cpp divides --ctx-size among --parallel slots)"
        )
        raise CannotProceed(
            f"The model's context is {context:,} tokens, but the run is set up for {self.context_tokens:,} "
            f"({self.section}.context_tokens).",
            f"{larger}, or add: {lower}\n"
            "Lower limits are a deviation. If tasks are already finished, new settings need a new --out.",
        )


def stated_context(wire: Wire, name: str) -> int | None:
    """Ask a server for its context. There is no standard: llama.cpp, Ollama and LM Studio have own routes."""
    address, stated = wire.address, []
    if not address.service:
        slot = _look(wire, address.server_route("/props"), "default_generation_settings")
        stated.append(slot.get("n_ctx") if isinstance(slot, dict) else None)
        ollama = _look(wire, address.server_route("/api/ps"), "models")
        stated += [entry.get("context_length") for entry in _entries(ollama, "name", name, f"{name}:latest")]
        studio = _look(wire, address.server_route("/api/v0/models"), "data")
        stated += [entry.get("loaded_context_length") for entry in _entries(studio, "id", name)]
    listed = _entries(_look(wire, address.route("/models"), "data"), "id", name)
    stated += [entry.get(field) for entry in listed for field in _CONTEXT_FIELDS]
    return next((tokens for tokens in stated if type(tokens) is int and 0 < tokens < 2**31), None)


def stated_slots(wire: Wire) -> int | None:
    """Ask llama.cpp how many requests it works on at once. Other servers do not say."""
    slots = None if wire.address.service else _look(wire, wire.address.server_route("/props"), "total_slots")
    return slots if type(slots) is int else None


def _look(wire: Wire, url: str, field: str) -> Any:
    response = wire.request(url, LOOK_SECONDS)
    try:
        return json.loads(response.text)[field]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _entries(listing: Any, key: str, *names: str) -> list[dict[str, Any]]:
    models = [entry for entry in listing if isinstance(entry, dict)] if isinstance(listing, list) else []
    return [entry for entry in models if entry.get(key) in names]
