"""Failures that point to the model's setup when they keep happening, and what to do about each."""

from collections.abc import Sequence

from benchseal.protocols.shared.model import Exchange, last_asked
from benchseal_runners.api import Trouble

TIMEOUTS = Trouble(
    "timed out",
    "If the server is slow, use a faster one, or --resume with a higher model.request_seconds.",
)


def trouble_in(exchanges: Sequence[Exchange], output_setting: str) -> Trouble | None:
    """Name a timeout or a cut-off in a unit's last request. `output_setting` is what limits a reply."""
    last = last_asked(exchanges)
    if last and last.outcome == "timeout":
        return TIMEOUTS
    if last and last.cut_off:
        return Trouble("were cut off", f"The model may need a higher {output_setting}.")
    return None
