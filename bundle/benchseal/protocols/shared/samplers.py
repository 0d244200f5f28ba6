"""The settings that a server applies to a request which does not name them."""

from collections.abc import Mapping
from typing import Any

PENALTIES: Mapping[str, float] = {
    "repeat_penalty": 1,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "dry_multiplier": 0,
    "xtc_probability": 0,
    "no_repeat_ngram_size": 0,
}
"""Those that can change a reply even at temperature 0, each with the value that turns it off."""

SAMPLERS: Mapping[str, float] = {
    "top_k": 0,
    "top_p": 1,
    "min_p": 0,
    "typical_p": 1,
    "top_n_sigma": -1,
    "dynatemp_range": 0,
    "mirostat": 0,
}
"""Those that matter only above temperature 0."""


def defaults_applied(defaults: Mapping[str, float], parameters: Mapping[str, Any]) -> dict[str, float]:
    """Give those of a server's defaults that shaped the reply to a request with these parameters."""
    neutral = dict(PENALTIES) if parameters.get("temperature") == 0 else {**PENALTIES, **SAMPLERS}
    # `transformers serve` derives the one from the other.
    if "frequency_penalty" in parameters:
        del neutral["repetition_penalty"]
    return {
        name: value
        for name, value in defaults.items()
        if name not in parameters and value != neutral.get(name, value)
    }
