"""Stop a run in which the endpoint refuses so many units that a score would say little about the model."""

import threading

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import mostly_refused

MAX_IN_A_ROW = 5


class RefusalLimit:
    """Counts the units of one stage that ended in a refusal.

    A row of refusals is counted within one session, so that a resumed run gets past it.
    """

    def __init__(self, units: int, refused_before: int) -> None:
        self._units = units
        self._refused = refused_before
        self._in_a_row = 0
        self._lock = threading.Lock()

    def count(self, *, refused: bool, scored: bool = True) -> None:
        """Count a unit before it is recorded. Raises `CannotProceed` for one refusal too many."""
        with self._lock:
            self._count(refused, scored)

    def _count(self, refused: bool, scored: bool) -> None:
        if not refused:
            self._in_a_row = 0
            return
        self._in_a_row += 1
        self._refused += scored
        if mostly_refused(self._refused, self._units):
            raise CannotProceed(
                f"The endpoint refused {self._refused:,} of the {self._units:,} tasks, so there is no score.",
                "Fix the cause that its responses above name, and start again with a new --out: "
                "--resume would keep the refusals that are already recorded.",
            )
        if self._in_a_row >= MAX_IN_A_ROW:
            raise CannotProceed(
                f"The endpoint refused {MAX_IN_A_ROW} tasks in a row.",
                "If its responses above name a fault that you can fix, start again with a new --out. "
                "Otherwise continue with --resume: refused tasks count as not solved.",
            )
