"""Progress for steps that have no names or verdicts."""

from contextlib import AbstractContextManager

from benchseal_runners.engine.live_view import LiveView, live_view


def progress(label: str, total: int) -> AbstractContextManager[LiveView]:
    """Show a count and the time left. Call `update` after each step."""
    return live_view(label, [""] * total)
