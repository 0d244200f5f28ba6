"""What `benchseal replay` gets from `replayer(evidence, settings)`, in each runner's `replay.py`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from benchseal.replay_outcome import Verdict

ReplayUnit = Callable[[str], tuple[Verdict, str]]
"""Does one recorded unit's checkable work again, and says in one line what it found."""


@dataclass(frozen=True)
class Replayer:
    units: tuple[str, ...]
    """The finished units that hold checkable work."""
    open: Callable[[tuple[str, ...]], AbstractContextManager[ReplayUnit]]
    """Fetches and starts what these units need, or raises `CannotProceed`. Leaving it kills the rest."""
    jobs: int = 1
    sandboxed: bool = True
