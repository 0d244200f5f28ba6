"""What a server says about itself, such as its context's size, and whether that is enough."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.samplers import PENALTIES, SAMPLERS
from benchseal_runners.model.responses import is_busy
from benchseal_runners.model.wire import LOOK_SECONDS, Response, Wire

_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_PAUSES = (0.1, 0.2, 0.5, 1, 2)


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
        stated.append(_generation_settings(_props(wire, name)).get("n_ctx"))
        ollama = _look(wire, address.server_route("/api/ps"), "models")
        stated += [entry.get("context_length") for entry in _entries(ollama, "name", name, f"{name}:latest")]
        studio = _look(wire, address.server_route("/api/v0/models"), "data")
        stated += [entry.get("loaded_context_length") for entry in _entries(studio, "id", name)]
    listed = _entries(_look(wire, address.route("/models"), "data"), "id", name)
    stated += [entry.get(field) for entry in listed for field in _CONTEXT_FIELDS]
    return next((tokens for tokens in stated if type(tokens) is int and 0 < tokens < 2**31), None)


def stated_slots(wire: Wire, name: str) -> int | None:
    """Ask llama.cpp how many requests it works on at once. Other servers do not say."""
    slots = None if wire.address.service else _props(wire, name).get("total_slots")
    return slots if type(slots) is int else None


def stated_defaults(wire: Wire, name: str) -> dict[str, float] | None:
    """Ask llama.cpp or Ollama for its default penalties and samplers. Other servers do not say."""
    if wire.address.service:
        return None
    params = _generation_settings(_props(wire, name)).get("params")
    if isinstance(params, dict):
        return samplers_in(params)
    if _look(wire, wire.address.server_route("/api/ps"), "models") is None:
        return None
    shown = _page(wire, wire.address.server_route("/api/show"), json.dumps({"model": name}).encode())
    lines = re.findall(r"^(\w+) +(-?\d{1,9}(?:\.\d+)?)$", str(shown.get("parameters")), re.MULTILINE)
    return samplers_in({setting: float(value) for setting, value in lines}) or None


def samplers_in(settings: Mapping[str, Any]) -> dict[str, float]:
    """Pick the penalties and samplers from a server's settings. llama.cpp gives 1.1 as 1.100000023841858."""
    values = {name: settings.get(name) for name in (*PENALTIES, *SAMPLERS)}
    return {
        name: round(float(value), 6)
        for name, value in values.items()
        if isinstance(value, int | float) and abs(value) < 2**31
    }


def is_transformers_serve(wire: Wire) -> bool:
    """It is known by a route that no other server has."""
    routes = (
        None if wire.address.service else _look(wire, wire.address.server_route("/openapi.json"), "paths")
    )
    return isinstance(routes, dict) and {"/load_model", "/reset"} <= routes.keys()


def _props(wire: Wire, name: str) -> dict[str, Any]:
    """Ask llama.cpp about itself. In router mode it tells only of a model that is named."""
    url = wire.address.server_route("/props")
    props = _page(wire, url)
    if props.get("role") == "router":
        return _page(wire, str(httpx.URL(url).copy_set_param("model", name)))
    return props


def _generation_settings(props: Mapping[str, Any]) -> dict[str, Any]:
    settings = props.get("default_generation_settings")
    return settings if isinstance(settings, dict) else {}


def _page(wire: Wire, url: str, content: bytes | None = None) -> dict[str, Any]:
    """Read a JSON object, or nothing. A busy gateway is asked again, since its error says nothing."""
    response = wire.request(url, LOOK_SECONDS, content)
    for pause in _PAUSES:
        if not (isinstance(response, Response) and is_busy(response.status, "")):
            break
        wire.closed.wait(pause)
        response = wire.request(url, LOOK_SECONDS, content)
    try:
        page = json.loads(response.text)
    except (ValueError, RecursionError):
        return {}
    return page if isinstance(page, dict) else {}


def _look(wire: Wire, url: str, field: str) -> Any:
    return _page(wire, url).get(field)


def _entries(listing: Any, key: str, *names: str) -> list[dict[str, Any]]:
    models = [entry for entry in listing if isinstance(entry, dict)] if isinstance(listing, list) else []
    return [entry for entry in models if entry.get(key) in names]
