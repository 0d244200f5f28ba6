"""What benchseal adds to a request, so that each kind of server does what the protocol means."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from benchseal.protocols.shared.samplers import PENALTIES
from benchseal_runners.model.tokens import VLLM_TOKENS, token_fields, with_token_fields

STREAM = {"stream": True, "stream_options": {"include_usage": True}}
_PROGRESS = {"return_progress": True}
"""Without it llama.cpp is silent while it reads a prompt, which can take longer than a proxy waits."""
_SAMPLE = {"generation_config": json.dumps({"do_sample": True})}
"""Without it `transformers serve` ignores a temperature, unless the model's own files ask for sampling."""

_ADDED = {**STREAM, **_PROGRESS, **_SAMPLE, **PENALTIES}


def is_added(name: str, value: object) -> bool:
    """Say whether benchseal itself may have put this field into a request. None of them favours a reply."""
    return name in _ADDED and value == _ADDED[name]


@dataclass(frozen=True)
class Dialect:
    """The fields for one server. A request's own fields, and the user's, go before them."""

    always: Mapping[str, Any] = field(default_factory=dict)
    streamed: Mapping[str, Any] = field(default_factory=dict)
    sampled: Mapping[str, Any] = field(default_factory=dict)
    tokens: Mapping[str, Any] = field(default_factory=dict)

    def request(self, body: Mapping[str, Any], *, stream: bool) -> dict[str, Any]:
        request = {name: value for name, value in body.items() if name not in STREAM}
        added = dict(self.always)
        if stream:
            added |= {**STREAM, **self.streamed}
        if request.get("temperature"):
            added |= self.sampled
        for name, value in added.items():
            request.setdefault(name, value)
        return with_token_fields(request, self.tokens)


def dialect_of(warm_up: str, defaults: Mapping[str, float] | None, *, is_transformers: bool) -> Dialect:
    """Choose the fields from a server's response to the warm-up, and from the defaults that it states.

    A model can ship a repetition penalty, which then applies even at temperature 0. No protocol has one.
    """
    tokens = token_fields(warm_up)
    if is_transformers:
        # It sets repetition_penalty to 1 + frequency_penalty, and takes no field of that name.
        may_penalise = defaults is None or defaults.get("repetition_penalty", 1) != 1
        return Dialect({"frequency_penalty": 0} if may_penalise else {}, sampled=_SAMPLE)
    if tokens == VLLM_TOKENS:
        return Dialect({"repetition_penalty": 1}, tokens=tokens)
    if tokens:
        stated = defaults or {}
        neutral = {name: value for name, value in PENALTIES.items() if stated.get(name, value) != value}
        return Dialect(neutral, _PROGRESS, tokens=tokens)
    return Dialect()
