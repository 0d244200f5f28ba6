"""Further request fields. They may add to a request, and never replace what benchseal or a protocol sets."""

import json
from collections.abc import Collection, Mapping

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import OUTPUT_LIMITS

_OUTPUT_LIMITS = (*OUTPUT_LIMITS, "max_new_tokens", "max_output_tokens", "n_predict")
"""Servers' names for the limit on which the protocols and the spending cap rest."""
_RESERVED = {
    "model": "Set model.name instead.",
    "messages": "The runner writes the messages. Remove it.",
    **dict.fromkeys(("stream", "stream_options"), "Set model.stream instead."),
    **dict.fromkeys(("n", "n_cmpl", "best_of"), "Each request gets one reply. Remove it."),
    **dict.fromkeys(_OUTPUT_LIMITS, "Set the output limit in the runner's own table of settings instead."),
}


def check_extra_body(extra_body: Mapping[str, object], sent: Collection[str]) -> None:
    """Raise `CannotProceed` for a field that is not JSON, or that would replace one of those `sent`."""
    for name, value in extra_body.items():
        if name in _RESERVED or name in sent:
            instead = "Remove it. If the runner's own table of settings has it, set it there."
            raise CannotProceed(
                f"model.extra_body.{name} would override what the protocol sends.",
                _RESERVED.get(name, instead),
            )
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise CannotProceed(
                f"model.extra_body.{name} cannot be sent as JSON, which has no dates, inf or nan.",
                "Write it as a finite number, or as text in quotes.",
            ) from None
