"""Failures that point to the model's setup when they keep happening, and what to do about each."""

from collections.abc import Sequence

from benchseal.protocols.shared.model import OWN_PURPOSES, Exchange
from benchseal_runners.api import Trouble

TIMEOUTS = Trouble(
    "timed out",
    "If the server is slow, use a faster one, or raise model.request_seconds and use a new --out.",
)


def trouble_in(exchanges: Sequence[Exchange], output_setting: str) -> Trouble | None:
    """Name a timeout or a cut-off in a unit's last request. `output_setting` is what limits a reply."""
    asked = [exchange for exchange in exchanges if exchange.purpose not in OWN_PURPOSES]
    if asked and asked[-1].outcome == "timeout":
        return TIMEOUTS
    if asked and asked[-1].cut_off:
        return Trouble("were cut off", f"The model may need a higher {output_setting}.")
    return None
